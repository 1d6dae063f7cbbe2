"""A loaded model is the model that was saved."""

import dataclasses
import gzip
import json
import warnings
from collections.abc import Mapping
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import legendre as lg
from legendre._design.keys import Key
from legendre._formula.syntax import Span
from legendre.errors import DataError, ModelError
from tests.exact import digits, rational, solve
from tests.samples import e, g, h, i, k, z

DATA = {
    "y": 3 + i / 2 + e + z,
    "x": i + z,
    "z": z,
    "k": k,
    "single": (z * k).astype(np.float32),
    "g": g,
    "h": h,
    "ordered": pd.Categorical(g, ["c", "a", "b"]),
    "flag": i % 5 < 2,
    "day": [date(2020, 1, 1) + timedelta(int(7 * n % 61)) for n in i],
    "w": (i % 4) / 2,
    "n": 1 + i % 3,
    "gappy": np.where(i % 9 == 0, np.nan, z),
    "pi": k % 7,
    "firm": i // 6 - 3,
    "lone": np.where(i == 0, "only", h),
    "half": (i // 12) / 2,
    "odd `name`\n": k % 4,
}

MODELS = [
    ("y ~ x", {}),
    ("y ~ 1", {}),
    ("y ~ 0", {}),
    ("y ~ 0 + g + single", {}),
    ("log(y) ~ poly(x, 3) + scale(k) * g + center(gappy) + offset(z)", {}),
    ("y ~ bs(x, df=5) + ns(k, df=3) + rbf(z, count=3) + fourier(day, 7)", {}),
    ('y ~ ordered * h + flag + C(n, base=2):x + I(h == "u"):z', {"missing": "error"}),
    ("y ~ x + I(2 * x) + g + ordered", {"weights": "w", "frequency": "n"}),
    ("y ~ . - ordered - gappy - lone", {"weights": "w"}),
    ("y ~ I(pi * True) + `odd ``name``\n`", {}),
    ("y ~ I(1e200 * x) + I(1e-200 * z)", {}),
    ("y ~ x + lone", {"cov": "HC3"}),
    ("y ~ x + g", {"cluster": ["firm", "h"]}),
    ("y ~ x + z", {"cluster": "firm", "cov": "CR3", "weights": "w"}),
    ("y ~ x", {"lags": 2, "time": "day"}),
    ("y ~ x + g | firm", {"cluster": "firm", "frequency": "n"}),
    ("y ~ x + firm | half + lone + g:flag + firm", {"cov": "HC1"}),
    ("y ~ 1 | k", {}),
    *(("y ~ x + z + I(x + z)", {"solver": name}) for name in ("svd", "qr")),
    *(("y ~ x + z", {"solver": name}) for name in lg.solvers.NAMES),
]


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lg.LegendreWarning)
        return function(*arguments, **options)


@pytest.fixture
def reloaded(tmp_path):
    def reload(fit):
        fit.save(tmp_path / "model.json")
        return lg.load(tmp_path / "model.json")

    return reload


