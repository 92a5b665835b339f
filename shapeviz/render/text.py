"""Reports as plain text."""

from shapeviz.errors import printable
from shapeviz.results.report import Cell, Report, Table
from shapeviz.words import counted, size_text

SHOWN_FINDINGS = 8


def cell_text(column: str, cell: Cell) -> str:
    if cell is None:
        return "unknown"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, float):
        return f"{cell:,.2f}"
    return size_text(cell) if column.endswith("bytes") else f"{cell:,}"


def shown_rows(table: Table) -> list[list[str]]:
    return [list(map(cell_text, table.columns, row)) for row in table.rows[: table.shown]]


def numeric_columns(table: Table) -> list[bool]:
    rows = table.rows[: table.shown]
    return [not any(isinstance(row[at], str) for row in rows) for at in range(len(table.columns))]


def table_text(table: Table) -> str:
    rows = [list(map(printable, table.columns)), *shown_rows(table)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if is_number else str.ljust for is_number in numeric_columns(table)]
    lines = [printable(table.title)]
    for row in rows:
        cells = (pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        lines.append(f"  {'  '.join(cells)}".rstrip())
    if len(table.rows) > table.shown:
        lines.append(f"  and {len(table.rows) - table.shown:,} more")
    return "\n".join(lines)


def report_text(report: Report) -> str:
    findings = []
    for finding in report.findings[:SHOWN_FINDINGS]:
        findings.append(f"{finding.severity} [{finding.code}] {finding.text}")
        findings += [f"  Remedy: {finding.remedy}"] if finding.remedy else []
    if (hidden := len(report.findings) - SHOWN_FINDINGS) > 0:
        findings.append(f"and {counted(hidden, 'more finding')}, in the JSON")
    head, body, tail = (
        "\n".join(map(printable, lines))
        for lines in ([report.title, report.basis], report.lines, findings)
    )
    tables = [table_text(table) for table in report.tables if table.rows]
    return "\n\n".join(filter(None, [head, body, *tables, tail]))
