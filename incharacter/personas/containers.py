"""Extract a card's JSON from a PNG image or a CHARX archive, and refuse other binary files."""

import base64
import zipfile
import zlib
from io import BytesIO

import filetype

from incharacter.core import limits
from incharacter.core.errors import InputError

_CARD_MEMBER = "card.json"


def extract_card(content: bytes) -> bytes | None:
    """Return the card inside the file `content`, or None if that file is text."""
    file_type = filetype.guess(content)
    if file_type and file_type.extension in ("png", "apng"):
        return _extract_png_card(content)
    # An archive may follow a JPEG preview, so its signature need not come first.
    if zipfile.is_zipfile(BytesIO(content)) and (card := _extract_charx_card(content)):
        return card
    # A signature of two letters, such as "BM" or "MZ", also opens ordinary text.
    if file_type and (b"\0" in content or file_type.extension in ("rtf", "pdf")):
        raise InputError(
            f"this is a {file_type.extension.upper()} file. Save the persona as plain UTF-8 text, "
            "or export the card as PNG, JSON or CHARX."
        )
    if b"\0" in content:
        raise InputError("this file has NUL bytes, as UTF-16 text does. Save it as UTF-8.")
    return None


def _extract_png_card(content: bytes) -> bytes:
    """V3's `ccv3` chunk takes precedence over the `chara` chunk that older programs read."""
    from PIL import Image, PngImagePlugin  # slow to import

    try:
        with PngImagePlugin.PngImageFile(BytesIO(content)) as image:
            limits.require_at_most(image.width * image.height, limits.CARD_PIXELS, "pixels")
            chunks = {name.lower(): text for name, text in image.text.items()}
        if encoded := chunks.get("ccv3") or chunks.get("chara"):
            return base64.b64decode(encoded)
    except InputError:
        raise
    except OSError, SyntaxError, ValueError, Image.DecompressionBombError:
        raise InputError("this PNG, or the card in it, is damaged. Export it again.") from None
    raise InputError("this PNG holds no character card. Some sites strip it: get the original.")


def _extract_charx_card(content: bytes) -> bytes | None:
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            if _CARD_MEMBER not in archive.namelist():
                return None
            size = archive.getinfo(_CARD_MEMBER).file_size
            limits.require_at_most(size, limits.PERSONA_FILE_BYTES, f"bytes in {_CARD_MEMBER}")
            return archive.read(_CARD_MEMBER)
    except zipfile.BadZipFile, zlib.error, RuntimeError, EOFError:
        raise InputError("this CHARX archive is damaged or encrypted. Export it again.") from None
