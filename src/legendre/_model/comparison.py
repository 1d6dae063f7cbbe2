"""Several fits side by side, as a paper shows them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral

import numpy as np

from legendre._estimators.fit_state import FitState
from legendre._messages import counted, require_choice
from legendre._model.coefficients import errors_or_nan
from legendre._model.penalty_summary import describe_penalty
from legendre._model.result import Fit, state_of
from legendre._problem.regularization import Regularization
from legendre._report.grid import Grid
from legendre._report.numbers import STARS, significant
from legendre._report.numbers import stars as stars_for
from legendre._report.table import Table
from legendre.errors import OptionError

_STARS = {mark: level for mark, level in STARS.items() if "*" in mark}
_NUMBERS = ("stderr", "t", "p")


def compare(
    fits: Iterable[Fit] | Mapping[str, Fit], *, digits: int = 4, stars: bool = True
) -> Table:
    """A table with a column for each fit: its estimates, absorbed effects, clusters and fit.

    It prints as text, and has `to_markdown`, `to_html` and `to_latex`. As data, it has a row for
    each coefficient of each fit, with the columns `model`, `term`, `coef`, `stderr`, `t` and `p`.

    Args:
        fits: The fits, which are headed (1), (2), ...; or a mapping from heading to fit.
        digits: The significant digits of estimates and standard errors.
        stars: Whether small p-values are marked.
    """
    if not (isinstance(digits, Integral) and 1 <= digits <= 17):
        raise OptionError(f"digits must be a whole number from 1 to 17, not {digits!r:.60}")
    require_choice("stars", stars, (True, False))
    return _Comparison(_headed(fits), int(digits), stars)


def _headed(fits: object) -> list[tuple[str, FitState]]:
    if isinstance(fits, Mapping):
        headed = [(str(heading), fit) for heading, fit in fits.items()]
    else:
        listed = fits if isinstance(fits, Iterable) else [fits]
        headed = [(f"({number})", fit) for number, fit in enumerate(listed, 1)]
    if not (headed and all(isinstance(fit, Fit) for _, fit in headed)):
        raise OptionError("compare takes a list of fits, or a dict of them by heading")
    return [(heading, state_of(fit)) for heading, fit in headed]


class _Comparison(Table):
    def __init__(self, headed: list[tuple[str, FitState]], digits: int, stars: bool) -> None:
        fits = [fit for _, fit in headed]
        legend = ", ".join(f"{mark} p < {level}" for mark, level in _STARS.items())
        notes = [f"Standard errors in parentheses{f'; {legend}' if stars else ''}."]
        notes += (f"{head} warned: {n.text}." for head, fit in headed for n in fit.notices)
        errors = list(map(errors_or_nan, fits))
        columns = {
            "model": np.array([head for head, fit in headed for _ in fit.design.names], object),
            "term": np.array([name for fit in fits for name in fit.design.names], object),
            "coef": np.concatenate([fit.coef for fit in fits]),
            **{key: np.concatenate([each[key] for each in errors]) for key in _NUMBERS},
        }
        super().__init__(columns, notes=notes)
        self._side_by_side = Grid(
            ["", *(heading for heading, _ in headed)],
            [["response", *(fit.response for fit in fits)], *_estimates(fits, digits, stars)],
            "l" + "c" * len(fits),
            footer=list(_footer(fits, digits)),
        )

    def _grid(self) -> Grid:
        return self._side_by_side


def _estimates(fits: list[FitState], digits: int, stars: bool) -> Iterator[list[str]]:
    """Two rows for each term, in order of first appearance."""
    columns = [dict(_cells(fit, digits, stars)) for fit in fits]
    for name in dict.fromkeys(name for fit in fits for name in fit.design.names):
        estimates, errors = zip(*(column.get(name, ("", "")) for column in columns), strict=True)
        yield [name, *estimates]
        if any(errors):
            yield ["", *errors]


def _cells(fit: FitState, digits: int, stars: bool) -> Iterator[tuple[str, tuple[str, str]]]:
    errors, names = errors_or_nan(fit), fit.design.names
    for name, coef, error, p in zip(names, fit.coef, errors["stderr"], errors["p"], strict=True):
        if math.isnan(coef):
            yield name, ("aliased", "")
        elif fit.unavailable:
            yield name, (significant(coef, digits), "")
        else:
            mark = stars_for(p) if stars and stars_for(p) in _STARS else ""
            yield name, (significant(coef, digits) + mark, f"({significant(error, digits)})")


def _footer(fits: list[FitState], digits: int) -> Iterator[list[str]]:
    """The rows that say something of at least one fit."""

    def measure(value: float) -> str:
        return "" if math.isnan(value) else significant(value, digits)

    absorbed = [fit.absorbed_terms for fit in fits]
    for term, name in {term: name for terms in absorbed for term, name in terms.items()}.items():
        label = f"{name} {'slopes' if term[1] else 'effects'}"
        yield [label, *("yes" if term in terms else "no" for terms in absorbed)]
    clusters = dict.fromkeys(name for fit in fits for name in fit.clusters)

    def cells(fit: FitState) -> Iterator[tuple[str, str | None]]:
        statistics, regularization = fit.statistics, fit.regularization or Regularization()
        yield "weights", fit.encoder.weights
        yield "frequency", fit.encoder.frequency
        yield "penalty", describe_penalty(regularization.penalty) if regularization.penalty else ""
        yield "bound", "non-negative" if regularization.nonnegative else ""
        yield "standard errors", _kind_of_errors(fit)
        for name in clusters:
            yield f"{name} clusters", f"{fit.clusters[name]:,}" if name in fit.clusters else ""
        yield "observations", f"{fit.tally.nobs:,}"
        yield "R²", measure(statistics.r2) if statistics.centred else ""
        yield "R² (uncentred)", "" if statistics.centred else measure(statistics.r2)
        yield "adjusted R²", measure(statistics.adj_r2)
        yield "within R²", measure(statistics.within_r2)
        yield "residual std. error", measure(float(statistics.sigma))

    columns = [dict(cells(fit)) for fit in fits]
    for title in columns[0]:
        if any(row := [column[title] or "" for column in columns]):
            yield [title, *row]


def _kind_of_errors(fit: FitState) -> str:
    if fit.unavailable:
        return "none"
    kind, lags = fit.require_covariance().kind, fit.require_covariance().lags
    return kind if lags is None else f"Newey–West, {counted(lags, 'lag')}"
