"""Show users' names as they were typed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams

# XML forbids most of these, so an SVG file would not open, and no font draws the rest.
_UNDRAWABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def drawable(name: object) -> str:
    """Return a name as text, with what cannot be drawn spelled out. A line break stays one."""
    return _UNDRAWABLE.sub(lambda found: ascii(found[0])[1:-1], str(name))


def verbatim(names: Iterable[str]) -> dict[str, Any]:
    """Return text properties under which `$` is a dollar and every installed script shows."""
    families = [*rcParams["font.family"]]
    default = font_manager.findfont(font_manager.FontProperties())
    lacking = _lacking(default, {char for name in names for char in name if char.isprintable()})
    while lacking:
        font = min(_installed(), key=lambda font: len(_lacking(font.fname, lacking)))
        if lacking == (lacking := _lacking(font.fname, lacking)):
            break  # Matplotlib warns of what no font has
        families.append(font.name)
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def _lacking(font_file: str, chars: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(font_file)
    except (OSError, RuntimeError):  # removed since Matplotlib listed it
        return chars
    return {char for char in chars if not font.get_char_index(ord(char))}


@cache
def _installed() -> list[font_manager.FontEntry]:
    """Return the upright fonts, those of regular weight first."""
    manager = font_manager.fontManager
    # Matplotlib lists the fonts once, and misses any installed later.
    for file in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps
            manager.addfont(file)
    fonts = [
        font
        for font in manager.ttflist
        if font.style == "normal" and not font.name.startswith("Last Resort")  # it draws boxes
    ]
    return sorted(fonts, key=lambda font: (font.weight not in (400, "normal"), font.name))
