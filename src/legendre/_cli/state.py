"""`legendre fit --state`: today's rows, added to those of all earlier runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from legendre._data.file import expanded
from legendre._data.writing import require_folder, require_other_file
from legendre._messages import remark
from legendre.errors import ModelError

if TYPE_CHECKING:
    from legendre._api.accumulator import Accumulator


@contextmanager
def accumulated(
    path: str, formula: str, data: Any, *, threads: int | None, **options: Any
) -> Iterator[Accumulator]:
    """The state with `data` added. It is saved only if the block ends without an error."""
    from legendre._api.accumulator import Accumulator, state_of

    target = expanded(path)
    if path == "-" or (target.exists() and not target.is_file()):
        raise click.UsageError("--state is read and then replaced, so it must be a regular file")
    require_folder(path)
    require_other_file(path, data)
    total = Accumulator(formula, **options)
    with _alone(path):
        if target.exists():
            asked, total = total, Accumulator.load(path)
            if difference := state_of(total).spec.difference(state_of(asked).spec):
                raise ModelError(f"{path} has {difference}; give the same, or another --state")
        else:
            remark(f"{path} does not exist yet, so it starts with these rows")
        yield total.update(data, threads=threads)
        total.save(path)


@contextmanager
def _alone(path: str) -> Iterator[None]:
    """Of two runs at once, the later to finish would overwrite the rows of the other."""
    from filelock import FileLock

    target = expanded(path).resolve()
    with FileLock(target.with_name(f".{target.name}.lock")):
        yield
