#!/usr/bin/env python3
"""A stand-in for Amp, whose reply is its arguments, its environment and its toolbox."""

import json
import os
import subprocess
import sys

json.loads(input())
report = {"argv": sys.argv[1:], "env": dict(os.environ), "greeting": subprocess.getoutput("greet")}
call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"cmd": "greet"}}
usage = {"input_tokens": 10, "cache_read_input_tokens": 5, "output_tokens": 2}
for line in [
    {"type": "system", "subtype": "init", "session_id": "T-1", "tools": ["Bash", "Read"]},
    {"type": "assistant", "message": {"content": [call], "usage": usage}},
    {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]}},
    {"type": "assistant", "message": {"content": [{"type": "text", "text": json.dumps(report)}], "usage": usage}},
    {"type": "result", "subtype": "success", "is_error": False, "result": json.dumps(report)},
]:
    print(json.dumps(line))
