"""What holds whatever the algorithm."""

import pickle

import numpy as np
import pandas as pd
import pytest

import legendre as lg
from legendre.errors import OptionError, SolverError
from tests import exact
from tests.samples import e, g, h, i, k, marathon_to_2012, z

OTHERS = lg.solvers.NAMES[1:]
DEPENDENT = {"y": k + e, "z": z, "e": e, "s": z + e, "k": k}

every_solver = pytest.mark.parametrize("solver", OTHERS)


def assert_solves(fit, truth):
    """To 6 digits, or for SGD to a tenth of a standard error; and `digits` does not flatter."""
    assert fit.converged
    assert exact.digits(fit.coef, truth.coef) >= fit.digits
    if fit.solver == "sgd":
        assert (abs(exact.rational(fit.coef) - truth.coef) < np.array(truth.stderr) / 10).all()
    else:
        assert fit.digits >= 6
    residuals = truth.residuals - truth.X @ (exact.rational(fit.coef) - truth.coef)
    assert exact.digits(fit.rss, truth.weights @ residuals**2) >= 14


@every_solver
def test_the_marathon_in_raw_years(solver):
    table = marathon_to_2012()
    truth = exact.solve([table["year"]], table["pace"])
    fit = lg.fit("pace ~ year", table, solver=solver)
    assert fit.solver == solver
    assert_solves(fit, truth)
    assert exact.digits(fit.stderr, truth.stderr) >= (3 if solver == "sgd" else 10)


@every_solver
def test_the_films(solver, shared):
    path = shared / "lecture" / "film-death-counts-Python.csv"
    films, names = pd.read_csv(path), ["Year", "Body_Count", "Length_Minutes"]
    fit = lg.fit(f"IMDB_Rating ~ {' + '.join(names)}", path, solver=solver)
    assert_solves(fit, exact.solve([films[name] for name in names], films["IMDB_Rating"]))


@pytest.mark.parametrize("solver", [name for name in OTHERS if name != "sgd"])
def test_advertising(solver, shared):
    fit = lg.fit("Sales ~ TV", shared / "lecture" / "Advertising.csv", solver=solver)
    assert [f"{value:.6g}" for value in fit.coef] == ["7.03259", "0.0475366"]


@every_solver
@pytest.mark.parametrize("unit", [1, 1e-3])
def test_an_offset_column_does_not_make_it_diverge(solver, unit):
    y = (3 + i / 2 + e) * unit
    assert_solves(lg.fit_arrays(100 + i, y, solver=solver), exact.solve([100 + i], y))


@every_solver
@pytest.mark.parametrize(("first", "second"), [(1e7, 1e-6), (1e150, 1e-150), (1e-200, 1e200)])
def test_units_do_not_matter(solver, first, second):
    columns, y = [first * k, second * z], 5 + k + 50 * z + e
    assert_solves(lg.fit_arrays(np.transpose(columns), y, solver=solver), exact.solve(columns, y))


@pytest.mark.parametrize("solver", ["coordinate", "gradient", "sgd", "lsmr"])
def test_centring_removes_large_offsets(solver):
    x, y = 1.7e12 + i, 1e11 + i / 2 + e
    assert_solves(lg.fit_arrays(x, y, solver=solver), exact.solve([x], y))


@every_solver
def test_weights_frequencies_offsets_and_categories(solver):
    y, w, n = 9 + k + 3 * z + e + (g == "b"), 1.0 + i % 4, 1 + i % 3 * (i % 2)
    table = {"y": y, "k": k, "z": z, "g": g, "w": w, "n": n}
    fit = lg.fit("y ~ z * g + offset(k)", table, weights="w", frequency="n", solver=solver)
    dummies = [1.0 * (g == level) for level in "bc"]
    columns = [np.repeat(c, n) for c in (z, *dummies, *(z * d for d in dummies))]
    response = np.repeat(exact.rational(y) - k.astype(object), n)
    assert_solves(fit, exact.solve(columns, response, np.repeat(w, n)))


@every_solver
def test_absorbed_effects_give_the_slopes_of_their_dummies(solver):
    y = k + 3 * z + e
    fit = lg.fit("y ~ k + z | g + h", {"y": y, "k": k, "z": z, "g": g, "h": h}, solver=solver)
    truth = exact.solve([k, z, *(1.0 * d for d in (g == "b", g == "c", h == "v"))], y)
    assert exact.digits(fit.coef, truth.coef[1:3]) >= (2 if solver == "sgd" else 10)


@pytest.mark.parametrize("solver", ["qr", "coordinate", "gradient"])
def test_a_dependency_through_large_absorbed_effects(solver):
    table = {"y": k + e, "z": z, "u": z + i % 3 * 1e6 / 7, "g": g}
    with pytest.warns(lg.LegendreWarning, match="u is a combination of z and the absorbed"):
        fit = lg.fit("y ~ z + u | g", table, solver=solver)
    truth = exact.solve([z, 1.0 * (g == "b"), 1.0 * (g == "c")], k + e)
    assert exact.digits(fit.coef[0], truth.coef[1]) >= 10


