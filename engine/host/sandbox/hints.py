"""Recognises the sandbox in a command's errors, which never name it."""

import os
import re

from bosal.engine.host.sandbox.layout import Layout

_WRITE = re.compile(
    r"(?i)read-only file system|\bEROFS\b|resource busy|\bEBUSY\b|operation not permitted|\bEPERM\b|readonly database"
    r"|could not write config file|(?:not|n't) writable|no new privileges|^(?:bwrap|nsenter|sandbox-exec): ",
    re.MULTILINE,
)
_NETWORK = re.compile(
    r"(?i)name resolution|(?:not|n't|unable to) resolve|network is unreachable|nodename nor servname|dns error"
    r"|name or service not known|\bEAI_AGAIN\b|\bENOTFOUND\b|\bENETUNREACH\b|\bECONNREFUSED\b|connection refused"
    r"|failed to (?:connect|establish)|no matching distribution"
)
_LOGIN = re.compile(
    r"(?i)\(publickey|host key verification|could not read (?:username|password)|locate credentials|gpg failed"
    r"|auth login|\bE401\b|\bENEEDAUTH\b|authentication agent|docker daemon|\.sock\b|\.s\.PGSQL|connect to bus"
)
_DENIED = re.compile(r"(?i)permission denied|\bEACCES\b")
_TEMPORARY = re.compile(r"(?<![\w/.])/(?:tmp|run)/[\w./-]*\w")


def cause(output: str, command: str, layout: Layout, home: str, temporary: str) -> str:
    """Which of the sandbox's limits the output seems to run into, if any."""
    if layout.offline and _NETWORK.search(output):
        return "it has no network, only the sandbox's own loopback"
    text = f"{command}\n{output}".replace("~/", f"{home}/").replace("$HOME/", f"{home}/")
    if _LOGIN.search(output) or any(access == "hide" and path in text for path, access in layout.rules.items()):
        return "credentials, Bosal's own data and the host's sockets are hidden"
    if _WRITE.search(output):
        return "only the workspace and $TMPDIR can be written, and not git's hooks and config"
    if os.geteuid() == 0 and _DENIED.search(output):
        writable = (path for path, access in layout.rules.items() if access == "write" and os.path.exists(path))
        if any(os.stat(path).st_uid for path in writable):
            return "root has no rights in it over another user's files, such as those of the workspace"
    for path in _TEMPORARY.findall(output)[:20]:
        if not layout.at(path) and os.path.exists(path) and not os.path.exists(temporary + path.removeprefix("/tmp")):
            return f"it has a /tmp and a /run of its own, without {path}"
    return ""
