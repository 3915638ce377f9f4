"""A model to call, with nothing left to look up."""

from bosal.engine.config.settings import Platform, Prices, Protocol, Tokenizer
from bosal.engine.records.base import Record
from bosal.engine.records.messages import Effort


class Endpoint(Record, frozen=True):
    provider: str
    protocol: Protocol
    model: str
    base_url: str = ""  # empty only on a platform, whose SDK then picks it
    api_key: str = ""
    platform: Platform | None = None
    region: str = ""
    project: str = ""
    api_version: str = ""
    effort: Effort | None = None
    context_window_tokens: int = 65_536
    max_output_tokens: int = 8_192
    tokenizer: Tokenizer = "cl100k_base"
    prices: Prices | None = None
    stall_timeout: float = 300  # seconds of silence after which an attempt has failed

    @property
    def origin(self) -> str:
        """Names the one place to which this model's signed or encrypted reasoning may be sent back."""
        return f"{self.protocol} {self.provider} {self.model}"

    def __repr__(self) -> str:
        return f"Endpoint({self.origin})"  # never the key
