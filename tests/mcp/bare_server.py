"""A stdio server with no library, which starts at once and can break the rules. `tools.json` lists its tools."""

import json
import os
import subprocess
import sys
from pathlib import Path

MODERN = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

folder = Path(sys.argv[1])


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def result(method, params):
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, **MODERN}
    if method == "tools/list" and (folder / "pages.json").exists():
        return json.loads((folder / "pages.json").read_text())[params.get("cursor", "first")] | MODERN
    if method == "initialize":
        if (folder / "gate").exists():
            (folder / "gate").read_text()  # a FIFO
        about = {"name": "bare", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        tools, at = json.loads((folder / "tools.json").read_text()), int(params.get("cursor", 0))
        return {"tools": tools[at : at + 25], **({"nextCursor": str(at + 25)} if tools[at + 25 :] else {})}
    arguments = params["arguments"]
    if "die" in arguments:
        sys.exit(arguments["die"])
    if "hang" in arguments:
        return send(method="notifications/progress", params={**params["_meta"], "progress": 1, "message": "hanging"})
    if "sh" in arguments:
        text = subprocess.getoutput(arguments["sh"])
    else:
        text = f"{params['name']} in {os.getpid()} got {json.dumps(arguments)} after {cancelled} cancelled"
    return arguments.get("reply") or {"content": [{"type": "text", "text": text}]}


cancelled = 0
print("A banner that is no JSON", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    cancelled += message.get("method") == "notifications/cancelled"
    if message.get("method") == "initialize" and (folder / "modern").exists():
        send(id=message["id"], error={"code": -32601, "message": "Method not found"})
    elif "id" in message and (answer := result(message["method"], message.get("params") or {})):
        send(id=message["id"], result=answer)
