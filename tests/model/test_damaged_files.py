"""Whatever a file holds, the loader gives the saved model, a usable model or a `LegendreError`."""

import copy
import gzip
import json
import random
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import legendre as lg
from legendre._model.saving import document
from legendre.errors import MissingFileError, ModelError, OptionError
from tests.model.test_saving import DATA, contents, quietly

FITS = {
    "formula": lambda: lg.fit(
        "y ~ poly(x, 2) + ns(k, df=2) + ordered * C(n) + day + scale(z)", DATA, weights="w"
    ),
    "effects": lambda: lg.fit("y ~ x + firm | half + lone:g + firm", DATA, cluster="h"),
    "slopes": lambda: lg.fit("y ~ x | firm[z] + g", DATA),
    "robust": lambda: lg.fit("y ~ x + lone", DATA, cov="HC3"),
    "arrays": lambda: lg.fit_arrays(np.column_stack([DATA["x"], DATA["z"]]), DATA["y"]),
}
ROUNDS = 150
STRANGE = [
    *(None, True, False, 0, 1, -1, 2, 7, 10**6, 2**63, 10**400),
    *(0.0, -1.0, 0.5, 1e308, -1e308, 5e-324, "NaN", "Infinity"),
    *("", "x", "g", "y ~ g", "y ~ x:", "text", "date", "number", "%", "\ud800", "1e999999999"),
    *([], [[]], [0], [1.0], [[1.0]], ["a"], [["a"]], {}, {"high": 1.0, "low": None}),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def members(path):
    quietly(FITS["formula"]).save(path)
    return json.loads(path.read_text())


def refused(path, content, message):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ModelError, match=message):
        lg.load(path)


def test_what_is_not_a_model_is_called_so(path):
    results = json.dumps(lg.fit("y ~ x", DATA).to_dict())
    for content in "", "x,y\n1,2\n", "[]", results, b"\x80\x04\x95pickle":
        refused(path, content, "is not a saved model")
    with pytest.raises(MissingFileError, match=r"did you mean 'model\.json'"):
        lg.load(path.with_name("modle.json"))
    with pytest.raises(OptionError, match="from a path"):
        lg.load({})


def test_a_newer_version_asks_for_an_upgrade(path):
    refused(path, '{"format": "legendre model", "version": 99}', "version 99, which is newer")


def test_a_changed_digit_and_a_lost_end_are_noticed(path, members):
    text = path.read_text()
    refused(path, text[:-40], "cut short")
    members["solution"]["coef"]["high"][1] *= 1 + 2**-52
    refused(path, json.dumps(members), "does not match its checksum")


def test_the_limits(path, monkeypatch):
    refused(path, "[" * 10**6, "nested far too deeply")
    with path.open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(ModelError, match="limit of 1 GB"):
        lg.load(path)
    monkeypatch.setattr(document, "MOST_BYTES", 500)
    refused(path, gzip.compress(b" " * 501), "limit of 1 GB")
    with pytest.raises(ModelError, match="limit of 1 GB"):
        lg.fit("y ~ x", DATA).save(path)


def test_a_formula_in_a_file_cannot_run_code(path, members):
    target = path.with_name("made")
    members["schema"]["formula"] = f'y ~ I(__import__("os").mkdir("{target}"))'
    refused(path, document.sealed(members), "is damaged")
    assert not target.exists()


def test_a_wrong_shape_is_named(path, members):
    members["solution"]["whitener"]["low"][2].pop()
    refused(path, document.sealed(members), r"solution\.whitener\.low has the wrong shape")


@pytest.mark.parametrize("name", FITS)
def test_random_damage_never_changes_a_number(path, name):
    fit, rng = quietly(FITS[name]), random.Random(1)
    fit.save(path)
    original = path.read_bytes()
    for _ in range(200):
        at = rng.randrange(len(original))
        inserted = bytes(rng.choices(b'0123456789e-.,:"[]{} \n\0\xff', k=rng.randrange(3)))
        path.write_bytes(original[:at] + inserted + original[at + rng.choice([0, 1, 1, 50]) :])
        try:
            loaded = lg.load(path)
        except ModelError:
            continue
        assert contents(loaded) == contents(fit)


def tamper(members, rng):
    """Change one value, chosen by a random walk down from the top."""
    parent, key = members, rng.choice([name for name in members if name != "sha256"])
    while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.9:
        parent = parent[key]
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    action, value = rng.random(), parent[key]
    if action < 0.1:
        del parent[key]
    elif action < 0.3 and isinstance(value, list) and value:
        parent[key] = rng.choice([value[::-1], value[1:], [*value, value[0]]])
    else:
        alike = [other for other in STRANGE if type(other) is type(value)]
        parent[key] = copy.deepcopy(rng.choice(alike if action < 0.8 else STRANGE))


def use(fit):
    data = DATA if fit.formula else np.ones((3, 2))
    json.dumps([str(fit), str(lg.compare([fit])), fit.cov.shape, fit.to_dict()], allow_nan=False)
    calls = [fit.vif, fit.standardized, *(partial(fit.anova, kind) for kind in (1, 2, 3))]
    calls += [partial(fit.predict, data), partial(fit.predict_interval, data)]
    calls += [partial(fit.effects, name) for name in fit.absorbed]
    for call in calls:
        with suppress(lg.LegendreError):
            call()


@pytest.mark.parametrize("name", FITS)
def test_a_forged_checksum_cannot_cause_a_crash(path, name):
    quietly(FITS[name]).save(path)
    text, rng, outcomes = path.read_text(), random.Random(2), set()
    for _ in range(ROUNDS):
        members = json.loads(text)
        tamper(members, rng)
        path.write_text(document.sealed(members))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Absurd numbers may overflow.
            try:
                use(lg.load(path))
                outcomes.add("used")
            except lg.LegendreError:
                outcomes.add("refused")
    assert outcomes == {"used", "refused"}
