"""What comparing a model's constants showed."""

from dataclasses import dataclass
from typing import TypeAlias

Place: TypeAlias = tuple[str, ...]
"""The ids of the constants that one stored copy serves: several, if they name one file range."""


@dataclass(frozen=True)
class Equalities:
    equal: tuple[tuple[Place, ...], ...]
    """Sets of two or more constants with the same type, shape and bits."""
    unknown: tuple[tuple[Place, ...], ...]
    """By type and shape, the constants that might equal another but could not be read."""
