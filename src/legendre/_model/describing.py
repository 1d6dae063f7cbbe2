"""What a fit says about itself, to people and to programs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from legendre._messages import counted, listing, require_level
from legendre._model.columns import errors_or_nan
from legendre._model.restraining import restraint_notes, restraint_rows, restraint_values
from legendre._model.testing import overall_f
from legendre._report.grid import Grid
from legendre._report.numbers import STARS, p_value, significant, stars
from legendre._report.summary import Summary

if TYPE_CHECKING:
    from legendre._model.fit import Fit

_MOST_SHOWN = 40
_NUMBERS = (
    *("rss", "sigma", "r2", "adj_r2", "f", "f_p", "loglik", "aic", "bic"),
    *("within_r2", "digits", "condition"),
)


def as_dict(fit: Fit, level: float) -> dict[str, Any]:
    def plain(value: float) -> float | None:
        return value if math.isfinite(value) else None

    keys = "coef", "stderr", "t", "p", "lower", "upper"
    return {
        "formula": fit.formula,
        "coefficients": [
            {"term": name, **dict(zip(keys, map(plain, values), strict=True))}
            for name, *values in _coefficients(fit, level)
        ],
        "level": float(level),
        "nobs": fit.nobs,
        "df_resid": None if fit._solution.no_errors else fit.df_resid,
        **{name: plain(getattr(fit, name)) for name in _NUMBERS},
        "cov_type": fit.cov_type,
        "clusters": fit.clusters,
        "absorbed": fit.absorbed,
        "aliased": list(fit.aliased),
        "dropped": fit.dropped,
        "solver": fit.solver,
        "converged": fit.converged,
        "warnings": list(fit.warnings),
        **restraint_values(fit),
    }


def _coefficients(fit: Fit, level: float) -> list[tuple[Any, ...]]:
    columns = fit.coef, *errors_or_nan(fit, level).values()
    return list(zip(fit.names, *(column.tolist() for column in columns), strict=True))


def summarise(fit: Fit, level: float) -> Summary:
    require_level(level)
    title = fit.formula or f"y ~ {'' if fit._design.intercept else '0 + '}X"
    tables = [_coefficient_table(fit, level)] * bool(fit.names) + [_measures(fit)]
    return Summary(title, _rows_used(fit), tables, fit.warnings, _notes(fit))


def _rows_used(fit: Fit) -> str:
    schema = fit._schema
    text = counted(fit._tally.rows, "row")
    if schema.frequency:
        text += f", repeated by {schema.frequency} to {counted(fit.nobs, 'observation')}"
    if schema.weights:
        text += f", weighted by {schema.weights} as inverse variances"
    if fit.dropped:
        text += f"; left out: {listing(f'{n:,} ({reason})' for reason, n in fit.dropped.items())}"
    return text


def _coefficient_table(fit: Fit, level: float) -> Grid:
    if not fit._statistics.df_resid:
        return Grid(["term", "coef"], _bare_coefficients(fit), "ld")
    rows = [
        [
            name,
            "aliased" if math.isnan(coef) else significant(coef),
            significant(error, 4),
            significant(t, 3),
            p_value(p),
            stars(p),
            *(significant(limit, _digits_to_separate(*limits)) for limit in limits),
        ]
        for name, coef, error, t, p, *limits in _coefficients(fit, level)
    ]
    header = ["term", "coef", "stderr", "t", "p", "", f"{100 * level:g}% lower", "upper"]
    return Grid(header, rows, "ldddrldd")


def _bare_coefficients(fit: Fit) -> list[list[str]]:
    """Of very many that have no errors, only the first that are not zero."""
    shown = list(fit.params.items())
    if fit._solution.no_errors and len(shown) > _MOST_SHOWN:
        shown = [(name, coef) for name, coef in shown if coef][:_MOST_SHOWN]
    rows = [[name, significant(coef) if coef else "0"] for name, coef in shown]
    if hidden := len(fit.names) - len(shown):
        zeros = int((fit.coef == 0).sum())
        rows.append([f"and {hidden:,} more{', all zero' * (hidden == zeros)}", ""])
    return rows


def _digits_to_separate(lower: float, upper: float) -> int:
    """Four digits, or as many as it takes for the ends of a narrow interval to differ."""
    if not 0 < upper - lower < math.inf:
        return 4
    return min(max(4, 2 + math.ceil(math.log10(max(-lower, upper) / (upper - lower)))), 10)


def _measures(fit: Fit) -> Grid:
    statistics, rows = fit._statistics, list(restraint_rows(fit))
    if fit._quartiles and fit.rss:
        names = "min", "Q1", "median", "Q3", "max"
        spread = (
            f"{name} {significant(q, 3)}" for name, q in zip(names, fit._quartiles, strict=True)
        )
        rows.append(
            ["weighted residuals" if fit._schema.weights else "residuals", ", ".join(spread)]
        )
    if fit._solution.no_errors:
        rows.append(["residual sum of squares", significant(fit.rss)])
    elif fit.df_resid:
        rows.append(
            ["residual std. error", f"{significant(fit.sigma)} on {_freedom(fit.df_resid)}"]
        )
    r2 = significant(fit.r2)
    r2 += "" if fit._solution.no_errors else f", adjusted {significant(fit.adj_r2)}"
    within = f", within {significant(fit.within_r2)}" if fit.absorbed else ""
    rows.append(["R²" if statistics.centred else "R² (uncentred)", r2 + within])
    if fit.absorbed:
        levels = (f"{name} ({counted(count, 'level')})" for name, count in fit.absorbed.items())
        rows.insert(0, ["absorbed", listing(levels)])
    if not math.isnan(fit.f):
        freedom = f"{statistics.df_model:,} and {fit._covariance.df:,} degrees of freedom"
        name = "F" if fit._covariance.shape is None else "F (Wald)"
        rows.append([name, f"{significant(fit.f, 5)} on {freedom}, p {p_value(fit.f_p)}"])
    if math.isfinite(fit.loglik):
        criteria = f"AIC {significant(fit.aic)}, BIC {significant(fit.bic)}"
        rows.append(["log-likelihood", f"{significant(fit.loglik)}, {criteria}"])
    steps = "" if fit.trace is None else f", {counted(int(fit.trace.steps[-1]), 'step')}"
    route = f", by {fit._solution.route}" if fit._solution.route else ""
    accuracy = f"{fit.digits:g} correct digits"
    if not fit._solution.no_errors:
        accuracy += f", condition number {significant(fit.condition, 3)}"
    rows.append(["solver", f"{fit.solver}{route}{steps}: {accuracy}"])
    return Grid((), rows, "ll")


def _errors(fit: Fit) -> str:
    covariance = fit._covariance
    if covariance.kind == "classical":
        return "Classical standard errors"
    if covariance.shape is None:
        return f"Without residuals, standard errors are 0, whether {covariance.kind} or classical"
    if covariance.clusters:
        by = listing(f"{name} ({counted(n, 'cluster')})" for name, n in covariance.clusters.items())
        return f"{covariance.kind} standard errors, clustered by {by}, on {_freedom(covariance.df)}"
    if covariance.lags is not None:
        order = f"in order of {fit._schema.time}" if fit._schema.time else "in the rows' order"
        return f"Newey–West standard errors with {counted(covariance.lags, 'lag')}, {order}"
    return f"{covariance.kind} standard errors, robust to unequal variances"


def _freedom(df: int) -> str:
    return f"{counted(df, 'degree')} of freedom"


def _notes(fit: Fit) -> list[str]:
    notes, freedom = list(restraint_notes(fit)), fit._statistics.df_resid
    if fit._solution.no_errors:
        notes.append(f"There are no standard errors: {fit._solution.no_errors}.")
    if freedom and fit._solution.rank:
        legend = ", ".join(f"{mark} {level}" for mark, level in STARS.items())
        notes.append(f"{_errors(fit)}; t tests, with p below {legend}.")
    if math.isnan(fit.f) and (cause := overall_f(fit)[1]):
        notes.append(f"There is no F test of the whole: {cause}.")
    if fit._effects and fit._effects.unconnected:
        notes.append(
            "The absorbed factors do not connect all levels, so the degrees of freedom are "
            "counted on the safe side, as by R's fixest."
        )
    categories = getattr(fit._schema, "categories", {}).values()
    baselines = [
        f"{c.name} = {levels[0]}" for c, levels in zip(categories, fit._design.levels, strict=True)
    ]
    if baselines:
        notes.append(f"Treatment coding, with first levels {listing(baselines, most=12)}.")
    if freedom and fit._perfect:
        notes.append(
            "The fit is perfect but for rounding, so there is no noise to measure errors by."
        )
    return notes
