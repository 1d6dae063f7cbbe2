"""Store what a release writes, for `test_releases`: python -m tests.compatibility.store COMMIT

Run it with that release's source on the path, once for each release that changes a format. An
archive is never made again, since its purpose is to show that old files still open.
"""

import json
import pickle
import re
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import legendre as lg
from tests.compatibility.cases import CASES

FOLDER = Path(__file__).parent / "releases"

# These are large, or differ from other cases in nothing that is stored.
_LEFT_OUT = re.compile(
    "mixed precision|saturated|ridge by|dual |matrix-free (lsmr|coord|ridge|lasso|net)"
    "|sklearn.* (tall|wide|cv|weighted)"
)


def fits_in(made):
    """The fits that a case made, whichever front end made them."""
    if isinstance(made, lg.Accumulator):
        return [made.fit()] if made.nobs else []
    result = getattr(made, "result_", made)
    return list(result.values()) if isinstance(result, dict) else [result]


def described(fit, data):
    """What a fit reports, as JSON's types. It must report the same when it is opened again."""
    trace = fit.trace and [fit.trace.steps[-1].item(), fit.trace.coef[-1].tolist()]
    predictions = [
        repr(value)
        for value in fit.predict(data[0][:60] if fit.formula is None else data[0]).tolist()
    ]
    return {"dict": fit.to_dict(), "summary": str(fit), "trace": trace, "predictions": predictions}


def store(archive, name, case):
    made = case.make()
    archive.writestr(f"{name}.pickle", pickle.dumps(made))
    archive.writestr(
        f"{name}.expected", json.dumps([described(f, case.data) for f in fits_in(made)])
    )
    if hasattr(made, "save"):
        with tempfile.TemporaryDirectory() as folder:
            made.save(path := Path(folder) / "saved.json")
            archive.writestr(f"{name}.json", path.read_bytes())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    with zipfile.ZipFile(FOLDER / f"{sys.argv[1]}.zip", "x", zipfile.ZIP_LZMA) as archive:
        for name, case in CASES.items():
            if not _LEFT_OUT.search(name):
                try:
                    store(archive, name, case)
                except lg.LegendreError as error:
                    print(f"left out {name}: {error}")
        values = lg.Lasso(0.5), lg.solvers.SGD(start={"x": 1}), lg.File("a.csv", sep=";")
        archive.writestr("options.values", pickle.dumps(values))
