"""Runs a command beside a model that speaks every CLI's API. It must start in a network namespace of its own.

The model makes one shell call for the last `RUN[command]` that it has not answered. Once that has its result, `KILL=cli`
kills all the command's descendants and `KILL=command` the command itself. With `REFUSE`, no key is good.
"""

import fcntl
import json
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SHELLS = ("Bash", "bash", "exec_command", "run_shell_command")
RESULTS = r'"tool_result"|"function_call_output"|"role": "tool"|"functionResponse"'
REPLY = "All done.\nVERDICT: approve"
first_kill = threading.Lock()


def shell_call(body, said):
    tools = [
        each
        for tool in body.get("tools", [])
        for each in tool.get("functionDeclarations", [tool.get("function", tool)])
    ]
    name = next((tool["name"] for tool in tools if tool.get("name") in SHELLS), None)
    order = [*re.finditer(r"RUN\[(.*?)\]", said)][-1:]
    if not (name and order):
        return None
    if re.search(RESULTS, said[order[0].end() :]):
        if "KILL" in os.environ and first_kill.acquire(blocking=False):
            for process in below(command.pid) if os.environ["KILL"] == "cli" else [command.pid]:
                os.kill(process, signal.SIGKILL)
        return None
    if name == "exec_command":
        return name, {"cmd": order[0][1]}
    return name, {"command": order[0][1], "description": "as told"}


def below(process):
    lists = Path(f"/proc/{process}/task").glob("*/children")
    return [int(child) for children in lists for child in children.read_text().split()]


def anthropic(call, body, name):
    block = {"type": "tool_use", "id": name, "name": call[0], "input": {}} if call else {"type": "text", "text": ""}
    delta = (
        {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        if call
        else {"type": "text_delta", "text": REPLY}
    )
    message = {"id": name, "type": "message", "role": "assistant", "model": body["model"], "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": {"input_tokens": 1000, "output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": {"output_tokens": 50},
        },
        {"type": "message_stop"},
    ]


def responses(call, body, name):
    item = {"type": "message", "id": name, "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]}
    item = (
        {"type": "function_call", "call_id": name, "name": call[0], "arguments": json.dumps(call[1])} if call else item
    )
    usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
    return [
        {"type": "response.output_item.added", "item": {**item, "content": []}},
        *([] if call else [{"type": "response.output_text.delta", "item_id": name, "delta": REPLY}]),
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": name, "usage": usage}},
    ]


def chat(call, body, name):
    function = call and {"name": call[0], "arguments": json.dumps(call[1])}
    delta = (
        {"tool_calls": [{"index": 0, "id": name, "type": "function", "function": function}]}
        if call
        else {"content": REPLY}
    )
    choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
    return [
        {"id": name, "object": "chat.completion.chunk", "model": body["model"], "choices": [choice], "usage": usage}
    ]


def gemini(call, body, name):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": REPLY}
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 50, "totalTokenCount": 1050}
    return [
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
    ]


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        apis = {"/messages": anthropic, "/responses": responses, "/completions": chat, ":streamGenerateContent": gemini}
        api = next((api for end, api in apis.items() if self.path.split("?")[0].endswith(end)), None)
        is_refused = "REFUSE" in os.environ
        self.send_response(401 if is_refused else 200 if api else 404)
        self.send_header("content-type", "text/event-stream" if api and not is_refused else "application/json")
        self.end_headers()
        if is_refused or not api:
            self.wfile.write(b'{"error": {"type": "authentication_error", "code": 401, "message": "invalid key"}}')
            return
        said = json.dumps(body.get("messages") or body.get("input") or body.get("contents"))
        for event in api(shell_call(body, said), body, f"id_{os.urandom(4).hex()}"):
            title = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{title}data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n" if api is chat else b"")


assert [name for _, name in socket.if_nameindex()][:1] == ["lo"] and len(
    Path("/proc/net/route").read_text().splitlines()
) < 2
SET_FLAGS, UP_AND_RUNNING = 0x8914, 0x41
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
server = ThreadingHTTPServer(("127.0.0.1", 8099), Model)
server.handle_error = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
command = subprocess.Popen(sys.argv[1:])
sys.exit(command.wait())
