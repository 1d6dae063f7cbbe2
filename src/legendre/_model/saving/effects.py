"""Absorbed factors and their effects, to JSON and back. There may be millions of levels."""

import re
from typing import Any

import numpy as np

from legendre._data.source import ColumnType
from legendre._design.absorbed_factor import AbsorbedFactor
from legendre._design.formula_encoder import FormulaEncoder
from legendre._design.keys import Index, Key
from legendre._model.saving.fields import Field, write_floats, write_precise
from legendre._problem.absorb.effects import Effects

_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")


def write_effects(effects: Effects) -> dict[str, Any]:
    return {
        "factors": [
            {"levels": list(map(write_key, factor.levels)), "counts": factor.counts}
            for factor in effects.factors
        ],
        "values": list(map(write_precise, effects.values)),
        "between_norm": write_precise(effects.between_norm),
        "probe": write_floats(effects.probe),
        "probes": list(map(write_floats, effects.probes)),
        "unconnected": bool(effects.unconnected),
    }


def read_effects(field: Field, encoder: FormulaEncoder, columns: int) -> Effects:
    absorbed = encoder.formula.absorbed
    pairs = zip(field["factors"].items(len(absorbed)), absorbed, strict=True)
    factors = tuple(_read_factor(factor, names, encoder) for factor, names in pairs)
    sizes = list(map(len, factors))
    probes = field["probes"].items(len(sizes) if field["probes"].value else 0)
    return Effects(
        factors=factors,
        values=tuple(map(Field.precise, field["values"].items(len(sizes)), sizes)),
        between_norm=field["between_norm"].precise(least=0),
        probe=field["probe"].floats(columns),
        probes=tuple(map(Field.floats, probes, sizes)),
        unconnected=field["unconnected"].flag(),
    )


def _read_factor(field: Field, names: tuple[str, ...], encoder: FormulaEncoder) -> AbsorbedFactor:
    counts = field["counts"].integers()
    field["counts"].require(counts.any(), "must not all be 0")
    pairs = zip(field["levels"].items(len(names)), names, strict=True)
    levels = tuple(read_key(key, encoder.types[name]) for key, name in pairs)
    field["levels"].require({len(key) for key in levels} == {len(counts)}, "have the wrong shape")
    field["levels"].require(len(Index(levels)) == len(counts), "must not repeat themselves")
    return AbsorbedFactor(names, levels, counts)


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
