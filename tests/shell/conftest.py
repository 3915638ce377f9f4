import pytest

from support.commands import Witness, need_sandbox


@pytest.fixture(params=["off", "required"])
async def sandbox(request, agent):
    """Runs the test without the sandbox and in it."""
    if request.param != "off":
        await need_sandbox()
    agent.options["sandbox"] = request.param
    return request.param


@pytest.fixture
def witness(workspace):
    return Witness(workspace / "witness")
