"""The errors that bad input causes. Each message is one line: the cause, then the next step."""


class ShapevizError(Exception):
    """Something that the user can put right."""

    def __str__(self) -> str:
        # Messages quote names from the model, which may hold line breaks or terminal codes.
        return printable(super().__str__())

    def _render_traceback_(self) -> list[str]:
        """Have IPython show the message alone."""
        return [f"{type(self).__name__}: {self}"]


class ModelError(ShapevizError):
    """The file is not a usable ONNX model."""


class SettingsError(ShapevizError):
    """A provider, level or size that is not valid."""


class LimitError(ShapevizError):
    """The input is past one of the limits in `shapeviz.limits`."""


class OrtError(ShapevizError):
    """ONNX Runtime is absent, refused the model, crashed or ran past a limit."""


def printable(text: str) -> str:
    """Spell out control characters, so that untrusted text stays one inert line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
