"""The three analyses behind one screen. One that fails costs only its own answer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from shapeviz.errors import ShapevizError
from shapeviz.findings import Finding, ranked
from shapeviz.pipeline.workspace import Workspace
from shapeviz.settings import Settings

# The analyses are imported on use, after the first picture has gone.
if TYPE_CHECKING:
    from shapeviz.results.dims import DimsResult
    from shapeviz.results.memory import MemoryResult
    from shapeviz.results.placement import PlacementResult

_LEADING = ("reuse_shape_mismatch", "reuse_shape_risk", "costly_fallback", "harmless_fallback")
"""The findings that come first within their severity, in this order."""


class Answers:
    """`measure` holds the arguments of a real run to lay over the memory plan."""

    def __init__(
        self, workspace: Workspace, settings: Settings, measure: Mapping[str, Any] | None = None
    ) -> None:
        self.workspace, self.settings, self.measure = workspace, settings, measure
        self.dims: DimsResult | None = None
        self.placement: PlacementResult | None = None
        self.memory: MemoryResult | None = None
        self.error: ShapevizError | None = None

    def find_dims(self) -> None:
        from shapeviz.pipeline.dims import dims_of

        with self._noting_errors():
            self.dims = dims_of(self.workspace, self.settings)

    def find_placement(self) -> None:
        from shapeviz.pipeline.placement import placement_of

        with self._noting_errors():
            self.placement = placement_of(self.workspace, self.settings)

    def find_memory(self) -> None:
        from shapeviz.pipeline.memory import memory_of, memory_on_inputs

        with self._noting_errors():
            # The plan comes first, so that it stays if the run fails.
            self.memory = memory_of(self.workspace, self.settings)
            if self.measure:
                self.memory = memory_on_inputs(self.workspace, self.settings, **self.measure)

    @property
    def findings(self) -> tuple[Finding, ...]:
        results = (self.memory, self.placement, self.dims)
        found = [finding for result in results if result for finding in result.findings]
        leading = [finding for code in _LEADING for finding in found if finding.code == code]
        found = [*leading, *found]
        if any(finding.cure for finding in found) and not self._can_prove(found):
            return ranked(replace(finding, cure=None) for finding in found)
        return ranked(found)

    def _can_prove(self, findings: Sequence[Finding]) -> bool:
        """A cure's proof runs the model, which takes ORT and the weights. A recording has none."""
        constants = (value.constant for value in self.workspace.network.values.values())
        has_weights = all(item.stored.file for item in constants if item and item.stored)
        return has_weights and all(finding.code != "ort_absent" for finding in findings)

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except ShapevizError as error:
            self.error = self.error or error
