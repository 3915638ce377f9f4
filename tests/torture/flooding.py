"""An MCP server whose one tool answers with far too much: over stdio as a script, or over HTTP through `Handler`."""

import contextlib
import json
import sys
from http.server import BaseHTTPRequestHandler

FLOODS = {
    "deep": lambda: '{"content": [], "structuredContent": ' + '{"a":' * 300 + "0" + "}" * 301,
    "deepest": lambda: '{"content": ' + "[" * 99_000 + "]" * 99_000 + "}",
    "wide": lambda: '{"content": [' + '{"type": "text", "text": "x"},' * 2_000_000 + "{}]}",
    "huge": lambda: '{"content": [{"type": "text", "text": "' + "x" * 70_000_000 + '"}]}',
}
ABOUT = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "f", "version": "1"}}
RESULTS = {"initialize": ABOUT, "tools/list": {"tools": [{"name": "pour", "inputSchema": {"type": "object"}}]}}


def answer(text):
    if "id" not in (message := json.loads(text)):
        return ""
    if message["method"] == "tools/call":
        outcome = f'"result": {FLOODS[message["params"]["arguments"]["flood"]]()}'
    elif message["method"] in RESULTS:
        outcome = f'"result": {json.dumps(RESULTS[message["method"]])}'
    else:
        outcome = '"error": {"code": -32601, "message": "No such method"}'
    return f'{{"jsonrpc": "2.0", "id": {json.dumps(message["id"])}, {outcome}}}\n'


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = answer(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body.encode())

    def log_message(self, format, *args):
        pass


if __name__ == "__main__":
    with contextlib.suppress(OSError):
        for line in sys.stdin:
            print(answer(line), end="", flush=True)
