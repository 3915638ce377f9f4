"""Turns any picture into one that every provider takes. Pillow loads with the first."""

import asyncio
import io
import math
import warnings
import zlib
from typing import TYPE_CHECKING, Literal

from bosal.engine.records.messages import Image
from bosal.engine.tools.tool import Context, ToolError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

LARGEST_FILE = 64 << 20
MOST_PIXELS = 120_000_000  # above a 108-megapixel camera's
# What is sent. Anthropic takes no longer side once a request has many images, and a full HD screen stays whole.
SIDE, PIXELS = 2000, 1920 * 1080
BYTES = 600_000  # so that as many as a request may hold stay under 20 MB in base64, the lowest of the vendors' limits
# Pillow knows many more, and hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "ICO")
_TYPES: dict[str, Literal["image/png", "image/jpeg"]] = {"png": "image/png", "jpeg": "image/jpeg"}
_ORIENTATION = 274  # its EXIF tag


async def stored(context: Context, data: bytes, name: str = "") -> Image:
    """Checks and shrinks a picture, and stores it as a blob. Raises ToolError."""
    subject = name or "The image"
    if len(data) > LARGEST_FILE:
        raise ToolError(f"{subject} is over {LARGEST_FILE >> 20} MiB. Save a smaller copy, and use that.")
    body, kind, (width, height) = await asyncio.to_thread(_converted, data, subject)
    return Image(await context.blobs.put(body), _TYPES[kind], width, height, len(body), name)


def _converted(data: bytes, name: str) -> tuple[bytes, str, tuple[int, int]]:
    from PIL import Image as pillow
    from PIL import UnidentifiedImageError

    too_large = ToolError(f"{name} has over {MOST_PIXELS // 10**6} million pixels. Save a smaller copy, and use that.")
    warnings.filterwarnings("ignore", module=r"PIL\.")  # they would be printed over the screen
    try:
        with pillow.open(io.BytesIO(_without_faulty_extras(data)), formats=_FORMATS) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise too_large
            return _encoded(_upright(opened), lossy=opened.format in ("JPEG", "MPO"))
    except pillow.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise ToolError(f"{name} is in none of these formats: {', '.join(_FORMATS)}. Convert it to PNG.") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise ToolError(f"{name} is damaged or incomplete ({error}). Save it again.") from None


def _without_faulty_extras(data: bytes) -> bytes:
    """Viewers show a PNG with a wrong checksum on an optional chunk. Pillow refuses one that precedes the pixels."""
    if not data.startswith(b"\x89PNG"):
        return data
    kept, at = bytearray(data[:8]), 8
    while at + 12 <= len(data) and data[at + 4 : at + 8] != b"IDAT":
        end = at + 12 + int.from_bytes(data[at : at + 4])
        if data[at + 4 : at + 5].isupper() or zlib.crc32(data[at + 4 : end - 4]) == int.from_bytes(data[end - 4 : end]):
            kept += data[at:end]
        at = end
    return bytes(kept) + data[at:]


def _upright(picture: "Picture") -> "Picture":
    """The first frame as a viewer shows it, at the size that is sent, with nothing but its pixels."""
    from PIL import Image as pillow
    from PIL import ImageOps

    scale = min(1, SIDE / max(picture.size), math.sqrt(PIXELS / (picture.width * picture.height)))
    size = _scaled(picture, scale)
    picture.draft(None, size)  # a JPEG is then decoded at a fraction of its size
    exif = picture.getexif()
    if picture.mode.startswith("I;16"):  # a plain conversion would clip nearly all of it to white
        picture = picture.convert("I").point(lambda value: value / 257)
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    picture = (picture if picture.mode == mode else picture.convert(mode)).resize(size, reducing_gap=3)
    if mode == "RGBA":
        picture = _flattened(picture)
    bare = pillow.frombytes("RGB", picture.size, picture.tobytes())
    bare.getexif().update({_ORIENTATION: exif.get(_ORIENTATION, 1)})
    return ImageOps.exif_transpose(bare)


def _flattened(picture: "Picture") -> "Picture":
    """Providers drop transparency in different ways, and a black drawing must not end up on black."""
    from PIL import Image as pillow
    from PIL import ImageStat

    alpha = picture.getchannel("A")
    light = alpha.getbbox() and ImageStat.Stat(picture.convert("L"), alpha).mean[0] > 240
    ground = pillow.new("RGB", picture.size, "gray" if light else "white")
    ground.paste(picture, mask=alpha)
    return ground


def _encoded(picture: "Picture", lossy: bool) -> tuple[bytes, str, tuple[int, int]]:
    """PNG keeps small text sharp, so it is tried first on all that was no photograph already."""
    kind = "jpeg" if lossy else "png"
    while True:
        picture.save(body := io.BytesIO(), kind, quality=85)
        if body.tell() <= BYTES:
            return body.getvalue(), kind, picture.size
        if kind == "jpeg":
            picture = picture.resize(_scaled(picture, 0.95 * math.sqrt(BYTES / body.tell())))
        kind = "jpeg"


def _scaled(picture: "Picture", scale: float) -> tuple[int, int]:
    return max(1, int(picture.width * scale + 1e-6)), max(1, int(picture.height * scale + 1e-6))
