from html.parser import HTMLParser

import numpy as np
import pytest

from shapeviz.errors import ModelError
from shapeviz.findings import Finding
from shapeviz.render.markup import report_html
from shapeviz.render.text import report_text, table_text
from shapeviz.results.report import Report, Table
from shapeviz.words import counted, listed, size_text

HOSTILE = '<img src=x onerror="f()">&amp;\n\x1b[2J\u202e'
SPELLED = '<img src=x onerror="f()">&amp;\\n\\x1b[2J\\u202e'
EVERYWHERE = Report(
    HOSTILE,
    HOSTILE,
    [HOSTILE],
    [Table(HOSTILE, (HOSTILE,), [[HOSTILE]])],
    [Finding("code", "error", HOSTILE, HOSTILE)],
)


def test_text_from_a_model_stays_text_in_a_terminal():
    text = report_text(EVERYWHERE)

    assert text.count(SPELLED) == 8
    assert text.replace("\n", "").isprintable()
    assert str(ModelError(HOSTILE)) == SPELLED


def test_text_from_a_model_stays_text_in_html():
    parser, tags, texts = HTMLParser(), set(), []
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.append

    parser.feed(report_html(EVERYWHERE))

    assert "img" not in tags
    assert "".join(texts).count(SPELLED) == 8


def test_a_table_aligns_numbers_names_unknowns_and_counts_what_it_hides():
    rows = [["a", np.int64(2048), 1200, True], ["long", None, 0.5, False], ["hidden", 1, 1, True]]

    text = table_text(Table("Title", ("name", "bytes", "count", "kept"), rows, shown=2))

    assert text.splitlines() == [
        "Title",
        "  name    bytes  count  kept",
        "  a     2.0 KiB  1,200   yes",
        "  long  unknown   0.50    no",
        "  and 1 more",
    ]


def test_findings_past_the_first_few_are_counted():
    report = Report("t", "b", findings=[Finding("c", "info", f"number {n}") for n in range(9)])

    for text in (report_text(report), report_html(report)):
        assert "number 7" in text
        assert "number 8" not in text
        assert "and 1 more finding" in text


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (None, "unknown"),
        (0, "0 B"),
        (1023, "1023 B"),
        (1536, "1.5 KiB"),
        (-1536, "-1.5 KiB"),
        (100 * 1024 - 1, "100 KiB"),
        (2**20 - 1, "1.0 MiB"),
        (3 * 2**40, "3.0 TiB"),
        (10**400, "over 16 EiB"),
    ],
    ids=lambda item: str(item)[:12],
)
def test_sizes_are_rounded_to_a_fitting_unit(size, text):
    assert size_text(size) == text


def test_counts_and_lists_read_as_prose():
    assert [counted(1, "copy", "copies"), counted(1200, "node")] == ["1 copy", "1,200 nodes"]
    assert [listed("abcde"[:n], 3) for n in (0, 1, 2, 3, 5)] == [
        "",
        "a",
        "a and b",
        "a, b and c",
        "a, b, c and 2 more",
    ]
