"""A source as plain Python values, the way the layers above would see it."""

from legendre._data import open_source
from legendre._data.columns import labels, numbers


def read(data, wanted="any"):
    """Columns by name: floats for numbers and booleans, labels otherwise, None where missing."""
    source = open_source(data)
    if not isinstance(wanted, dict):
        wanted = dict.fromkeys(source.names, wanted)
    return collect(source.select(wanted))


def collect(selection):
    columns = {name: [] for name in selection.types}
    for partition in selection.partitions():
        batch = partition.load()
        for name, array in batch.columns.items():
            assert len(array) == batch.rows
            if selection.types[name].kind in ("text", "date"):
                codes, distinct = labels(array)
                columns[name] += [distinct[code] if code >= 0 else None for code in codes.tolist()]
            else:
                columns[name] += [x if x == x else None for x in numbers(array)[0].tolist()]
    return columns


def type_of(data, name, want="any"):
    return open_source(data).select({name: want}).types[name]


def sizes(selection):
    return [partition.load().rows for partition in selection.partitions()]
