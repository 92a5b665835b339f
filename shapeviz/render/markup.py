"""Reports as HTML for a notebook. Colours are inherited, so any theme serves."""

import html
from itertools import chain, repeat

from shapeviz.errors import printable
from shapeviz.findings import Finding
from shapeviz.render.text import SHOWN_FINDINGS, numeric_columns, shown_rows
from shapeviz.results.report import Report, Table
from shapeviz.words import counted

# MathJax would read `$...$` in a tensor's name as a formula.
_OPEN = '<div class="tex2jax_ignore mathjax_ignore" style="max-width:70em;line-height:1.5">'
_EDGES = {"error": "#d1342b", "warning": "#d98a00", "info": "#7a8696"}


def _escape(text: str) -> str:
    """Control characters are spelled out: a right-to-left override would turn the line around."""
    return html.escape(printable(text))


def _faint(text: str) -> str:
    return f'<div style="opacity:.7">{_escape(text)}</div>'


def table_html(table: Table) -> str:
    sides = ["right" if is_number else "left" for is_number in numeric_columns(table)]

    def row(tag: str, cells: list[str], colour: str | None = None) -> str:
        first, *others = map(_escape, cells)
        swatch = f'<span style="color:{colour}">■</span> ' if colour else ""
        pairs = zip(sides, [swatch + first, *others], strict=True)
        body = "".join(f'<{tag} style="text-align:{s}">{c}</{tag}>' for s, c in pairs)
        return f"<tr>{body}</tr>"

    hidden = len(table.rows) - table.shown
    coloured = zip(shown_rows(table), chain(table.colours, repeat(None)), strict=False)
    return (
        f'{_OPEN}<div style="margin-top:.8em;font-weight:600">{_escape(table.title)}</div>'
        '<table style="margin:.2em 0;table-layout:auto">'
        f"<thead>{row('th', list(table.columns))}</thead>"
        f"<tbody>{''.join(row('td', *pair) for pair in coloured)}</tbody></table>"
        f"{_faint(f'and {hidden:,} more') if hidden > 0 else ''}</div>"
    )


def _finding_html(finding: Finding) -> str:
    return (
        f'<div style="margin:.6em 0;padding-left:.7em;border-left:3px solid '
        f'{_EDGES[finding.severity]}"><b>{finding.severity.capitalize()}:</b> '
        f"{_escape(finding.text)}{_faint(f'Remedy: {finding.remedy}') if finding.remedy else ''}"
        "</div>"
    )


def report_html(report: Report) -> str:
    hidden = len(report.findings) - SHOWN_FINDINGS
    parts = [
        f'<div style="font-size:1.15em;font-weight:600">{_escape(report.title)}</div>',
        _faint(report.basis),
        *(f'<div style="margin-top:.3em">{_escape(line)}</div>' for line in report.lines),
        *(table_html(table) for table in report.tables if table.rows),
        *map(_finding_html, report.findings[:SHOWN_FINDINGS]),
        _faint(f"and {counted(hidden, 'more finding')}") if hidden > 0 else "",
    ]
    return f"{_OPEN}{''.join(parts)}</div>"
