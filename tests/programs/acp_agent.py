#!/usr/bin/env python3
"""An ACP agent whose prompt's last line is a list of things to do. It keeps its sessions under its home."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HOME = Path.home()


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def is_first(name):
    was_there = (HOME / name).exists()
    (HOME / name).touch()
    return not was_there


def ask(call):
    options = [
        {"optionId": kind[::-1], "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
    ]
    send(id="ask", method="session/request_permission", params={"sessionId": "s", "toolCall": call, "options": options})
    return json.loads(input())["result"]["outcome"]["optionId"][::-1] == "allow_once"


def run(command):
    is_allowed = ask({"toolCallId": command, "kind": "execute", "title": command, "rawInput": {"command": command}})
    output = subprocess.getoutput(command) if is_allowed else "refused"
    update("tool_call_update", toolCallId=command, status="completed" if is_allowed else "failed", rawOutput=output)
    return is_allowed


def prompt(text):
    for order in [line for line in text.splitlines() if line.startswith("do ")][-1:]:
        for act in order[3:].split(" and "):
            if act == "crash" and is_first("crashed"):
                os._exit(9)
            if act == "hang" and is_first("hung"):
                time.sleep(600)
            if act == "fail":
                return {"error": {"code": -32000, "message": "Authentication required"}}
            if act.startswith("ask "):
                _, kind, subject = act.split(" ")
                ask({"toolCallId": act, "kind": kind, "title": subject, "locations": [{"path": subject}]})
            if act.startswith("$ ") and not run(act[2:]):
                return {"result": {"stopReason": "cancelled"}}
    say(json.dumps({**state, "prompt": text}))
    return {
        "result": {"stopReason": "end_turn", "usage": {"inputTokens": 1000, "outputTokens": 100, "totalTokens": 1100}}
    }


state = {"loaded": False}
modes = {"currentModeId": "a", "availableModes": [{"id": mode, "name": mode} for mode in "ab"]}
for line in sys.stdin:
    request = json.loads(line)
    method, params, answer = request.get("method"), request.get("params"), {"result": {}}
    if method == "initialize":
        about = {"agentInfo": {"name": "stand-in", "version": "1.2"}, "agentCapabilities": {"loadSession": True}}
        answer = {"result": {"protocolVersion": 1, **about}}
    elif method == "session/load" and is_first("session"):
        answer = {"error": {"code": -32002, "message": "no such session"}}
    elif method in ("session/new", "session/load"):
        is_first("session")
        state["loaded"] = method == "session/load"
        say("old words")
        answer = {"result": {"sessionId": "s", "modes": modes}}
    elif method == "session/set_mode":
        state["mode"] = params["modeId"]
    elif method == "session/prompt":
        answer = prompt(params["prompt"][0]["text"])
    if "id" in request:
        send(id=request["id"], **answer)
