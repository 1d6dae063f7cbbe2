"""A fit's absorbed effects, as tables."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from legendre._design.formula_encoder import FormulaEncoder
from legendre._design.keys import Key
from legendre._estimators.fit_state import FitState
from legendre._messages import did_you_mean, listing, warn
from legendre._model.output import distinct_headings
from legendre._problem.absorb.effects import Effects
from legendre.errors import ModelError


def _effects(fit: FitState) -> Effects:
    if fit.effects is None:
        raise ModelError("this fit absorbed nothing; write factors after a '|', as in 'y ~ x | g'")
    if fit.effects.unconnected:
        warn(
            "the factors do not connect all levels, so effects can be compared only within a "
            "connected set; the coefficients and the fitted values are not in doubt"
        )
    return fit.effects


def all_effects(fit: FitState) -> Iterator[Any]:
    """An Arrow batch for each factor, of `factor`, `level`, `effect` and `nobs`."""
    import pyarrow as pa

    from legendre._data.buffers import strings, wrap

    effects = _effects(fit)
    for factor, values in zip(effects.factors, effects.values, strict=True):
        used = np.flatnonzero(factor.counts)
        levels = [":".join(key.label(level) for key in factor.levels) for level in used.tolist()]
        labels = strings([factor.name] * len(used)), strings(levels)
        results = wrap(values.high[used]), wrap(factor.counts[used])
        yield pa.record_batch([*labels, *results], names=["factor", "level", "effect", "nobs"])


def effects_table(fit: FitState, name: str | None) -> Any:
    import pyarrow as pa

    from legendre._data.buffers import strings, wrap

    effects, known = _effects(fit), list(fit.absorbed)
    if name not in known and (name is not None or len(known) > 1):
        hint = did_you_mean(str(name), known) if name else ""
        raise ModelError(f"name one of the absorbed factors, {listing(map(repr, known))}{hint}")
    place = 0 if name is None else known.index(name)
    factor, values = effects.factors[place], effects.values[place]
    used = factor.counts > 0

    def column(name: str, key: Key) -> Any:
        if key.labels is None:
            return wrap(key.values[used])
        labels = strings(key.labels).take(wrap(key.values[used]))
        numeric = cast(FormulaEncoder, fit.encoder).types[name].kind == "number"
        whole = not any(set(label) & set(".e") for label in key.labels)  # too long for a float
        return labels.cast(pa.float64()) if numeric and not whole else labels

    levels = map(column, factor.columns, factor.levels)
    results = wrap(values.high[used]), wrap(factor.counts[used])
    return pa.table(
        [*levels, *results], names=distinct_headings(factor.columns, ("effect", "nobs"))
    )
