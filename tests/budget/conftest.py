import pytest

from support.billing import configure, table
from support.harness import scratch_environment
from support.model_server import ModelServer


@pytest.fixture
def environ(home, model, protocol):
    """The provider comes from a file, since only a file can give prices."""
    environ = scratch_environment(home)
    configure(environ, table("first", model, protocol=protocol))
    return environ


@pytest.fixture
def spare():
    with ModelServer() as server:
        yield server
        assert server.problems == []
