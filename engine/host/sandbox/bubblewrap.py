"""The Linux back end.

One idle process, the holder, keeps a process namespace and an empty network alive for a whole conversation. Each
command joins those and gets mounts of its own, so a later command can reach and signal an earlier one's server.
It also gets a user namespace of its own, which keeps it from borrowing another command's mounts through /proc.
"""

import asyncio
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from bosal.engine.host.process import CHUNK, Family, Process, Sink, StartError
from bosal.engine.host.sandbox.layout import Layout, inside, parents

# Hosts keep their sockets here, and a read-only mount does not stop a connection to a socket.
_REPLACED = ("/tmp", "/run")
_STILL_NEEDED = ("/etc/resolv.conf", "/run/current-system", "/run/opengl-driver")
_BOUND_SOCKET = re.compile(rb"(?m) (?:00010000 000[15]|00000000 0002) \w\w +\d+ (/.*)$")


def _replaced(path: str) -> bool:
    return any(inside(path, folder) for folder in _REPLACED)


class Bubblewrap:
    def __init__(self, programs: tuple[str, ...], private: Path) -> None:
        self._bwrap, self._nsenter = programs
        self._temporary, self._empty = f"{private}/tmp", f"{private}/empty"
        self._family = Family()
        self._holder: Process | None = None
        self._lifeline = -1  # when it closes, as it does if Bosal dies, the kernel kills all that is inside
        self._init = 0

    async def open(self) -> None:
        if not (os.path.isdir(self._temporary) and os.path.exists(self._empty)):
            os.makedirs(self._temporary, 0o700, exist_ok=True)
            Path(self._empty).touch()
        if self._init and self._holder and self._holder.status is None:
            return
        await self.close()
        info, said = bytearray(), bytearray()
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        def into(buffer: bytearray) -> Sink:
            def take(pipe: int) -> int:
                buffer.extend(chunk := os.read(pipe, CHUNK))
                if b"}" in info and said.endswith(b"ready\n") and not ready.done():
                    ready.set_result(None)
                return len(chunk)

            return take

        argv = [
            *(
                self._bwrap,
                "--unshare-user",
                "--unshare-pid",
                "--unshare-net",
                "--dev-bind",
                "/",
                "/",
                "--proc",
                "/proc",
            ),
            # The kernel lets root write these without any capability.
            *("--ro-bind", "/proc/sys", "/proc/sys", "--ro-bind-try", "/proc/sysrq-trigger", "/proc/sysrq-trigger"),
            # As process 1 the shell reaps orphans, and no signal from inside can kill it.
            *("--as-pid-1", "--info-fd", "1", "bash", "--norc", "-c", "echo ready >&2; read -r"),
        ]
        theirs, self._lifeline = os.pipe()
        try:
            env = {"PATH": f"{os.path.dirname(self._nsenter)}:{os.defpath}:/run/current-system/sw/bin"}
            self._holder = self._family.start(argv, cwd="/", env=env, stdin=theirs, sinks=(into(info), into(said)))
        finally:
            os.close(theirs)
        await asyncio.wait([ready, self._holder.ended], timeout=10, return_when=asyncio.FIRST_COMPLETED)
        if not (ready.done() and (pid := re.search(rb'"child-pid": *(\d+)', info))):
            raise StartError(said.decode(errors="replace").strip() or "bwrap did not start its program.")
        self._init = int(pid[1])

    def wrap(self, layout: Layout, folder: str) -> tuple[list[str], dict[str, str]]:
        join = [self._nsenter, f"-t{self._init}", "-U", "-m", "-p", "--preserve-credentials"]
        if layout.offline:
            join.append("-n")
        words = [
            *(*join, self._bwrap, "--unshare-user", "--unshare-ipc", "--cap-drop", "ALL"),
            *("--bind" if layout.rules.get("/") == "write" else "--ro-bind", "/", "/"),
            *("--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run", "--bind", self._temporary, "/tmp"),
        ]
        for path in _STILL_NEEDED:
            if os.path.islink(path) and (_replaced(path) or _replaced(path := os.path.realpath(path))):
                words += ("--ro-bind-try", path, path)
        for path, target in layout.links.items():
            if inside(path, "/run"):
                words += ("--symlink", target, path)
        layout = Layout(dict(layout.rules), layout.offline)
        _hide_sockets(layout)
        mounted: list[str] = []
        sealed = []
        for path, access in layout.ordered():
            if path == "/":
                continue
            if not any(inside(path, above) for above in mounted):
                given = "hide" if _replaced(path) else layout.rules.get("/", "read")
                if access == given != "write" or (access == "read" and path in _REPLACED):
                    continue  # that is so already
                self._clear_way(path)
                mounted.append(path)
            if access != "hide":
                words += ("--bind" if access == "write" else "--ro-bind", path, path)
            elif os.path.isdir(path):
                words += ("--tmpfs", path)
                sealed += ["--remount-ro", path]
            else:
                words += ("--ro-bind", self._empty, path)
        return [*words, *sealed, "--chdir", folder, "--"], {"TMPDIR": "/tmp", "TMP": "/tmp", "TEMP": "/tmp"}

    def _clear_way(self, path: str) -> None:
        """bwrap makes the mount points under /tmp in the private folder, and would follow a link left in their way."""
        if inside(path, "/tmp"):
            for step in (*reversed(list(parents(path))), path)[2:]:
                place = self._temporary + step.removeprefix("/tmp")
                if os.path.islink(place) or (os.path.isfile(place) and os.path.isdir(step)):
                    os.unlink(place)

    def occupied(self) -> bool:
        try:
            return sum(map(str.isdigit, os.listdir(f"/proc/{self._init}/root/proc"))) > 1
        except OSError:
            return False

    async def close(self) -> None:
        self._init = 0
        if self._lifeline != -1:
            os.close(self._lifeline)
            self._lifeline = -1
        if self._holder:
            await asyncio.wait([self._holder.ended], timeout=1)
            self._holder = None
        await self._family.end()


def _hide_sockets(layout: Layout) -> None:
    """Covers those that something listens on. One in a writable folder may be an earlier command's, and stays."""
    with suppress(FileNotFoundError), open("/proc/net/unix", "rb") as table:
        for path in map(os.fsdecode, set(_BOUND_SOCKET.findall(table.read()))):
            if layout.at(path) or not (_replaced(path) or inside(path, "/dev")):
                real = os.path.realpath(path)
                with suppress(OSError):
                    if layout.at(real) != "write" and stat.S_ISSOCK(os.stat(real).st_mode):
                        layout.hide(real)
