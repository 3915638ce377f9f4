import io

import pytest
from PIL import Image

from support.wire_checks import images_in


@pytest.fixture
def draw(workspace):
    """Saves a picture whose red value is its `mark`, and returns its bytes."""

    def draw(name, mark=0, size=(64, 48)):
        Image.new("RGB", size, (mark, 0, 0)).save(data := io.BytesIO(), "png")
        (path := workspace / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.getvalue())
        return data.getvalue()

    return draw


@pytest.fixture
def marks(model):
    """Those of the pictures in a request."""
    return lambda n=-1, server=model: [picture.getpixel((0, 0))[0] for picture in images_in(server.requests[n])]
