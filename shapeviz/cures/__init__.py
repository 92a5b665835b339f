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
# Fallback and bad reuse have several cures each. The remedy's first words say which.
_BY_REMEDY = {
    "Use the float model": "dequantize",
    "Remove the wrong shape": "shapes",
    "Give each dim named": "names",
    "Pin the free dims": "pin",
    "Export or convert the model to opset": "opset",
    "Cast around": "cast",
}


def cure_for(finding: Finding) -> str | None:
    """The cure that answers a finding. Only trying it shows whether it loses nothing."""
    remedy = finding.remedy or ""
    by_remedy = (cure for start, cure in _BY_REMEDY.items() if remedy.startswith(start))
    return _BY_CODE.get(finding.code) or next(by_remedy, None)
