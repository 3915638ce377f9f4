"""What the sandbox keeps from a command in the home folder, and what it offers in its place."""

import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

# fmt: off
_IN_HOME = (
    ".ssh", ".gnupg", ".password-store", ".1password", ".pki", ".Xauthority", ".netrc", ".git-credentials", ".env",
    ".aws", ".azure", ".oci", ".kube", ".docker", ".boto", ".s3cfg", ".vault-token", ".pgpass", ".my.cnf",
    ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json", ".fly", ".databrickscfg", ".kaggle",
    ".npmrc", ".yarnrc.yml", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials",
    ".m2/settings.xml", ".gradle/gradle.properties", ".composer/auth.json", ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens", ".cache/git/credential", ".git-credential-cache",
    ".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
    ".bash_history", ".zsh_history", ".python_history", ".psql_history", ".mysql_history", ".mozilla", ".thunderbird",
    ".local/share/keyrings", ".local/share/kwalletd", ".local/share/uv/credentials", ".local/share/fish/fish_history",
    "Library/Keychains", "Library/Cookies", "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
)
_IN_CONFIG = (
    "gh", "hub", "glab-cli", "github-copilot", "git/credentials", "gcloud", "doctl", "op", "rclone", "sops",
    "containers/auth.json", "pypoetry/auth.toml", "anthropic", "google-chrome", "chromium", "BraveSoftware",
)
_NAMED_BY = ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG", "GNUPGHOME", "NETRC",
             "XAUTHORITY", "SSH_AUTH_SOCK")
# These lead to sockets that are out of reach. Without them programs fall back at once.
OF_THE_DESKTOP = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY", "TMUX")
# fmt: on

_CACHES = {
    "XDG_CACHE_HOME": "",
    "PIP_CACHE_DIR": "/pip",
    "UV_CACHE_DIR": "/uv",
    "UV_TOOL_DIR": "/uv-tools",
    "POETRY_CACHE_DIR": "/poetry",
    "npm_config_cache": "/npm",
    "YARN_CACHE_FOLDER": "/yarn",
    "YARN_GLOBAL_FOLDER": "/yarn-global",
    "BUN_INSTALL_CACHE_DIR": "/bun",
    "CARGO_HOME": "/cargo",
    "GOCACHE": "/go-build",
    "GOPATH": "/go",
    "GOMODCACHE": "/go/pkg/mod",
    "GRADLE_USER_HOME": "/gradle",
    "CCACHE_DIR": "/ccache",
}
_NPM_LOGIN = re.compile(rb"(?im)^.*(?:_auth|password|token|\bkey\s*=|://[^/\s]*@).*\n?")
_STALE = 30 * 24 * 3600


def credentials(environ: Mapping[str, str]) -> Iterator[str]:
    """Where credentials may lie. Most of these paths do not exist."""
    home = folder(environ)
    yield from (f"{home}/{name}" for name in _IN_HOME)
    for config in {f"{home}/.config", environ.get("XDG_CONFIG_HOME", "")}:
        if os.path.isabs(config):
            yield from (f"{config}/{name}" for name in _IN_CONFIG)
    yield from (path for name in _NAMED_BY for path in environ.get(name, "").split(":") if path.startswith("/"))


def folder(environ: Mapping[str, str]) -> str:
    return environ.get("HOME") or os.path.expanduser("~")


def furnish(cache: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that point tools to private caches. The user's own stay read-only, so nothing can poison them."""
    variables = {name: f"{cache}{place}" for name, place in _CACHES.items()}
    variables["UV_LINK_MODE"] = environ.get(
        "UV_LINK_MODE", "copy"
    )  # a hard link cannot cross from one mount to another
    home = Path(folder(environ))
    browsers = Path(environ.get("XDG_CACHE_HOME") or home / ".cache", "ms-playwright")
    if os.path.isdir(browsers):
        variables["PLAYWRIGHT_BROWSERS_PATH"] = environ.get("PLAYWRIGHT_BROWSERS_PATH", str(browsers))
    return variables


def npm_settings(environ: Mapping[str, str]) -> bytes:
    """The user's `.npmrc` without its logins. It also names the registry, which npm cannot do without."""
    try:
        return _NPM_LOGIN.sub(b"", Path(folder(environ), ".npmrc").read_bytes())
    except OSError:
        return b""


def clear_stale(temporary: Path) -> None:
    """Does for the private temp folder what the system does for its own."""
    cutoff = time.time() - _STALE
    for entry in list(os.scandir(temporary)):
        is_folder = entry.is_dir(follow_symlinks=False)
        below = (f"{top}/{name}" for top, _, files in os.walk(entry.path) for name in (".", *files))
        with suppress(OSError):
            if all(os.lstat(path).st_ctime < cutoff for path in (below if is_folder else [entry.path])):
                (shutil.rmtree if is_folder else os.unlink)(entry.path)
