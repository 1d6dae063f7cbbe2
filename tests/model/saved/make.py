"""Save a few models in the current format: python -m tests.model.saved.make

Run it once for each new format version. The files of released versions are never made again,
since their purpose is to show that old files still load.
"""

from pathlib import Path

import numpy as np

import legendre as lg
from legendre._model.saving.migrations import MODEL
from tests.samples import e, g, i, k, z

DATA = {"y": 3 + i / 2 + e, "x": i + z, "z": z, "k": k, "g": g, "firm": i // 6}
X = np.column_stack([DATA["x"], k])

FITS = {
    "weighted": lambda: lg.fit("y ~ x + g", DATA, weights="k"),
    "curves": lambda: lg.fit("y ~ poly(x, 2) + ns(k, df=2) + scale(z)", DATA, cov="HC3"),
    "absorbed": lambda: lg.fit("y ~ x | firm + g", DATA, cluster="firm"),
    "arrays": lambda: lg.fit_arrays(X, DATA["y"], lags=2),
    "penalised": lambda: lg.fit("y ~ x + z + g", DATA, penalty=lg.ElasticNet([1, 0.1], 0.7)),
}
FROM_VERSION_2 = {"slopes": lambda: lg.fit("y ~ x | firm[z] + g", DATA, weights="k")}

if __name__ == "__main__":
    folder = Path(__file__).parent / f"version-{MODEL.version}"
    folder.mkdir(exist_ok=True)
    for name, fit in (FITS | FROM_VERSION_2).items():
        fit().save(folder / f"{name}.json")
