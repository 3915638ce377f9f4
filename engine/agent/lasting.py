"""The options that stay with a turn, so that its limits still hold when another process carries it on."""

from bosal.engine.config import Config
from bosal.engine.records.base import Json

_RECORDED_ELSEWHERE = ("provider", "model", "effort", "approval", "plan", "cost_limit", "cost_limit_nanousd")


def lasting_options(config: Config) -> Json:
    given = {**config.inputs.variables, **config.inputs.options}
    options: Json = {name: value for name, value in given.items() if name not in _RECORDED_ELSEWHERE}
    return options | ({"add_dir": [str(folder) for folder in config.add_dirs]} if config.add_dirs else {})


def over(config: Config, earlier: Json) -> Config:
    given = {name.removesuffix("_nanousd") for name in config.given}
    kept = {name: value for name, value in earlier.items() if name.removesuffix("_nanousd") not in given}
    return Config(kept | config._options, config._source) if kept else config
