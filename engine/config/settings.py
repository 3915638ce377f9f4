"""Every setting, as the configuration files spell it."""

from dataclasses import dataclass, field
from typing import Literal

from bosal.engine.records.facts import Mode
from bosal.engine.records.messages import Effort

Protocol = Literal["anthropic", "responses", "chat", "text"]
Platform = Literal["bedrock", "vertex", "azure"]
Tokenizer = Literal["cl100k_base", "o200k_base"]


@dataclass(frozen=True)
class Prices:
    """US dollars per million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


@dataclass(frozen=True)
class Runtime:
    approval: Mode = "ask"
    allowed_tools: tuple[str, ...] | None = None
    max_steps: int | None = None
    final_readiness: Literal["off", "warn", "soft", "strict"] = "soft"
    check_commands: tuple[str, ...] = ()
    approval_expiry_hours: float | None = None
    provider_retries: int = 3
    fallback_providers: tuple[str, ...] = ()
    cost_limit_nanousd: int = 0
    daily_cost_limit_nanousd: int = 0
    prompt_budget: int | None = None
    history_selector: Literal["model", "rule"] = "model"
    history_provider: str | None = None
    history_model: str | None = None
    history_max_steps: int = 12
    history_timeout: float = 30


@dataclass(frozen=True)
class Sandbox:
    mode: Literal["off", "best_effort", "required"] = "best_effort"
    backend: Literal["auto", "bubblewrap", "sandbox-exec"] = "auto"
    workspace_write: bool = True
    deny_network: bool = False


@dataclass(frozen=True)
class Permissions:
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ui:
    theme: Literal["dark", "light"] = "dark"
    notify: bool = True


@dataclass(frozen=True)
class Settings:
    runtime: Runtime = field(default_factory=Runtime)
    sandbox: Sandbox = field(default_factory=Sandbox)
    permissions: Permissions = field(default_factory=Permissions)
    ui: Ui = field(default_factory=Ui)
