"""What must hold on any cluster. The modules for Dask and Spark each run all of it.

They give two fixtures: `scatter`, which makes a frame whose partitions are some pandas frames, and
`collect`, which makes a pandas frame of a lazy result.
"""

import logging
import pickle
from functools import reduce

import numpy as np
import pandas as pd
import pytest

import legendre as lg
from legendre._data import open_source
from legendre._engine import batches as reading
from legendre.errors import DataError, ModelError
from tests.exact import assert_exact, digits, solve
from tests.samples import conditioned

FORMULA = "y ~ x + day + g"


def _table(rows=300):
    """Its first rows lack the baseline, its last have a level of their own, and some have gaps."""
    rng, i = np.random.default_rng(0), np.arange(rows)
    g = np.where(i < 100, rng.choice(["b", "c"], rows), rng.choice(["a", "b"], rows))
    frame = pd.DataFrame({"x": 1e6 + rng.normal(size=rows), "g": np.where(i > 280, "d", g)})
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D")
    frame = frame.assign(t=i, w=1.0 + i % 4, firm=rng.integers(0, 25, rows), year=i % 11)
    frame["y"] = frame.x - 1e6 + (g == "b") + rng.normal(size=rows) * frame.w
    frame.loc[i % 37 == 5, "x"], frame.loc[i % 41 == 7, "g"] = np.nan, None
    return frame


TABLE = _table()
PARTS = [TABLE[:0], TABLE[:5], TABLE[5:6], TABLE[6:100], TABLE[:0], TABLE[100:281], TABLE[281:]]


def assert_same(ours, theirs, errors=14):
    for fact in "names", "nobs", "dropped", "clusters", "absorbed", "warnings":
        assert getattr(ours, fact) == getattr(theirs, fact)
    assert digits(ours.coef, theirs.coef) >= 14
    assert digits(ours.r2, theirs.r2) >= 14
    assert digits(ours.stderr, theirs.stderr) >= errors


