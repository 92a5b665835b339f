"""Where each node runs, from whichever source, with what is needed to explain it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from shapeviz.analysis.placement.explain import Times
from shapeviz.analysis.placement.records import Copy, Partitioning, Reason
from shapeviz.analysis.placement.rules import predict
from shapeviz.analysis.placement.survey import Survey
from shapeviz.findings import Finding
from shapeviz.pipeline.workspace import RuntimeGraph
from shapeviz.settings import Settings

Source: TypeAlias = Literal["predicted", "observed", "imported", "what-if"]


def session_of(settings: Settings) -> Settings:
    """Only the settings that ORT's choice depends on, to key a cache."""
    return Settings(
        settings.provider,
        settings.provider_options,
        settings.level,
        free_dimension_overrides=settings.free_dimension_overrides,
        python=settings.python,
    )


@dataclass(frozen=True, eq=False)
class Assignment:
    """A partitioning of `graph`.

    Attributes:
        basis: How it was had, and with which versions of ORT.
        survey: The input of the rules. None if no provider in the session has a table.
        rule: Turns a survey into a partitioning: ORT's rule, or a what-if's.
        real: For a what-if, what ORT's rule gives.
    """

    graph: RuntimeGraph
    partitioning: Partitioning
    source: Source
    level: str
    basis: str
    findings: tuple[Finding, ...]
    survey: Survey | None = None
    rule: Callable[[Survey], Partitioning] = predict
    is_estimate: bool = False
    inferred: frozenset[int] = frozenset()
    times: Times | None = None
    real: Partitioning | None = None

    @property
    def provider(self) -> str:
        return self.partitioning.provider

    @property
    def providers(self) -> tuple[str, ...]:
        return self.partitioning.providers

    @property
    def reasons(self) -> tuple[Reason | None, ...]:
        return self.partitioning.reasons

    @property
    def copies(self) -> tuple[Copy, ...]:
        return self.partitioning.copies
