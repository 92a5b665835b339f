"""ORT passes over the override of a dim that no input has, which hides a misspelling."""

from collections.abc import Iterable, Iterator

from shapeviz.findings import Finding
from shapeviz.graph import Network
from shapeviz.words import listed

_MOST_CHOICES = 12


def unused_overrides(file: Network, overridden: Iterable[str]) -> Iterator[Finding]:
    types = (file.values[name].declared for name in file.inputs)
    dims = (dim for found in types if found for dim in found.shape or ())
    names = list(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))
    for name in overridden:
        if name not in names:
            text = f"No input has a dim named {name!r}, so ORT ignores its override."
            remedy = f"Choose from {listed(names, _MOST_CHOICES)}." if names else "Leave it out."
            yield Finding("override_unused", "warning", text, remedy)