def contents(value):
    """Every field of everything inside a value, down to the bits of each number."""
    if isinstance(value, lg.solvers.Trace):
        ends = [0, -1]
        return contents([value.steps[ends], value.coef[ends], value.excess[ends], value.minimum])
    if isinstance(value, Key):
        return value.labels is None, [value.label(row) for row in range(len(value))]
    if isinstance(value, Span):
        return value
    if dataclasses.is_dataclass(value):
        return {f.name: contents(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: contents(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(contents, value))
    if isinstance(value, np.ndarray | np.generic):
        return (value.shape, contents(value.tolist())) if value.ndim else contents(value.item())
    return value.hex() if isinstance(value, float) else value


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_every_field_and_result_survives(reloaded, formula, options):
    fit = quietly(lg.fit, formula, DATA, **options)
    loaded = reloaded(fit)
    assert contents(loaded) == contents(fit)
    assert (str(loaded), loaded.to_dict()) == (str(fit), fit.to_dict())
    assert quietly(loaded.predict, DATA).tobytes() == quietly(fit.predict, DATA).tobytes()
    for name in fit.absorbed:
        assert quietly(loaded.effects, name) == quietly(fit.effects, name)
    for kind in () if fit.absorbed else ("prediction", "confidence"):
        new, old = (quietly(f.predict_interval, DATA, kind=kind) for f in (loaded, fit))
        assert contents(new.to_pydict()) == contents(old.to_pydict())
    assert contents(reloaded(loaded)) == contents(fit)


@pytest.mark.parametrize("rows", [2, 60])
def test_a_fit_of_arrays_survives(reloaded, rows):
    X = np.column_stack([z, k])[:rows].astype(np.float32)
    fit = quietly(
        lg.fit_arrays, X, e[:rows], intercept=False, weights=k[:rows], lags=1, time=z[:rows]
    )
    loaded = reloaded(fit)
    assert contents(loaded) == contents(fit)
    assert loaded.predict(X).tobytes() == fit.predict(X).tobytes()


def test_a_raw_quintic_in_years_keeps_13_digits(reloaded):
    data = {"t": 1970 + i, "y": e + z}
    exact = solve([rational(data["t"]) ** power for power in range(1, 6)], data["y"])
    loaded = reloaded(lg.fit("y ~ poly(t, 5, raw=True)", data))
    table = loaded.predict_interval(data, kind="confidence")
    assert digits(np.array(table["prediction"]), exact.fitted) >= 13
    assert digits((np.array(table["stderr"]) / loaded.sigma) ** 2, exact.leverage) >= 13


def test_a_file_is_small_and_holds_no_rows(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=["y", "a", "b"])
    frame["note"] = [f"secret {n}" for n in range(20_000)]
    frame["g"] = pd.Categorical(np.resize(g, 20_000), [*"abc", *frame["note"]])
    lg.fit("y ~ a + b + g", frame).save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert len(text) < 5_000
    assert "secret" not in text
    assert "note" not in text


def test_dates_and_levels_are_read_as_they_were_for_the_fit(tmp_path, reloaded):
    (tmp_path / "old.csv").write_text(
        "day,code,y\n13/01/2020,01,1\n14/01/2020,01,2\n15/01/2020,1x,13\n16/01/2020,1x,14\n"
    )
    (tmp_path / "new.csv").write_text("day,code\n01/02/2020,01\n")
    loaded = reloaded(lg.fit("y ~ day + C(code)", tmp_path / "old.csv"))
    assert loaded.predict(tmp_path / "new.csv").tolist() == [20]
    with pytest.raises(DataError, match="never saw"):
        loaded.predict({"day": ["01/02/2020"], "code": ["1"]})


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: json.dumps(json.loads(text), indent=4, ensure_ascii=False).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_harmless_changes_are_not_damage(tmp_path, rewrite):
    fit = lg.fit("y ~ é", {"y": e, "é": z})
    fit.save(path := tmp_path / "model.json")
    path.write_bytes(rewrite(path.read_text()))
    assert contents(lg.load(path)) == contents(fit)


def test_a_model_that_could_not_be_loaded_is_not_saved(tmp_path):
    fit = lg.fit("y ~ x", DATA)
    with pytest.raises(ModelError, match="cannot be saved"):
        lg.Fit(dataclasses.replace(fit._state, quartiles=(1.0,))).save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "fitted", [lg.fit_arrays, lambda X, y: lg.sklearn.LinearRegression().fit(X, y).result_]
)
def test_a_fit_of_a_frame_refuses_its_columns_in_another_order(fitted, tmp_path):
    X, y = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}), [1, 3, 11, 13]
    fitted(X, y).save(tmp_path / "model.json")
    for fit in fitted(X, y), lg.load(tmp_path / "model.json"):
        assert fit.predict(X).tolist() == fit.predict(X.to_numpy()).tolist() == y
        with pytest.raises(DataError, match="column 'b' where the fitted one had 'a'"):
            fit.predict(X[["b", "a"]])