class OnAnyCluster:
    @pytest.fixture(scope="class")
    @classmethod
    def frame(cls, scatter):
        return scatter(PARTS)

    def test_a_formula_that_widens_its_rows_takes_them_in_slices(
        self, scatter, collect, monkeypatch
    ):
        monkeypatch.setattr(reading, "_MOST_VALUES", 0)
        monkeypatch.setattr(reading, "_FEWEST_ROWS", 50)
        # The powers of two make every product exact, and the coefficients are known.
        rng = np.random.default_rng(0)
        table = pd.DataFrame(2.0 ** rng.integers(-2, 3, (600, 7)), columns=list("abcdefh"))
        table["y"] = 3 * table.a * table.b - table.h
        formula, known = "y ~ (.)^4", {"a:b": 3, "h": -1}
        for data in table, scatter([table[:230], table[230:]]):
            fit = lg.fit(formula, data)
            assert {name: value for name, value in fit.params.items() if value} == known
            assert fit.nobs == 600
        assert fit.predict(table).tolist() == table.y.tolist()
        assert sorted(collect(fit.predict(data)).iloc[:, -1]) == sorted(table.y)
        with pytest.raises(DataError, match="row 174"):
            lg.fit(formula, table.assign(a=table.a.mask(table.index == 173, np.inf)))

    def test_every_way_of_cutting_up_the_rows_gives_the_exact_fit(self, frame, tmp_path):
        used = TABLE.dropna()
        days = (used.day - pd.Timestamp(0)).dt.days
        exact = solve([used.x, days, *(used.g == level for level in "bcd")], used.y)
        for number, part in enumerate(PARTS):
            part.to_csv(tmp_path / f"{number}.csv", index=False)
        shuffled = TABLE.sample(frac=1, random_state=0)
        batches = (shuffled[start : start + 70] for start in range(0, 300, 70))
        apart = (lg.Accumulator(FORMULA).update(part) for part in PARTS)
        for fit in (
            *(lg.fit(FORMULA, data) for data in (TABLE, tmp_path, frame)),
            reduce(lg.Accumulator.update, batches, lg.Accumulator(FORMULA)).fit(),
            reduce(lg.Accumulator.merge, apart).fit(),
        ):
            assert_exact(fit, exact, least=14)
            assert fit.dropped == {"missing": len(TABLE) - len(used)}
        ours, theirs = (lg.fit(FORMULA, data, cluster="firm") for data in (tmp_path, TABLE))
        assert_same(ours, theirs, errors=10)

    @pytest.mark.parametrize(
        ("formula", "options"),
        [
            (FORMULA, {"cov": "HC3", "weights": "w"}),
            (FORMULA, {"cluster": "firm"}),
            ("y ~ x", {"cluster": ["firm", "year"], "frequency": "w"}),
            ("y ~ x", {"cluster": "g", "cov": "CR3"}),
            ("y ~ x", {"lags": 8, "time": "t"}),
            ("y ~ x + g | firm", {"cluster": "year"}),
            ("y ~ x | firm + year + g", {"cluster": "firm", "weights": "w"}),
            ("y ~ x | firm[t] + g:year", {"cov": "HC3", "frequency": "w"}),
            ("y ~ x | day + year", {"singletons": "drop"}),
            ("y ~ poly(x, 3) + scale(t):g + bs(year, knots=[4])", {}),
        ],
    )
    def test_a_fit_is_that_of_the_rows_in_memory(self, frame, formula, options):
        ours, theirs = (lg.fit(formula, data, **options) for data in (frame, TABLE))
        assert_same(ours, theirs, errors=10 if options else 14)

    @pytest.mark.parametrize(
        "options",
        [
            {"penalty": lg.Lasso(), "cv": 4, "weights": "w"},
            {"penalty": lg.ElasticNet([0.01, 0.1, 1], standardize=True), "folds": "year"},
            {"penalty": lg.Ridge([0.1, 10, 1000]), "cv": "loo"},
        ],
        ids=["lots", "folds", "loo"],
    )
    def test_cross_validation_is_that_of_the_rows_in_memory(self, frame, options):
        ours, theirs = (lg.fit(FORMULA, data, **options) for data in (frame, TABLE))
        assert ours.names == theirs.names
        assert digits(ours.penalty.alpha, theirs.penalty.alpha) >= 14
        np.testing.assert_allclose(ours.coef, theirs.coef, rtol=1e-14)
        np.testing.assert_allclose(ours.path.error, theirs.path.error, rtol=1e-10)
        np.testing.assert_allclose(ours.path.stderr, theirs.path.stderr, rtol=1e-10)

    def test_each_of_several_responses_gets_the_fit_in_memory(self, frame):
        fits = lg.fit("cbind(y, t) ~ x + g", frame, cluster="firm")
        assert list(fits) == ["y", "t"]
        for name, fit in fits.items():
            assert_same(fit, lg.fit(f"{name} ~ x + g", TABLE, cluster="firm"), errors=10)

    @pytest.mark.parametrize(
        ("right", "options"),
        [
            ("x + g", {"cov": "HC1"}),
            ("x + g", {"cov": "HC3", "weights": "w"}),
            ("x", {"cluster": ["firm", "year"]}),
            ("x + g", {"cov": "CR3", "cluster": "firm", "frequency": "w"}),
            ("x + g", {"lags": 2, "time": "t"}),
            ("poly(x, 2) | firm", {"cov": "HC2"}),
            ("x | firm", {"cluster": "year"}),
            ("x + g", {"solver": "qr", "cov": "HC0"}),
            ("x + g", {"solver": "normal", "missing": "drop"}),
            ("x + g", {"solver": "lsmr"}),
            ("x + g", {"penalty": lg.Ridge([1, 10]), "cv": "loo"}),
            ("x + g", {"penalty": lg.Lasso(), "folds": "year"}),
            ("x + g", {"nonnegative": True}),
        ],
        ids=str,
    )
    def test_several_responses_take_every_option(self, scatter, right, options):
        table = TABLE.assign(x=TABLE.x - 1e6, v=TABLE.y**2).dropna()
        frame = scatter([table[:90], table[90:]])
        for name, fit in lg.fit(f"cbind(y, v) ~ {right}", frame, **options).items():
            alone = lg.fit(f"{name} ~ {right}", table, **options)
            assert digits(fit.coef, alone.coef) >= min(fit.digits, alone.digits, 15) - 1
            assert fit.cov_type is None or digits(fit.stderr, alone.stderr) >= 12

    def test_groups_that_span_partitions_get_the_table_in_memory(self, frame):
        def grouped(data):
            with pytest.warns(lg.LegendreWarning, match="left out 8 rows with no group"):
                return lg.fit_groups("y ~ x", data, by=["g", "year"], weights="w")

        ours, theirs = grouped(frame).to_pandas(), grouped(TABLE)
        assert theirs["status"].nunique() > 1
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, rtol=1e-12, atol=0)

    @pytest.mark.parametrize("solver", ["qr", "normal", "gradient"])
    def test_other_solvers_fold_too(self, frame, solver):
        exact = solve([TABLE.t, TABLE.w], TABLE.y)
        assert digits(lg.fit("y ~ t + w", frame, solver=solver).coef, exact.coef) >= 5

    def test_a_second_pass_restores_the_digits_of_an_ill_conditioned_fit(self, scatter):
        X, units, rng = conditioned(1, 1e12)
        y = X @ (1 / units) + rng.normal(size=40) * 1e-3
        table = pd.DataFrame(X, columns=list("abcde")).assign(y=y)
        fit = lg.fit("y ~ 0 + .", scatter([table[:15], table[15:]]))
        assert digits(fit.coef, solve(X.T, y, intercept=False).coef) >= max(14, fit.digits)

    def test_the_same_call_twice_gives_the_same_bits(self, frame):
        first, second = (lg.fit(FORMULA, frame, cluster="firm") for _ in range(2))
        assert first.coef.tobytes() + first.cov.tobytes() == (
            second.coef.tobytes() + second.cov.tobytes()
        )

    def test_a_deep_tree_keeps_the_order_of_the_rows(self, scatter):
        frame = scatter([TABLE[start : start + 4] for start in range(0, 300, 4)])
        ours, theirs = (lg.fit("y ~ x", data, lags=9, time="t") for data in (frame, TABLE))
        assert_same(ours, theirs, errors=10)

    def test_what_reaches_the_driver_does_not_grow_with_the_rows(self, scatter, monkeypatch):
        frame, sizes = scatter([_table(4000)] * 2), []
        kind = type(open_source(frame).cluster)
        reduce_on_cluster = kind.reduce

        def weighed(*arguments):
            summary = reduce_on_cluster(*arguments)
            sizes.append(len(pickle.dumps(summary)))
            return summary

        monkeypatch.setattr(kind, "reduce", weighed)
        assert lg.fit("y ~ center(x) + g | year", frame, cluster="firm").nobs > 7500
        assert 0 < max(sizes) < 16_000  # A single column takes 64,000 bytes.

    def test_results_by_row_stay_on_the_cluster_in_the_order_of_the_rows(self, frame, collect):
        fit = lg.fit(FORMULA, TABLE, weights="w")
        for method, name in (fit.predict, "prediction"), (fit.residuals, "residual"):
            np.testing.assert_array_equal(collect(method(frame))[name], method(TABLE))
        for method in fit.predict_interval, fit.diagnostics:
            expected = method(TABLE)
            np.testing.assert_allclose(collect(method(frame))[expected.columns], expected, 1e-13)

    def test_a_prediction_is_lazy(self, frame, collect):
        fit = lg.fit("y ~ g", TABLE[:200])
        lazy = fit.predict(frame)
        with pytest.raises(Exception, match="g is 'd' in row 1 of partition 6"):
            collect(lazy)
        predicted = collect(fit.predict(frame, unseen="nan"))["prediction"]
        np.testing.assert_array_equal(predicted, fit.predict(TABLE, unseen="nan"))

    def test_a_model_without_inputs_predicts_for_every_row(self, frame, collect):
        fit = lg.fit("y ~ 1", TABLE)
        assert collect(fit.predict(frame))["prediction"].tolist() == [fit.coef[0]] * 300

    def test_checks_and_accumulators_are_folds_as_well(self, frame):
        fit = lg.fit(FORMULA, TABLE)
        ours, theirs = (list(vars(fit.checks(data)).values()) for data in (frame, TABLE))
        assert digits(ours, theirs) >= 11
        total = lg.Accumulator(FORMULA).update(TABLE[:50]).update(frame)
        assert_same(total.fit(), lg.fit(FORMULA, pd.concat([TABLE[:50], TABLE])))

    @pytest.mark.parametrize(
        ("work", "message"),
        [
            (lambda f: lg.fit("y ~ ns(x, df=4)", f), r"knots of ns.* give knots="),
            (lambda f: lg.fit("y ~ t", f, lags=2, time="day"), "Newey–West .* sort the frame"),
            (lambda f: lg.fit("y ~ t", f, solver="sgd"), "stochastic .* another solver"),
            (lambda f: lg.fit_rolling("y ~ t", f, window=9), "rolling fit cannot be distributed"),
            (lambda f: lg.plot.diagnostics(lg.fit("y ~ t", TABLE), f), "drawing .* a sample"),
        ],
    )
    def test_what_cannot_be_distributed_says_so(self, frame, work, message):
        with pytest.raises(ModelError, match=message):
            work(frame)

    def test_the_first_bad_row_is_named_with_its_partition(self, frame):
        with pytest.raises(DataError, match=r"'x' is missing in row 1 of partition 2; pass"):
            lg.fit(FORMULA, frame, missing="error")
        with pytest.warns(lg.LegendreWarning, match="leverage of row 3 of partition 3 is 1"):
            lg.fit("y ~ I(t == 8)", frame, cov="HC1")

    def test_a_frame_without_rows_is_an_error(self, scatter):
        with pytest.raises(DataError, match="the data are empty"):
            lg.fit(FORMULA, scatter([TABLE[:0], TABLE[:0]]))

    def test_numbers_stored_as_text_do_not_pass_for_a_category(self, scatter, caplog):
        table = TABLE[["y"]].assign(a=TABLE.year.astype(str), b=TABLE.t.astype(str))
        table.loc[2, "b"] = "n.a."
        frame = scatter([table[:0], table])
        with caplog.at_level(logging.WARNING):
            lg.fit("y ~ a", frame)
        assert sum("numbers stored as text" in message for message in caplog.messages) == 1
        with pytest.raises(DataError, match="mostly numbers, but row 3 of partition 1 holds"):
            lg.fit("y ~ b", frame)
