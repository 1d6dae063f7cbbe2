"""Save an accumulator in the current format: python -m tests.scale.saved.make

Run it once for each new format version. The files of released versions are never made again,
since their purpose is to show that old files still load.
"""

from pathlib import Path

import legendre as lg
from legendre._model.saving.migrations import ACCUMULATOR
from tests.samples import e, g, i, k, z

DATA = {"y": 3 + i / 2 + e, "x": i + z, "k": k, "g": g}
SAVED = (i < 40) & (g != "a")


def rows(chosen):
    return {name: values[chosen] for name, values in DATA.items()}


if __name__ == "__main__":
    total = lg.Accumulator("y ~ x * g", weights="k").update(rows(SAVED))
    total.save(Path(__file__).parent / f"version-{ACCUMULATOR.version}.json")
