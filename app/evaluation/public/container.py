"""What the Harbor adapter runs in a task's container. It needs neither Harbor nor any of Bosal's dependencies."""

import json
import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

FOLDER = "/installed-agent"  # Harbor makes it
BOSAL = f"{FOLDER}/bin/bosal"
EVENTS = "bosal.jsonl"

_ANSWER = "Nobody is here to answer. Decide yourself, and go on."
_STREAM = "--output-format", "stream-json"


def installation(wheel: str) -> str:
    """All of it stays in one folder, which any user can read, so the task's own Python and PATH are as they were."""
    return (
        f"set -e; umask 022; cd {FOLDER}; "
        f"export UV_UNMANAGED_INSTALL={FOLDER}/uv UV_PYTHON_INSTALL_DIR={FOLDER}/python UV_TOOL_DIR={FOLDER}/tools "
        f'UV_TOOL_BIN_DIR={FOLDER}/bin UV_NO_CACHE=1 PATH="$PATH:{FOLDER}/uv"; '
        "command -v uv >/dev/null || curl -LsSf https://astral.sh/uv/install.sh | sh; "
        f"uv tool install --python '>=3.11' {shlex.quote(f'./{wheel}')}"
    )


async def work(execute: Callable[[str], Awaitable[str]], bosal: str, prompt: str, logs: str) -> None:
    """Runs one turn to its end. `execute` returns a command's stdout, and raises if it fails.

    The container is the sandbox and is thrown away, so whatever still asks is approved.
    """
    events, progress = (shlex.quote(f"{logs}/{name}") for name in (EVENTS, "bosal.log"))
    words = ["-p", "-", "--approval", "auto", *_STREAM]
    while True:
        # The error of a failed turn is in its last event, where Harbor looks for the kinds that it retries.
        output = await execute(
            f"BOSAL_SANDBOX=off {shlex.join([bosal, *words])} < {shlex.quote(prompt)} >> {events} 2>> {progress}; "
            f'status=$?; tail -n 1 {events}; [ "$status" = 4 ] || exit "$status"'
        )
        if not (pending := json.loads(output.rstrip("\n").rpartition("\n")[2])["pending"]):
            return
        asked = pending[0]
        decision = ["answer", asked["id"], _ANSWER] if asked["tool"] == "ask_user" else ["approve", asked["id"]]
        words = ["approvals", *decision, "--continue", *_STREAM]


def spending(logs: Path) -> dict[str, Any]:
    """The fields of Harbor's `AgentContext`. There are none for a turn that was killed, as at a timeout."""
    try:
        result = json.loads((logs / EVENTS).read_bytes().rstrip(b"\n").rpartition(b"\n")[2])
    except (OSError, ValueError):
        return {}
    if result.get("type") != "result":
        return {}
    usage, cost = result["usage"], result["cost_nanousd"]
    return {
        "n_input_tokens": usage["input_tokens"] + usage["cache_read_tokens"] + usage["cache_write_tokens"],
        "n_cache_tokens": usage["cache_read_tokens"],
        "n_output_tokens": usage["output_tokens"],
        "cost_usd": None if cost is None else cost / 1e9,
        "metadata": {"status": result["status"], "session_id": result["session_id"]},
    }
