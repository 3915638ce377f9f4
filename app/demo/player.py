"""Plays a script as a model would: a loopback server that speaks Chat Completions, so the engine runs as it is."""

import contextlib
import re
import socketserver
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler
from typing import Literal

import msgspec

from bosal.engine.records.base import Json, Record, new_id

_BYTES_A_TOKEN = 4
_WORDS = re.compile(r"\S+\s*|\s+")


class Heard(Record, frozen=True):
    """A message of the request."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None


class Response(Record, frozen=True):
    text: str = ""
    reasoning: str = ""
    calls: tuple[tuple[str, Json], ...] = ()  # each a tool's name and its arguments


Script = Callable[[Sequence[Heard]], Response]


class _Request(Record, frozen=True):
    messages: list[Heard]


@contextlib.contextmanager
def playing(script: Script, pause: float = 0) -> Iterator[str]:
    """Yields the base URL of a `chat` provider. `pause` is the seconds between two words. Usage is made up by size."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            pass

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            response = script(msgspec.json.decode(body, type=_Request).messages)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for chunk in _chunks(response, len(body)):
                self.wfile.write(b"data: %s\n\n" % msgspec.json.encode(chunk))
                time.sleep(pause)
            self.wfile.write(b"data: [DONE]\n\n")

        def handle(self) -> None:
            with contextlib.suppress(OSError, msgspec.DecodeError):  # an interrupt hangs up at any point
                super().handle()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/v1"
        finally:
            server.shutdown()


def _chunks(response: Response, heard: int) -> Iterator[Json]:
    for field, text in (("reasoning_content", response.reasoning), ("content", response.text)):
        yield from ({"choices": [{"delta": {field: word}}]} for word in _WORDS.findall(text))
    for index, (name, arguments) in enumerate(response.calls):
        function = {"name": name, "arguments": msgspec.json.encode(arguments).decode()}
        call = {"index": index, "id": new_id("call_"), "type": "function", "function": function}
        yield {"choices": [{"delta": {"tool_calls": [call]}}]}
    spoken = len(msgspec.json.encode(response))
    usage = {"prompt_tokens": heard // _BYTES_A_TOKEN, "completion_tokens": spoken // _BYTES_A_TOKEN}
    yield {"choices": [{"delta": {}, "finish_reason": "tool_calls" if response.calls else "stop"}], "usage": usage}
