"""See what ONNX Runtime will do with a model: placement, dims and the memory plan."""

from shapeviz.errors import ShapevizError
from shapeviz.model import Model, diff, explore, load
from shapeviz.settings import Settings

__all__ = ["Model", "Settings", "ShapevizError", "diff", "explore", "load"]
