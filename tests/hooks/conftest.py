import json

import pytest

from support.commands import Witness


@pytest.fixture
def hook(home):
    """Adds a hook to the user's config, or to another file."""

    def add(event, command, file=home / "bosal/config.toml", **others):
        file.parent.mkdir(exist_ok=True)
        keys = {"event": event, "command": command, **others}
        with file.open("a") as config:
            config.write("[[hooks]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))

    return add


@pytest.fixture
def witness(workspace):
    return Witness(workspace / "witness")
