"""A `Fit` and its numbers, to JSON and back."""

from dataclasses import replace
from typing import Any

import numpy as np

from legendre._design.block import Tally
from legendre._design.schema import Schema
from legendre._inference.covariance import Covariance
from legendre._inference.request import KINDS
from legendre._inference.statistics import Statistics
from legendre._model.fit import Fit
from legendre._model.saving.effects import read_effects, write_effects
from legendre._model.saving.fields import Field, write_floats, write_mask, write_precise
from legendre._model.saving.restraints import read_path, read_restraint, write_path
from legendre._model.saving.schemas import read_design, read_schema, write_design, write_schema
from legendre._problem.moments import Gram
from legendre._problem.rank import NullSpace
from legendre.solvers import Trace
from legendre.solvers._solution import Solution

_MOST_EXPONENT = 10_000


def write_fit(fit: Fit) -> dict[str, Any]:
    return {
        "schema": write_schema(fit._schema, fit._design.levels),
        "design": write_design(fit._design),
        "solution": _write_solution(fit._solution),
        "tally": write_tally(fit._tally),
        "covariance": _write_covariance(fit._covariance),
        "gram": fit._products and write_gram(fit._products),
        "effects": fit._effects and write_effects(fit._effects),
        "warnings": fit._warnings,
        "quartiles": write_floats(fit._quartiles),
    }


def read_fit(root: Field) -> Fit:
    schema = read_schema(root["schema"])
    design = read_design(root["design"], schema)
    solution = _read_solution(root["solution"], len(design))
    tally = read_tally(root["tally"])
    root["tally"].require(tally.nobs >= solution.rank, "has too few rows for the coefficients")
    effects = None
    if isinstance(schema, Schema) and schema.formula.absorbed:
        effects = read_effects(root["effects"], schema, len(design))
    else:
        root["effects"].require(root["effects"].value is None, "are not in the formula")
    covariance = _read_covariance(root["covariance"], Statistics(solution, tally, effects))
    gram = root["gram"].optional(lambda field: read_gram(field, len(design) + 2))
    root["gram"].require(gram or solution.no_errors, "is missing")
    warnings = root["warnings"].texts()
    quartiles = tuple(root["quartiles"].floats(None, finite=False).tolist())
    root["quartiles"].require(len(quartiles) in (0, 5), "must be five numbers, or none")
    return Fit(schema, design, solution, tally, covariance, gram, warnings, quartiles, effects)


def write_gram(gram: Gram) -> dict[str, Any]:
    return {"matrix": write_precise(gram.matrix), "exponents": gram.exponents.tolist()}


def read_gram(field: Field, size: int) -> Gram:
    exponents = field["exponents"].integers(size, least=-_MOST_EXPONENT, below=_MOST_EXPONENT)
    return Gram(field["matrix"].precise(size, size), exponents)


def write_tally(tally: Tally) -> dict[str, Any]:
    return {
        "rows": int(tally.rows),
        "nobs": int(tally.nobs),
        "log_weights": write_floats(tally.log_weights),
        "dropped": {reason: int(count) for reason, count in tally.dropped.items()},
    }


def read_tally(field: Field) -> Tally:
    rows = field["rows"].integer(1)
    return Tally(
        rows=rows,
        nobs=field["nobs"].integer(rows),
        log_weights=field["log_weights"].number(finite=False),
        dropped={reason: count.integer() for reason, count in field["dropped"].members().items()},
    )


