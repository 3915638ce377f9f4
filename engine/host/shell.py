"""A conversation's commands: where they run, with what environment, and which of them go on as jobs."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from bosal.engine.host.command import Command
from bosal.engine.host.process import Family
from bosal.engine.host.sandbox import Probe, probe
from bosal.engine.records.base import BosalError

if TYPE_CHECKING:
    from bosal.engine.config import settings
    from bosal.engine.host.policy import Policy
    from bosal.engine.host.secrets import Secrets

MAX_JOBS = 32

# Nobody is there to page, edit or answer, and colours would only cost tokens.
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "GH_PAGER": "cat",
    "AWS_PAGER": "",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # keeps a prepared message, so `git rebase --continue` works; an empty one aborts
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GH_PROMPT_DISABLED": "1",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "PYTHONUNBUFFERED": "1",  # or a job's output, and that of a command that times out, stays in its buffer
    "TERM": "dumb",
    "NO_COLOR": "1",
}
_OF_THE_TERMINAL = ("COLORTERM", "FORCE_COLOR", "CLICOLOR_FORCE", "GPG_TTY", "CDPATH", "OLDPWD")

_LONGEST_ARGUMENT = 100_000  # Linux takes 128 KiB
_SEARCHES_PROCESSES = re.compile(r"\b(?:pkill|pgrep|ps)\b")


class Refused(BosalError):
    """A command cannot run under the limits that the user has set."""


class Shell:
    def __init__(
        self,
        policy: Policy,
        sandbox: settings.Sandbox,
        secrets: Secrets,
        *,
        environ: Mapping[str, str],
        hidden_variables: Collection[str],
        private: Path,
    ) -> None:
        self._policy, self._settings, self._secrets, self._private = policy, sandbox, secrets, private
        dropped = {*hidden_variables, *_OF_THE_TERMINAL}
        # For helper programs too, so that none of them holds a provider's key.
        self.environ = {name: value for name, value in environ.items() if name not in dropped} | _UNATTENDED
        self._family = Family()
        self._program = ""
        self._foreground: dict[Command, asyncio.Future[None]] = {}
        self._job_count = 0
        self.jobs: dict[str, Command] = {}

    @property
    def jobs_running(self) -> int:
        return sum(job.running for job in self.jobs.values())

    async def sandbox(self) -> Probe:
        return await probe(self._settings)

    async def may_leave(self) -> bool:
        """Whether there is a sandbox for a command to leave."""
        if self._settings.mode == "required":
            raise Refused(
                "The user requires the sandbox, so nothing runs outside it. "
                "Find a way that works inside, or give the user the command to run."
            )
        return (await self.sandbox()).works

    async def start(
        self,
        text: str,
        folder: Path,
        *,
        timeout: float | None,
        background: bool = False,
        approved: bool = False,
        offline: bool = False,
        sandbox_only: bool = False,
        unsandboxed: bool = False,
    ) -> Command:
        """Starts a command. Unless it is a job, follow it with `wait`."""
        if background and self.jobs_running >= MAX_JOBS:
            raise Refused(f"{MAX_JOBS} jobs are running already. Stop one with job_stop first.")
        if sandbox_only or self._settings.mode == "required" or self._settings.deny_network:
            raise Refused("No sandbox works here.")
        command = Command(text, folder, self._secrets)
        self._restore_root(command)
        argv, stdin = self._invocation(text)
        command.start(self._family, argv, self.environ | {"PWD": str(folder)}, stdin, timeout)
        if background:
            self._keep(command)
        return command

    async def wait(self, command: Command, show: Callable[[str], None]) -> None:
        """Waits until a command has ended or has been sent to the background. Cancellation stops it."""
        released = self._foreground[command] = asyncio.get_running_loop().create_future()
        try:
            with command.watched(lambda: show(command.output.tail())):
                await asyncio.wait([command.ended, released], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._foreground.pop(command, None)
            await command.stop("Interrupted")
            raise
        finally:
            self._foreground.pop(command, None)

    def send_to_background(self) -> bool:
        commands = [command for command in self._foreground if command.running and not command.stopped]
        for command in commands:
            command.lift_timeout()
            self._keep(command)
            self._foreground.pop(command).set_result(None)
        return bool(commands)

    def _keep(self, command: Command) -> None:
        """Makes a job of a command."""
        self._job_count += 1
        command.job = str(self._job_count)
        self.jobs[command.job] = command
        for name in [name for name, job in self.jobs.items() if not job.running][:-MAX_JOBS]:
            del self.jobs[name]

    async def close(self) -> None:
        for command in (*self.jobs.values(), *self._foreground):
            if command.running:
                command.stopped = "Stopped"
        await self._family.end()

    def _restore_root(self, command: Command) -> None:
        # Running in the nearest folder that is left would aim the command at files outside the workspace.
        if not os.path.isdir(root := self._policy.root):
            try:
                root.mkdir(parents=True)
            except OSError as error:
                raise Refused(
                    f"The workspace {root} is gone and cannot be made again: {error}. Tell the user."
                ) from error
            command.notes.append(f"The workspace {root} had been deleted. The command ran in a new, empty one.")

    def _invocation(self, text: str) -> tuple[list[str], bytes | None]:
        if not self._program:
            path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(self.environ)))
            self._program = shutil.which("bash", path=path) or shutil.which("bash", path=os.defpath) or "/bin/sh"
        # Debian's bash reads .bashrc even for `-c` when it believes that sshd started it.
        argv = [self._program, "--norc", "-c"] if self._program.endswith("bash") else [self._program, "-c"]
        # Off the command line, `pkill -f server` does not match the very shell that runs it.
        if len(encoded := text.encode()) > _LONGEST_ARGUMENT or _SEARCHES_PROCESSES.search(text):
            return [*argv, 'eval "$(command -p cat)" </dev/null'], encoded
        return [*argv, text], None
