"""A scripted provider that bills by the real size of each request, and a configuration with its prices."""

import json
import math
from fractions import Fraction
from pathlib import Path

from bosal.engine.records.messages import Usage
from support.harness import KEY
from support.wire_checks import output_limit

USD = 10**9
PRICES = {"input": "3", "output": "15", "cache_read": "0.3", "cache_write": "3.75"}
FREE = {"input": "0", "output": "0"}
HIDDEN_TOKENS = 700


def table(name, server, prices=PRICES, protocol="anthropic", output=8192):
    lines = [f"[providers.{name}]", f'protocol = "{protocol}"', f'base_url = "{server.base_url(protocol)}"']
    lines += [f'model = "{name}-model"', f'api_key = "{KEY}"', f"max_output_tokens = {output}"]
    lines += ["context_window_tokens = 1000000"]
    listed = ", ".join(f"{kind} = {price}" for kind, price in (prices or {}).items())
    return "\n".join([*lines, f"prices = {{ {listed} }}" if prices else "", ""])


def configure(environ, *tables, **runtime):
    """Writes the user's config.toml. The provider called `first` is the default."""
    home = Path(environ["BOSAL_HOME"])
    home.mkdir(exist_ok=True)
    settings = [f"{key} = {json.dumps(value)}" for key, value in runtime.items()]
    (home / "config.toml").write_text("\n".join(['provider = "first"', *tables, "[runtime]", *settings, ""]))


def bill(usages, prices=PRICES):
    """Nanodollars, in exact arithmetic, with each request rounded up."""
    kinds = ("input", "output", "cache_read", "cache_write")
    rates = {kind: Fraction(prices.get(kind, prices["input"])) * 1000 for kind in kinds}
    return sum(math.ceil(sum(getattr(one, f"{kind}_tokens") * rates[kind] for kind in kinds)) for one in usages)


def metered(request, output, bytes_a_token=4, cached=0.0, written=False):
    """The usage of a request. The `cached` share of its input is read from the cache; the rest may be `written`."""
    read = [request.get(field) for field in ("system", "instructions", "tools", "messages", "input")]
    size = len(json.dumps(read, ensure_ascii=False, separators=(",", ":")).encode())
    tokens = HIDDEN_TOKENS + size // bytes_a_token
    hits = int(tokens * cached)
    return Usage(0 if written else tokens - hits, min(output, output_limit(request)), hits, (tokens - hits) * written)
