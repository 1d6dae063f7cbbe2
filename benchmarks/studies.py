"""Two-stage least squares beside R's fixest, and what inference from few clusters costs."""

from functools import partial

import numpy as np
import pandas as pd

import legendre as lg
from benchmarks.fixest import fixest_seconds
from benchmarks.harness import race, ratios, table

ROWS = 1_000_000
TWO_STAGE = "y ~ x1 + x2 | worker + other | d ~ z1 + z2"
SECOND_FACTORS = {"100,000 workers, 10 years": None, "100,000 workers, 4,347 firms at random": 4347}


def instrumented_panel(firms: int | None) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    worker, year = np.divmod(np.arange(ROWS), 10)
    other = year if firms is None else rng.integers(0, firms, ROWS)
    effects = sum(rng.normal(size=ROWS // 10)[codes] for codes in (worker, other))
    x1, x2, z1, z2, u, v = rng.normal(size=(6, ROWS))
    d = z1 + z2 / 2 + x1 + effects + u + v
    columns = {"x1": x1 + effects, "x2": x2, "z1": z1, "z2": z2, "worker": worker, "other": other}
    return pd.DataFrame({"y": d + x1 + x2 + effects + u, "d": d, **columns})


def two_stage(name: str, cluster: str | None) -> list[str]:
    frame = instrumented_panel(SECOND_FACTORS[name])
    work = partial(lg.fit, TWO_STAGE, frame, cluster=cluster)
    ours = race({"legendre": work})["legendre"]
    theirs = fixest_seconds(TWO_STAGE, frame, cluster, np.roll(work().stderr, 1))
    return [name, "CR1" if cluster else "classical", *ratios({"legendre": ours, "fixest": theirs})]


def few_clusters(name: str, formula: str) -> list[str]:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 10)), columns=[f"x{j}" for j in range(10)])
    frame = frame.assign(state=rng.integers(0, 50, ROWS), year=rng.integers(0, 20, ROWS))
    frame["y"] = frame.x1 + rng.normal(size=50)[frame.state] + rng.normal(size=ROWS)
    formula = f"y ~ {' + '.join(frame.columns[:10])} {formula}"
    fit = lg.fit(formula, frame, cluster="state")
    contenders = {
        "CR1": lambda: lg.fit(formula, frame, cluster="state").p,
        "CR2": lambda: lg.fit(formula, frame, cluster="state", cov="CR2").p,
        "bootstrap": lambda: fit.bootstrap(frame, "x0 = 0", draws=9999),
    }
    return [name, *ratios(race(contenders))]


def run() -> None:
    rows = (two_stage(name, cluster) for name in SECOND_FACTORS for cluster in (None, "worker"))
    table(["1M rows, 2SLS", "errors", "legendre", "R's fixest"], rows)
    models = {"10 columns": "", "10 columns, state and year effects": "| state + year"}
    header = ["1M rows, 50 clusters", "CR1 fit", "CR2 fit", "9,999 draws"]
    table(header, (few_clusters(*model) for model in models.items()))