@every_solver
def test_without_an_intercept(solver):
    y = k + 5 * z + e
    fit = lg.fit_arrays(np.column_stack([k, z]), y, intercept=False, solver=solver)
    assert_solves(fit, exact.solve([k, z], y, intercept=False))


@every_solver
def test_dummies_that_stand_for_the_intercept(solver):
    y = 3 + i / 2 + e
    fit = lg.fit("y ~ 0 + year + g", {"y": y, "year": 1970 + i, "g": g}, solver=solver)
    columns = [1970 + i, *(1.0 * (g == level) for level in "abc")]
    assert_solves(fit, exact.solve(columns, y, intercept=False))


@every_solver
@pytest.mark.parametrize("y", [0 * z, 7 + 0 * z, 3.0 + 2 * k], ids=["zero", "flat", "line"])
def test_a_perfect_fit(solver, y):
    fit = lg.fit_arrays(k, y, solver=solver)
    assert fit.converged
    assert fit.predict(k) == pytest.approx(y, abs=1e-6)


@every_solver
def test_a_model_with_no_columns(solver):
    fit = lg.fit("y ~ 0 + offset(k)", {"y": k + 2, "k": k}, solver=solver)
    assert (fit.names, fit.rss) == ((), pytest.approx(240))


@pytest.mark.parametrize("solver", ["qr", "coordinate", "gradient", "sgd"])
def test_the_later_of_dependent_columns_is_aliased(solver):
    with pytest.warns(lg.LegendreWarning, match="s is a combination of z and e"):
        fit = lg.fit("y ~ z + e + s", DEPENDENT, solver=solver)
    truth = exact.solve([z, e], k + e)
    assert fit.aliased == ("s",)
    assert exact.digits(fit.coef[:3], truth.coef) >= fit.digits >= (0 if solver == "sgd" else 10)


@pytest.mark.parametrize("solver", ["normal", "inverse"])
def test_the_normal_equations_refuse_dependent_columns(solver):
    with pytest.raises(SolverError, match="singular: s is a combination of z and e"):
        lg.fit("y ~ z + e + s", DEPENDENT, solver=solver)


@every_solver
def test_threads_and_layout_change_nothing(solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(110_000, 20)) + 3
    y = X @ np.arange(1, 21) + rng.normal(size=len(X))
    fit = lg.fit_arrays(X, y, solver=solver, threads=1)
    again = lg.fit_arrays(np.asfortranarray(X), y, solver=solver, threads=3)
    assert np.array_equal(fit.coef, again.coef)
    best = lg.fit_arrays(X, y)
    assert (abs(fit.coef - best.coef) < best.stderr * (0.1 if solver == "sgd" else 1e-7)).all()


@every_solver
def test_a_fit_survives_pickling_and_saving(solver, tmp_path):
    table = {"y": 4 + k + e, "k": k, "h": h}
    fit = lg.fit("y ~ k + h", table, solver=solver)
    fit.save(tmp_path / "model.json")
    for again in pickle.loads(pickle.dumps(fit)), lg.load(tmp_path / "model.json"):
        assert repr(again) == repr(fit)
        assert np.array_equal(again.predict(table), fit.predict(table))


def test_solvers_are_frozen_values():
    start = {"k": 1}
    solver = lg.solvers.SGD(start=start)
    start["k"] = 2
    assert {solver, pickle.loads(pickle.dumps(solver))} == {lg.solvers.SGD(start={"k": 1.0})}
    assert lg.solvers.LSMR(start=np.ones(2)) == lg.solvers.LSMR(start=[1, 1])
    with pytest.raises(AttributeError):
        solver.rate = 1


@pytest.mark.parametrize(
    "options",
    [
        *({"rate": bad} for bad in (0, -1, np.nan, np.inf, "fast", True)),
        *({"steps": bad} for bad in (0, 2.5, "3", 10**20)),
        *({"start": bad} for bad in (1, "ab", [[1, 2]], [1, np.inf], {"k": None}, [1j, 0])),
        *({"batch_size": bad} for bad in (0, None)),
        *({"seed": bad} for bad in (-1, None, 0.5)),
        {"tolerance": 0},
        {"scale": "no"},
        {"decay": 0.5},
        {"steps": 1, "epochs": 1},
    ],
    ids=str,
)
def test_a_senseless_option_is_named(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        lg.solvers.SGD(**options)


def test_a_class_is_not_a_solver():
    with pytest.raises(lg.errors.OptionError, match=r"solver=SGD\(\)"):
        lg.fit("pace ~ year", "example:marathon", solver=lg.solvers.SGD)
