"""The F test of a model against a smaller one.

Fits hold no rows, so whether they used the same ones is read from their sums of products.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from legendre._design.schema import Schema
from legendre._kernels.double_double import Floats
from legendre._messages import warn
from legendre._model.testing import FTest, analysis_of, f_test, require_noise
from legendre.errors import ModelError

if TYPE_CHECKING:
    from legendre._model.fit import Fit

_REMEDY = "fit both to the same rows, leaving out of each those that the other lacks a value in"


def test_nested(one: Fit, other: Fit) -> FTest:
    larger, smaller = sorted((one, other), key=lambda fit: fit.df_resid)
    _require_same_rows(larger, smaller)
    same_effects = set(larger.absorbed) == set(smaller.absorbed)
    shared = _shared_columns(larger, smaller) if same_effects else None
    require_noise(larger)
    added = smaller.df_resid - larger.df_resid
    ours, theirs = larger._solution.residual_norm, smaller._solution.residual_norm
    # As a share of the larger's sum of squares, which itself may be out of float64's range.
    gain = float((theirs / ours) ** 2 - 1) if float(ours) else float(theirs) * math.inf
    if not added or gain < -1e-12:
        cause = "the larger fits worse" if added else "they have equally many parameters"
        raise ModelError(f"neither model lies within the other: {cause}")

    hypothesis = (
        f"{smaller.formula or 'the smaller model'} against {larger.formula or 'the larger'}"
    )
    if larger._covariance.shape is not None:
        if shared is None:
            raise ModelError(
                f"a test with {larger.cov_type} errors needs the smaller model's columns among the "
                "larger's, and the same absorbed factors; name its coefficients instead"
            )
        rest = [j for j in range(len(larger.names)) if j not in shared]
        return f_test(larger, hypothesis, analysis_of(larger).adding(rest, shared))

    by_name = set(smaller.names) <= {"Intercept", *larger.names}
    if shared is None and not (by_name and set(smaller.absorbed) < set(larger.absorbed)):
        warn(
            "the smaller model has columns that the larger lacks, so the test holds only if "
            "those are combinations of the larger's, as x is of poly(x, 2)"
        )
    unconnected = (fit._effects and fit._effects.unconnected for fit in (larger, smaller))
    if not same_effects and any(unconnected):
        warn(
            "some absorbed effects follow from others, so the test's degrees of freedom are "
            "miscounted; leave out a factor that another contains, or write them as C() terms"
        )
    f = max(gain, 0.0) * larger.df_resid / added
    return FTest(hypothesis, f, (added, larger.df_resid))


def _require_same_rows(larger: Fit, smaller: Fit) -> None:
    if larger.nobs != smaller.nobs:
        raise ModelError(f"the fits used {larger.nobs:,} and {smaller.nobs:,} rows; {_REMEDY}")
    if _offsets(larger) != _offsets(smaller):
        raise ModelError(
            "the fits have different offsets; to test one, fit it as a term and test 'x = 1'"
        )
    ours, theirs = map(_response, (larger, smaller))
    # Sums of products leave the spread's square in doubt by about that of a rounding of the mean.
    rounding = 1e-14 * max(abs(ours.level), abs(theirs.level))
    spread = max(ours.spread, theirs.spread, rounding)
    allowed = spread and 1e-9 * spread + rounding * (rounding / spread)
    absorbed = bool(larger.absorbed or smaller.absorbed)
    if (
        abs(ours.weight - theirs.weight) > 1e-12 * ours.weight
        or abs(ours.spread - theirs.spread) > allowed
        or (not absorbed and abs(ours.level - theirs.level) > allowed + rounding)
    ):
        raise ModelError(f"the fits used different rows, weights or responses; {_REMEDY}")


def _offsets(fit: Fit) -> set[str]:
    offsets = fit._schema.formula.offsets if isinstance(fit._schema, Schema) else ()
    return {offset.text for offset in offsets}


class _Response(NamedTuple):
    weight: float
    """The root of the rows' total weight."""
    level: float
    """That times the mean; 0 if effects were absorbed."""
    spread: float
    """The length about the mean."""


def _response(fit: Fit) -> _Response:
    gram, effects = fit._gram, fit._effects
    root = gram.matrix[-2, -2].sqrt()
    return _Response(
        float(root.ldexp(gram.exponents[-2])),
        float((gram.matrix[-1, -2] / root).ldexp(gram.exponents[-1])),
        math.hypot(float(gram.spreads()[-1]), float(effects.between_norm) if effects else 0),
    )


def _shared_columns(larger: Fit, smaller: Fit) -> list[int] | None:
    """Where each of the smaller's columns is in the larger, if all are there."""
    ours, theirs = _signatures(larger), _signatures(smaller)
    shared = []
    for name, signature in zip(smaller.names, theirs, strict=False):
        same = np.flatnonzero((np.abs(ours - signature) < 1e-9).all(axis=1))
        named = [larger.names.index(name)] if larger.formula and name in larger.names else []
        if named and named[0] not in same:
            raise ModelError(f"the fits used different rows, since {name} differs; {_REMEDY}")
        if not len(same):
            return None
        shared.append(named[0] if named else int(same[0]))
    return list(dict.fromkeys(shared))


def _signatures(fit: Fit) -> Floats:
    """For each column and the constant: its length, and its angles with those and the response."""
    matrix, exponents = fit._gram.matrix.high, fit._gram.exponents
    lengths = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    cosines = matrix[:, -2:] / lengths[:, None] / lengths[-2:]
    return np.column_stack([np.log2(lengths) + exponents, cosines])[:-1]
