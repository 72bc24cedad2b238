"""Opening an image, however it was saved, as upright RGB."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.core.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = frozenset({".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")  # not EPS, which Pillow hands to Ghostscript


def open_image(source: Any, side: int) -> "Image":
    """From a path, bytes, a pixel array or a Pillow image. A JPEG is decoded no larger than `side` needs."""
    from PIL import Image, ImageOps

    try:
        if isinstance(source, np.ndarray):
            image = Image.fromarray(_eight_bit(source))
        elif isinstance(source, Image.Image):
            image = source
        else:
            content = source if isinstance(source, bytes) else Path(source).read_bytes()
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = Image.open(io.BytesIO(content), formats=FORMATS)
            image.draft(None, (side, side))
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
            image = Image.fromarray(_eight_bit(np.asarray(image)))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except Image.UnidentifiedImageError:
        raise InputError("not a readable image") from None
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"not a readable image ({error})") from None


def read_squares(sources: Sequence[Any], side: int) -> tuple[np.ndarray, dict[int, str]]:
    """Images x side x side x 3 bytes, and what is wrong with each image that would not open. That one is black.

    A source may be a function that fetches the image, so that only the one being decoded is in memory.
    """
    from PIL import Image

    pixels, problems = np.zeros((len(sources), side, side, 3), np.uint8), {}
    for position, source in enumerate(sources):
        try:
            source = source() if callable(source) else source
            if source is None:
                raise InputError("no image")
            # The whole picture, squeezed: a centre crop could cut off the thing to be classified.
            square = open_image(source, side).resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3)
            pixels[position] = np.asarray(square)
        except InputError as error:
            problems[position] = str(error)
    return pixels, problems


def image_bytes(source: Any) -> bytes | None:
    """A file's content for an image that is held in memory."""
    if source is None or isinstance(source, bytes):
        return source
    content = io.BytesIO()
    open_image(source, 0).save(content, "PNG")
    return content.getvalue()


def suffix_of(content: bytes) -> str:
    from PIL import Image

    try:
        return (Image.open(io.BytesIO(content), formats=FORMATS).format or "png").lower()
    except (OSError, Image.DecompressionBombError):
        return "bin"


def _eight_bit(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.dtype == np.uint8:
        return pixels
    top = float(pixels.max())
    # Sensors of 10 to 14 bits are saved as 16: take the fewest bits that hold the brightest pixel.
    white = 1 if top <= 1 and pixels.dtype.kind in "fb" else 2 ** max(int(top).bit_length(), 8) - 1
    return np.clip(np.rint(pixels * (255 / white)), 0, 255).astype(np.uint8)
