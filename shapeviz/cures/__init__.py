"""Rewrites of a model, one in each module."""

CURES = ("dequantize", "shapes", "names", "pin", "merge", "opset", "cast", "pool")
"""In the order in which they are tried."""

ON_REQUEST = ("dequantize", "pin")
"""These change what the model takes or gives, so the user decides on them, and no figure does."""
