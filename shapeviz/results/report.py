"""One description of a result, from which its text, its HTML and its data frames are made."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shapeviz.errors import ShapevizError
from shapeviz.findings import Finding

FORMAT = 1
"""The version of every JSON object that shapeviz writes."""

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """A column whose name ends in `bytes` is shown in KiB or MiB. None is shown as unknown."""

    title: str
    columns: tuple[str, ...]
    rows: Sequence[Sequence[Cell]]
    shown: int = 10
    """How many rows a report shows. A data frame has all of them."""
    colours: Sequence[str] = ()
    """For each row, the colour that the explorer gives it."""

    def to_frame(self) -> Any:
        """All rows as a pandas DataFrame."""
        try:
            import pandas
        except ImportError as error:
            raise ShapevizError("A data frame needs pandas: `pip install pandas`.") from error
        return pandas.DataFrame(list(self.rows), columns=self.columns).convert_dtypes()

    def __repr__(self) -> str:
        from shapeviz.render.text import table_text

        return table_text(self)

    def _repr_html_(self) -> str:
        from shapeviz.render.markup import table_html

        return table_html(self)


@dataclass(frozen=True)
class Report:
    title: str
    basis: str
    """How the answer was had: predicted or observed, ORT's version, provider, level and sizes."""
    lines: Sequence[str] = ()
    tables: Sequence[Table] = ()
    findings: Sequence[Finding] = ()


class Result(ABC):
    """Subclasses that are dataclasses pass `repr=False`, to print as a report."""

    @abstractmethod
    def report(self) -> Report: ...

    @abstractmethod
    def _json_fields(self) -> dict[str, Any]: ...

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the command line prints with `--json`."""
        findings = [finding.to_dict() for finding in self.report().findings]
        return {"format": FORMAT, **self._json_fields(), "findings": findings}

    def __repr__(self) -> str:
        from shapeviz.render.text import report_text

        return report_text(self.report())

    def _repr_html_(self) -> str:
        from shapeviz.render.markup import report_html

        return report_html(self.report())
