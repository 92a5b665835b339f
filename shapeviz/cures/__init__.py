"""Rewrites of a model, one in each module."""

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