def _write_solution(solution: Solution) -> dict[str, Any]:
    null_space = solution.null_space
    return {
        "solver": solution.solver,
        "coef": write_precise(solution.coef),
        "aliased": write_mask(solution.aliased),
        "unidentified": write_mask(solution.unidentified),
        "whitener": write_precise(solution.whitener),
        "null_space": write_precise(null_space.vectors),
        "slack": write_floats(null_space.slack),
        "norms": write_floats(solution.norms),
        "residual_norm": write_precise(solution.residual_norm),
        "total_norm": write_precise(solution.total_norm),
        "centred": bool(solution.centred),
        "digits": write_floats(solution.digits),
        "warnings": solution.warnings,
        "converged": bool(solution.converged),
        "trace": None if solution.trace is None else _write_trace(solution.trace),
        "restraint": solution.restraint and solution.restraint.plain(),
        "path": None if solution.path is None else write_path(solution.path),
        "route": solution.route,
        "no_errors": solution.no_errors,
    }


def _read_solution(field: Field, columns: int) -> Solution:
    whitener, norms = field["whitener"].precise(None, columns), field["norms"].floats(columns)
    vectors = field["null_space"].precise(None, columns)
    field.require(max(len(whitener), len(vectors)) <= columns, "has more directions than columns")
    with np.errstate(over="ignore"):
        field["norms"].require(np.isfinite(whitener.high * norms).all(), "are out of scale")
    aliased, unidentified = (field[name].mask(columns) for name in ("aliased", "unidentified"))
    agreeing = (~unidentified).sum() <= len(whitener) <= (~aliased).sum()
    field.require(agreeing and (unidentified >= aliased).all(), "does not agree on its rank")
    restraint = field["restraint"].optional(read_restraint)
    return Solution(
        solver=field["solver"].text(),
        coef=field["coef"].precise(columns),
        aliased=aliased,
        unidentified=unidentified,
        whitener=whitener,
        null_space=NullSpace(vectors, field["slack"].floats(len(vectors), least=0)),
        norms=norms,
        residual_norm=field["residual_norm"].precise(least=0),
        total_norm=field["total_norm"].precise(least=0),
        centred=field["centred"].flag(),
        digits=field["digits"].number(least=0),
        warnings=field["warnings"].texts(),
        converged=field["converged"].flag(),
        trace=field["trace"].optional(lambda trace: _read_trace(trace, columns)),
        restraint=restraint,
        path=field["path"].optional(lambda path: read_path(path, restraint, columns)),
        route=field["route"].text(),
        no_errors=field["no_errors"].text(),
    )


def _write_trace(trace: Trace) -> dict[str, Any]:
    """Its ends only, which are all that a summary needs. The rest would dwarf the model."""
    ends = sorted({0, len(trace) - 1})
    return {
        "steps": trace.steps[ends].tolist(),
        "coef": write_floats(trace.coef[ends]),
        "excess": write_floats(trace.excess[ends]),
        "minimum": write_floats(trace.minimum),
    }


def _read_trace(field: Field, columns: int) -> Trace:
    steps = field["steps"].integers()
    field["steps"].require(len(steps), "must not be empty")
    return Trace(
        steps=steps,
        coef=field["coef"].floats(len(steps), columns, finite=False),
        excess=field["excess"].floats(len(steps), finite=False),
        minimum=field["minimum"].number(finite=False),
    )


def _write_covariance(covariance: Covariance) -> dict[str, Any]:
    shape, undefined = covariance.shape, covariance.undefined
    return {
        "kind": covariance.kind,
        "df": int(covariance.df),
        "shape": None if shape is None else write_precise(shape),
        "undefined": None if undefined is None else write_floats(undefined),
        "clusters": {name: int(count) for name, count in covariance.clusters.items()},
        "lags": covariance.lags,
    }


def _read_covariance(field: Field, statistics: Statistics) -> Covariance:
    rank = statistics.solution.rank
    return replace(
        Covariance.classical(statistics),
        kind=field["kind"].choice(KINDS),
        df=field["df"].integer(0, statistics.tally.nobs),
        shape=field["shape"].optional(lambda shape: shape.precise(None, rank)),
        undefined=field["undefined"].optional(lambda rows: rows.floats(None, rank)),
        clusters={name: count.integer(1) for name, count in field["clusters"].members().items()},
        lags=field["lags"].optional(Field.integer),
    )
