"""`Accumulator`: a fit that takes its rows a batch at a time, and keeps none of them."""

from __future__ import annotations

import os
import threading
from functools import partial
from typing import Any, NoReturn, Self

from legendre._api.problems import bound, check_options
from legendre._api.solving import announced, require_compatible, solved
from legendre._data import open_source
from legendre._data.unify_schemas import EarlierColumn, type_checker
from legendre._design.block import Levels
from legendre._design.categories import column_uses
from legendre._design.schema import Schema
from legendre._design.screening import Missing
from legendre._engine.stream import Stream
from legendre._inference.request import Request
from legendre._messages import counted
from legendre._model.accumulated import Accumulated, Recipe
from legendre._model.fit import Fit
from legendre._model.reading import batches
from legendre._model.saving import document
from legendre._model.saving.accumulators import read_accumulated, write_accumulated
from legendre._problem.moments import Moments
from legendre._problem.penalty import Penalty, Restraint
from legendre._problem.problem import Problem, no_rows
from legendre.errors import OptionError, SolverError
from legendre.solvers import Solver, _resolve

_MERGING = threading.Lock()  # Not an attribute, since a lock does not pickle.


class Accumulator:
    """The sums that a fit needs, to which rows can be added at any time.

    Its size grows with the columns², whatever the rows. However they are cut into updates and
    merges, `fit` gives what `legendre.fit` gives for all of them at once, with classical errors.
    The arguments are as for that function.

    >>> total = Accumulator("y ~ x").update({"x": [0, 1], "y": [2, 2]})
    >>> total.update({"x": [2, 3], "y": [4, 8]}).fit().params
    {'Intercept': 1.0, 'x': 2.0}
    """

    def __init__(
        self,
        formula: str,
        *,
        weights: str | None = None,
        frequency: str | None = None,
        missing: Missing = "drop",
    ) -> None:
        self._state = Accumulated(Recipe.of(formula, weights, frequency, missing))

    @property
    def formula(self) -> str:
        """The formula in its standard spelling."""
        return self._state.recipe.formula

    @property
    def nobs(self) -> int:
        """The rows used so far, each counted as often as its frequency says."""
        return self._state.tally.nobs

    def update(self, data: Any, *, threads: int | None = None, progress: bool = True) -> Self:
        """Add the rows of anything that `legendre.fit` takes: all of them, or on an error none.

        Columns are matched by name and read as they were before. New levels are welcome.
        """
        state = self._state
        recipe, schema = state.recipe, state.schema
        if state.moments is None or schema is None:
            ready = bound(data=data, threads=threads, progress=progress, **vars(recipe))
            schema, selection, stream = ready.schema, ready.selection, ready.batches
        else:
            check_options(recipe.missing, threads)
            earlier = _earlier_columns(schema, state.moments.levels)
            selection = open_source(data).select({name: p.want for name, p in earlier.items()})
            conform = type_checker(earlier, selection.types)
            stream = batches(selection, threads, progress, schema.layout.dense).map(conform)
        moments = stream.map(schema.block).map(partial(Moments.of, schema)).fold(Moments.merge)
        return self._add(Accumulated.of(recipe, moments, selection.types))

    def merge(self, other: Accumulator) -> Self:
        """Add all the rows that `other` has had, which is left as it is."""
        if not isinstance(other, Accumulator):
            kind = type(other).__name__
            raise OptionError(f"merge takes an Accumulator, not {kind}; rows are added by update")
        if other is self:
            raise OptionError("merging an accumulator with itself would count each row twice")
        return self._add(other._state)

    def fit(
        self,
        *,
        solver: str | Solver = "default",
        penalty: Penalty | None = None,
        nonnegative: bool = False,
    ) -> Fit:
        """The fit of the rows so far, by a solver that needs only their sums. More may follow."""
        algorithm, state = _resolve(solver), self._state
        restraint = Restraint.of(penalty, nonnegative, None)
        require_compatible(restraint, algorithm, Request())
        if restraint and restraint.validation:
            raise OptionError("an accumulator keeps no folds, so its penalty needs a single alpha")
        if state.moments is None or state.schema is None:
            raise no_rows(state.dropped)
        problem = Problem(state.moments, Stream(partial(_gone, algorithm.name)), replayable=False)
        return announced(solved(state.schema, problem, algorithm, restraint=restraint))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the sums as JSON that `load` reads. The file appears whole or not at all."""
        document.write(path, "accumulator", write_accumulated(self._state), read_accumulated)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote, to the last bit. Nothing in the file is run as code."""
        loaded = cls.__new__(cls)
        loaded._state = document.read(path, "accumulator", read_accumulated)
        return loaded

    def __repr__(self) -> str:
        return f"<Accumulator of {self.formula!r}, with {counted(self.nobs, 'observation')}>"

    def _add(self, more: Accumulated) -> Self:
        with _MERGING:
            self._state = self._state.merge(more)
        return self


def _earlier_columns(schema: Schema, levels: Levels) -> dict[str, EarlierColumn]:
    uses = column_uses(schema.formula, schema.types)
    seen = dict(zip((c.column for c in schema.categories.values()), levels, strict=True))
    return {
        name: EarlierColumn(
            "category" if uses.get(name) == {"category"} else "any", column, seen.get(name, ())
        )
        for name, column in schema.types.items()
    }


def _gone(solver: str) -> NoReturn:
    raise SolverError(
        f"the solver {solver!r} works on the rows, which an accumulator does not keep; "
        "use the default one"
    )
