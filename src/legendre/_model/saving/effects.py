"""Absorbed factors and their effects, to JSON and back. There may be millions of levels."""

import re
from typing import Any

import numpy as np

from legendre._data.source import ColumnType
from legendre._design.absorbed_factor import AbsorbedFactor
from legendre._design.formula_encoder import FormulaEncoder
from legendre._design.keys import Index, Key
from legendre._model.saving.fields import Field, write_floats, write_precise
from legendre._problem.absorb.effects import Effects, EffectsVariance
from legendre._problem.absorb.elimination import Elimination
from legendre._problem.absorb.leverage import EffectsWhitener
from legendre._problem.absorb.sparse_factor import SparseFactor, SparseVectors

_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")


def write_effects(effects: Effects) -> dict[str, Any]:
    return {
        "factors": list(map(_write_factor, effects.factors)),
        "values": list(map(write_precise, effects.values)),
        "parameters": int(effects.parameters),
        "exact": bool(effects.exact),
        "between_norm": write_precise(effects.between_norm),
        "probe": write_floats(effects.probe),
        "probes": list(map(write_floats, effects.probes)),
        "unconnected": bool(effects.unconnected),
        "variance": effects.variance and _write_variance(effects.variance),
    }


def read_effects(field: Field, encoder: FormulaEncoder, columns: int) -> Effects:
    formula = encoder.formula
    parts = zip(
        field["factors"].items(len(formula.absorbed)), formula.absorbed, formula.slopes, strict=True
    )
    factors = tuple(_read_factor(*part, encoder) for part in parts)
    sizes = [len(factor) for factor in factors for _ in range(1 + len(factor.slopes))]
    probes = field["probes"].items(len(sizes) if field["probes"].value else 0)
    return Effects(
        factors=factors,
        values=tuple(map(Field.precise, field["values"].items(len(sizes)), sizes)),
        parameters=field["parameters"].integer(1, sum(sizes)),
        exact=field["exact"].flag(),
        between_norm=field["between_norm"].precise(least=0),
        probe=field["probe"].floats(columns),
        probes=tuple(map(Field.floats, probes, sizes)),
        unconnected=field["unconnected"].flag(),
        variance=field["variance"].optional(
            lambda part: _read_variance(part, factors, sizes, columns)
        ),
    )


def _write_factor(factor: AbsorbedFactor) -> dict[str, Any]:
    means = list(map(write_precise, factor.slopes.values()))
    return {"levels": list(map(write_key, factor.levels)), "counts": factor.counts, "means": means}


def _read_factor(
    field: Field, names: tuple[str, ...], slopes: tuple[str, ...], encoder: FormulaEncoder
) -> AbsorbedFactor:
    counts = field["counts"].integers()
    field["counts"].require(counts.any(), "must not all be 0")
    pairs = zip(field["levels"].items(len(names)), names, strict=True)
    levels = tuple(read_key(key, encoder.types[name]) for key, name in pairs)
    field["levels"].require({len(key) for key in levels} == {len(counts)}, "have the wrong shape")
    field["levels"].require(len(Index(levels)) == len(counts), "must not repeat themselves")
    means = (each.precise(len(counts)) for each in field["means"].items(len(slopes)))
    return AbsorbedFactor(names, levels, counts, dict(zip(slopes, means, strict=True)))


def _write_variance(variance: EffectsVariance) -> dict[str, Any]:
    whitener, factor = variance.whitener, variance.whitener.factor
    return {
        "largest": whitener.elimination.largest,
        "exponent": whitener.exponent,
        "ratios": write_precise(whitener.elimination.ratios),
        "level_pivots": write_precise(whitener.elimination.inverse_pivots),
        "coupling_sizes": np.diff(whitener.couplings[0].starts),
        "coupling_rows": whitener.couplings[0].rows,
        "couplings": [write_precise(coupling.values) for coupling in whitener.couplings],
        "rows": factor.rows,
        "columns": factor.columns,
        "multipliers": write_precise(factor.multipliers),
        "pivots": write_precise(factor.inverse_pivots),
        "column_effects": list(map(write_precise, variance.column_effects)),
    }


def _read_variance(
    field: Field, factors: tuple[AbsorbedFactor, ...], sizes: list[int], columns: int
) -> EffectsVariance:
    largest = field["largest"].integer(0, len(factors) - 1)
    levels, width = len(factors[largest]), 1 + len(factors[largest].slopes)
    ratios = field["ratios"].precise(width * (width - 1) // 2, levels)
    elimination = Elimination(
        factors, largest, ratios, field["level_pivots"].precise(width, levels, least=0)
    )
    size = len(elimination.others)
    starts = np.append(0, np.cumsum(field["coupling_sizes"].integers(levels, below=size + 1)))
    coupled = field["coupling_rows"].integers(starts[-1], below=size)
    couplings = (
        SparseVectors(starts, coupled, c.precise(starts[-1]))
        for c in field["couplings"].items(width)
    )
    rows = field["rows"].integers(below=size)
    factor = SparseFactor(
        rows=rows,
        columns=field["columns"].integers(len(rows), below=size),
        multipliers=field["multipliers"].precise(len(rows)),
        inverse_pivots=field["pivots"].precise(size, least=0),
    )
    whitener = EffectsWhitener(
        elimination, tuple(couplings), factor, field["exponent"].integer(-1000, 1000)
    )
    effects = zip(field["column_effects"].items(len(sizes)), sizes, strict=True)
    return EffectsVariance(whitener, tuple(part.precise(columns, count) for part, count in effects))


def write_key(key: Key) -> Any:
    """A key's values themselves, which leaves out any label that no longer occurs."""
    return key.values if key.labels is None else [key.labels[k] for k in key.values.tolist()]


def read_key(field: Field, column: ColumnType) -> Key:
    if not (isinstance(field.value, list) and field.value and isinstance(field.value[0], str)):
        return Key(field.integers(least=-(2**63)))
    places: dict[str, int] = {}
    codes = [places.setdefault(label, len(places)) for label in field.texts()]
    field.require(
        column.kind != "number" or all(map(_NUMERAL.fullmatch, places)), "must be numbers"
    )
    return Key(np.array(codes, dtype=np.int64), tuple(places))
