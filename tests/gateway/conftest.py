import contextlib

import pytest

from support.feishu import Feishu
from support.feishu_gateway import Gateway
from support.warm import WarmProgram


@pytest.fixture
def bosal(bosal):
    return WarmProgram(bosal)


@pytest.fixture
def feishu():
    """A test fails if the gateway sent the stand-in something that Feishu would refuse."""
    with contextlib.closing(Feishu()) as server:
        yield server
        assert server.problems == []


@pytest.fixture
def gateway(bosal, feishu):
    gateway = Gateway(bosal, feishu)
    yield gateway
    if gateway.process and gateway.process.returncode is None:
        gateway.kill()
    print("".join(gateway.log))
