"""Rewrites of a model, one in each module, and the findings that they answer."""

from __future__ import annotations

from shapeviz.findings import Finding

CURES = {
    "dequantize": "Restore float operators",
    "shapes": "Drop wrong declared shapes",
    "names": "Rename misused dims",
    "pin": "Pin the given sizes",
    "merge": "Give equal dims one name",
    "opset": "Move to another opset",
    "cast": "Cast around missing kernels",
    "pool": "Pool equal constants",
}
"""Each cure's name and title, in the order in which they are tried."""

_BY_CODE = {
    "declared_shape_wrong": "shapes",
    "shared_name": "names",
    "sizes_contradict_name": "names",
    "two_names": "merge",
    "duplicate_constants": "pool",
}


def cure_for(finding: Finding) -> str | None:
    """The cure that answers a finding. Only trying it shows whether it loses nothing."""
    return finding.cure or _BY_CODE.get(finding.code)
