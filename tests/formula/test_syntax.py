import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import legendre as lg
from legendre._formula.parser import parse
from legendre._formula.terms import expand
from legendre.errors import FormulaError
from tests.samples import e, g, k, z

DATA = {"y": e, "x": k, "z": z, "g": g}


def terms(formula, columns=("y", "a", "b", "c")):
    expanded = expand(parse(formula), columns)
    return " + ".join(map(expanded.term_label, expanded.terms))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ .", "Intercept + a + b + c"),
        ("log(y) ~ . - b", "Intercept + a + c"),
        ("y ~ .^2", "Intercept + a + b + c + a:b + a:c + b:c"),
        ("y ~ 0 + b:a + a", "a + b:a"),
        ("y ~ a + a + a:a", "Intercept + a"),
        ("y ~ I( a**2 ) + I(a^2)", "Intercept + I(a^2)"),
        ("y ~ a - 1 + 1", "Intercept + a"),
        ("y ~ `a` + offset(b)", "Intercept + a"),
    ],
)
def test_expansion(formula, expected):
    assert terms(formula) == expected


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x^2", "for a power write I(x^2)"),
        ("y ~ log(x)**2", "for a power write I(log(x)^2)"),
        ("y ~ 2 * x", "arithmetic goes inside I()"),
        ("y ~ x + 3", "not a term"),
        ("y ~ X", "no column 'X'; did you mean 'x'?"),
        ("y ~ . - typo", "no column 'typo'; the data have 'y', 'x', 'z' and 'g'"),
        ("y + x", "has no '~'"),
        ("~ x", "has no response"),
        ("y ~ x + ", "but the formula ends"),
        ("y ~ (x", "expected ')'"),
        ("y ~ my column", "`backticks`"),
        ("y ~ `x", "never closed"),
        ("y ~ y + x", "'y' is the response"),
        ("y ~ math.log(x)", "did you mean 'log'?"),
        ("y ~ Factor(g)", "did you mean 'factor'?"),
        ("y ~ poly(x)", "needs its degree"),
        ("y ~ poly(x, z)", "fixed number, not a column"),
        ("y ~ poly(x, 2.5)", "whole number"),
        ("y ~ exp(x, 2)", "exp() takes x"),
        ("y ~ log(poly(x, 2))", "several columns"),
        ("poly(y, 2) ~ x", "several columns"),
        ("y ~ x:offset(z)", "offset can only be added"),
        ("y ~ I(1 < x < 3)", "do not chain"),
        ("y ~ I(x > 'low')", "compared by == and != only"),
        ("y ~ log(C(x))", "cannot be used as a number"),
        ('y ~ I(__import__("os").getcwd())', "no function '__import__'"),
    ],
)
def test_refusals_name_the_cause(formula, message):
    with pytest.raises(FormulaError, match=re.escape(message)):
        lg.fit(formula, DATA)


def test_a_caret_points_at_the_fault():
    with pytest.raises(FormulaError) as caught:
        parse("y ~ " + "x + " * 40 + "* z")
    _, excerpt, caret = str(caught.value).split("\n")
    assert excerpt[caret.index("^")] == "*"


WIDE = [f"x{j}" for j in range(6000)]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x1" + " + x1" * 20_000, "limit is 100,000"),
        ("y ~ " + "(" * 101 + "x1" + ")" * 101, "nested more than 100"),
        ("y ~ " + "-" * 5000 + "x1", "nested more than 100"),
        ("y ~ I(x1" + "^2" * 5000 + ")", "nested more than 100"),
        ("y ~ " + "*".join(WIDE[:60]), "5,000 columns"),
        (f"y ~ ({'+'.join(WIDE[:200])})^200", "5,000 columns"),
        ("y ~ .", "5,000 columns"),
    ],
    ids=range(7),
)
def test_absurd_formulas_are_refused(formula, message):
    with pytest.raises(FormulaError, match=message):
        terms(formula, ["y", *WIDE])


def test_bases_count_towards_the_limit_on_columns():
    with pytest.raises(FormulaError, match="5,000 columns"):
        lg.fit("y ~ poly(x, 20):poly(z, 20):poly(I(x * z), 20)", DATA)


def test_formulas_at_the_limits_work():
    plain = lg.fit("y ~ x", DATA).coef
    assert np.array_equal(lg.fit("y ~ " + "abs(" * 100 + "x" + ")" * 100, DATA).coef, plain)
    assert np.array_equal(lg.fit("y ~ I(x" + " + 0" * 3000 + ")", DATA).coef, plain)


def test_awkward_names_are_reachable_and_stay_distinct():
    data = {"y (kg)": e, "Intercept": k, "a`b": z, "Größe.cm": z * z, "pi": k * z}
    fit = lg.fit("`y (kg)` ~ Intercept + `a``b` + Größe.cm + pi", data)
    assert fit.names == ("Intercept", "`Intercept`", "a`b", "Größe.cm", "pi")
    assert np.array_equal(fit.coef, lg.fit("`y (kg)` ~ .", data).coef)


PIECES = [*"+-*/:^()~,.`'=<>&|![] 012", "x", "z", "g", "pi", "1e308", '"a"', "==", "raw=", "df="]
PIECES += [
    f"{name}("
    for name in [
        "I",
        "C",
        "c",
        "log",
        "poly",
        "bs",
        "ns",
        "rbf",
        "fourier",
        "scale",
        "center",
        "offset",
        "lag",
        "diff",
        "ifelse",
        "cut",
        "pmin",
        "round",
        "is.na",
        "factor",
        "seq",
    ]
]
OPERATORS = st.sampled_from([*"+-*/:^<&|,,,", "==", "%in%", "%%"])
WELL_FORMED = st.recursive(
    st.sampled_from(["x", "z", "g", "0", "1", "2", ".", "1e308", '"a"', "[1, 3]", "NA", "0:2"]),
    lambda inner: (
        st.tuples(inner, OPERATORS, inner).map("".join)
        | st.tuples(
            st.sampled_from([p for p in PIECES if p.endswith("(")]), inner, st.just(")")
        ).map("".join)
    ),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore::legendre.LegendreWarning")
@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(WELL_FORMED | st.lists(st.sampled_from(PIECES), max_size=10).map("".join) | st.text())
def test_any_text_gives_a_fit_or_a_legendre_error(text):
    try:
        fit = lg.fit(f"y ~ {text}", DATA)
    except lg.LegendreError:
        return
    assert fit.formula.split()[0] in str(fit)
    assert np.array_equal(lg.fit(fit.formula, DATA).coef, fit.coef, equal_nan=True)
