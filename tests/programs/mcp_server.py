#!/usr/bin/env python3
"""An MCP server on stdio with three tools, each of which says its own name. Only `look` is marked as read-only."""

import json
import sys

TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name == "look"}}
    for name in ("look", "post", "send")
]

for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        },
        "tools/list": {"tools": TOOLS},
        "tools/call": {"content": [{"type": "text", "text": f"ran {request.get('params', {}).get('name')}"}]},
    }
    if "id" in request:
        print(
            json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}),
            flush=True,
        )
