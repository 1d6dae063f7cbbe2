"""Users' text stays text in every rendering."""

import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from legendre._report.escaping import latex, latex_number
from legendre._report.grid import Grid
from legendre._report.summary import Summary
from legendre._report.table import Table

AWKWARD = [
    *("a|b", "a\\|b", "a\\", "*a* _b_ ~~c~~", "`a`", "[a](b)", "![a](b)", "g[b]", "$a$ $b$"),
    *("<script>a()</script>", "&amp;", "<!-- a", "# a", "- a", "1. a", "> a", "---", "+ a"),
    *("\\input{a}", "50% & #1 ^^5c", "[1]", "a--b", "http://a.example"),
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts += filter(None, [data.strip()])


def from_markdown(text):
    return MarkdownIt().enable(["table", "strikethrough"]).render(text)


@pytest.mark.parametrize("text", AWKWARD)
def test_html_and_markdown_show_text_as_it_is(text):
    table = Table({text: [text]}, notes=[text])
    grid = Grid((), [[text]], "c", footer=[[text]])
    summary = Summary(text, text, [grid], [text], [text])
    ours = {
        "table",
        "thead",
        "tbody",
        "tfoot",
        "tr",
        "th",
        "td",
        "p",
        "small",
        "br",
        "div",
        "strong",
    }
    for report, shown in (
        (table, [text] * 3),
        (summary, [*[text] * 4, "Warning:", f"{text}.", text]),
    ):
        html, markdown = Page(report.to_html()), Page(from_markdown(report.to_markdown()))
        assert html.texts == markdown.texts == shown
        assert (html.tags - {"code"}) | markdown.tags <= ours


@pytest.mark.parametrize("text", [*AWKWARD, "a\n\nb\x1b"])
def test_latex_holds_no_command_but_those_that_print_a_sign(text):
    bare = re.sub(r"\\text[a-z]+\{\}|\\[{}$&#%_]|\{\}", " ", latex(text))
    assert not re.search(r"[\\{}$&#%_^~<>|\n\x1b]|--|^[\[*]", bare)


def test_latex_sets_numbers_as_mathematics():
    assert latex_number("-1.5e-7**") == r"$-1.5 \times 10^{-7}{}^{**}$"
    assert latex_number("(1,204)") == "$(1{,}204)$"
    assert latex_number("-5$") == r"-5\$"


def test_a_grid_in_each_form():
    grid = Grid(["term", "fit"], [["a_b", "-10.5*"], ["", "(0.25)"]], "lc", footer=[["n", "30"]])
    assert grid.text().splitlines() == [
        "term    fit",
        "─────────────",
        "a_b   -10.5*",
        "       (0.25)",
        "─────────────",
        "n       30",
    ]
    assert grid.markdown().splitlines()[:3] == [
        "| term |   fit   |",
        "| :--- | :-----: |",
        r"| a\_b | -10.5\* |",
    ]
    assert grid.latex().splitlines() == [
        *(r"\begin{tabular}{lc}", r"\toprule", r"term & fit \\", r"\midrule"),
        *(r"a\_b & $-10.5{}^{*}$ \\", r" & $(0.25)$ \\", r"\midrule", r"n & $30$ \\"),
        *(r"\bottomrule", r"\end{tabular}"),
    ]
