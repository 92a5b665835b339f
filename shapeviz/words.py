"""How numbers and lists are spelled in every output."""

import re
from collections.abc import Sequence

from shapeviz.errors import SettingsError


def size_text(size_bytes: int | None) -> str:
    if size_bytes is None:
        return "unknown"
    if abs(size_bytes) >= 2**64:
        return "over 16 EiB"  # A model may declare a size that no float holds.
    size = float(size_bytes)
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(size) < 1023.5:
            return f"{size:.{0 if unit == 'B' or abs(size) >= 99.95 else 1}f} {unit}"
        size /= 1024
    return f"{size:,.1f} TiB"


def read_bytes(text: str) -> int:
    """`512MiB`, `1.5 GB` or `4096`. KB, MB and GB are powers of 1000; K, M and G of 1024."""
    plain = text.strip().lower().replace("_", "")
    found = re.fullmatch(r"(\d{1,20}(?:,\d{3})*(?:\.\d+)?) ?(?:([kmgt])(i?b?)|b|bytes)?", plain)
    if not found:
        raise SettingsError(f"Cannot read the size {text!r}. Write it as 512MiB, 2GB or 4096.")
    number, prefix, suffix = found.groups()
    power = " kmgt".index(prefix or " ")
    return int(float(number.replace(",", "")) * (1000 if suffix == "b" else 1024) ** power)


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def listed(items: Sequence[str], most: int = 4) -> str:
    """`a, b and c`, or `a, b and 7 more` past `most` items."""
    shown = list(items) if len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
