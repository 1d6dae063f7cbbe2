"""An accumulator's state, to JSON and back. docs/scale.md describes the format."""

from dataclasses import replace
from decimal import InvalidOperation
from itertools import pairwise
from typing import Any, get_args

from legendre._design.schema import Schema
from legendre._design.screening import Missing
from legendre._model.accumulated import Accumulated, Recipe
from legendre._model.saving.fields import Field, write_precise
from legendre._model.saving.fits import read_gram, read_tally, write_gram, write_tally
from legendre._model.saving.schemas import read_schema, write_schema
from legendre._problem.moments import Moments


def write_accumulated(state: Accumulated) -> dict[str, Any]:
    content = {**vars(state.recipe), "tally": write_tally(state.tally)}
    moments, schema = state.moments, state.schema
    if moments is None or schema is None:
        return content | {"schema": None, "moments": None}
    declared = tuple(column.levels or () for column in schema.types.values())  # They may yet come.
    return content | {
        "schema": write_schema(schema, declared),
        "moments": {
            "levels": moments.levels,
            "dense": write_gram(moments.dense),
            "tables": list(map(write_precise, moments.tables)),
        },
    }


def read_accumulated(root: Field) -> Accumulated:
    weights, frequency = (root[role].optional(Field.text) for role in ("weights", "frequency"))
    missing = root["missing"].choice(get_args(Missing))
    recipe = Recipe.of(root["formula"].text(), weights, frequency, missing)
    if root["moments"].value is None:
        root["tally"]["rows"].integer(0, 0)
        dropped = root["tally"]["dropped"].members()
        return Accumulated(recipe, None, {reason: n.integer() for reason, n in dropped.items()})
    schema = read_schema(root["schema"])
    if not isinstance(schema, Schema) or schema.keys or schema.time is not None:
        root["schema"].refuse("is not that of an accumulator")
    own = Recipe(schema.formula.text, schema.weights, schema.frequency, schema.missing)
    root["schema"].require(own == recipe, "does not agree with the formula and the options")
    return Accumulated(recipe, _read_moments(root, schema))


def _read_moments(root: Field, schema: Schema) -> Moments:
    field, layout = root["moments"], schema.layout
    levels = tuple(f.texts(distinct=True) for f in field["levels"].items(len(schema.categories)))
    field["levels"].require(all(levels), "must not be empty")
    schema.require_narrow(list(map(len, levels)))
    try:
        for category, labels in zip(schema.categories.values(), levels, strict=True):
            replace(category, base=None).ordered(labels)  # The baseline may be yet to come.
    except InvalidOperation:
        field["levels"].refuse("must be numbers where the column is")
    tables = tuple(
        table.precise(stop - start, start + len(grouping.values))
        for table, grouping, (start, stop) in zip(
            field["tables"].items(len(layout.groupings)),
            layout.groupings,
            pairwise(layout.starts(levels)),
            strict=True,
        )
    )
    dense = read_gram(field["dense"], layout.dense + 1)
    field["dense"].require((dense.matrix.high.diagonal() >= 0).all(), "has a negative square")
    return Moments(schema, read_tally(root["tally"]), levels, dense, tables)
