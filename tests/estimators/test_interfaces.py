"""An estimator or a covariance that legendre does not know works with all the rest."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import legendre as lg
from legendre._backends.backend import Needs
from legendre._estimators.driver import fit_states
from legendre._estimators.estimator import Estimate
from legendre._estimators.ols import LeastSquares
from legendre._frames.formula import formula_frame
from legendre._inference import sandwich
from legendre._inference.covariance_spec import CovarianceSpec
from legendre._inference.meat import Meat, outer
from legendre._kernels.double_double import DoubleDouble
from tests.exact import digits, inverse, rational, root, solve
from tests.samples import e, i, k, z

D = k + 3 * z + 5 * e
DATA = {"y": 1 + 2 * D + i / 9 + 4 * e + 30 * (i == 7), "x": i, "d": D, "k": k, "z": z, "g": i // 6}
HC0 = CovarianceSpec("HC0", robust=True)
CR1 = CovarianceSpec("CR1", ("g",), robust=True)


def fitted(formula, estimator, *options):
    frame = formula_frame(formula, DATA, keys=["g"], replay=True)
    return lg.Fit(*fit_states(frame, estimator, *options))


def sandwich_errors(bread, scores):
    return [root(variance) for variance in (bread @ scores.T @ scores @ bread).diagonal()]


def of_columns(design, columns):
    names, terms = (tuple(each[j] for j in columns) for each in (design.names, design.terms))
    return replace(design, slots=design.slots[columns], names=names, terms=terms)


@dataclass(frozen=True)
class TwoStage:
    """For y ~ x + d + k + z, where the last two are the instruments of d."""

    needs = Needs(rows=True)

    def estimate(self, backend):
        whole, solver = backend.equation.problem, backend.solver
        design, instruments = (
            of_columns(whole.design, [0, 1, 2]),
            of_columns(whole.design, [0, 1, 3, 4]),
        )
        first = solver.solve(
            whole.transformed(lambda b: replace(b, response=b.dense[2][0]), instruments)
        )

        def projected(block):
            d = instruments.combine(block, first.coef[None])
            return replace(block, dense=(*block.dense[:2], d, *block.dense[3:]))

        coef = solver.solve(whole.transformed(projected, design)).coef

        def with_structural_residuals(block):
            second = projected(block)
            response = design.combine(second, coef[None])[0] + design.residuals(block, coef)
            return replace(second, response=response)

        scores = whole.transformed(with_structural_residuals, design)
        structural = whole.transformed(lambda block: block, design)
        equation = replace(backend.equation, design=design, problem=structural)
        return Estimate(equation, solver.solve(scores), scores)


@pytest.mark.parametrize(("solver", "least"), [(lg.solvers.Default(), 15), (lg.solvers.QR(), 11)])
def test_two_stage_least_squares_gets_every_solver_and_covariance(solver, least):
    second = solve([i, solve([i, k, z], D).fitted], DATA["y"])
    residuals = rational(DATA["y"]) - solve([i, D], DATA["y"]).X @ second.coef
    variance, scores = residuals @ residuals / 57, second.X * residuals[:, None]
    by_cluster = scores.reshape(10, 6, 3).sum(axis=1) * root(rational(10 * 59).item() / (9 * 57))
    expected = {
        CovarianceSpec(): [root(variance * entry) for entry in second.bread.diagonal()],
        HC0: sandwich_errors(second.bread, scores),
        CR1: sandwich_errors(second.bread, by_cluster),
    }
    for spec, errors in expected.items():
        fit = fitted("y ~ x + d + k + z", TwoStage(), solver, spec)
        assert fit.names == ("Intercept", "x", "d")
        assert digits(fit.coef, second.coef) >= least
        assert digits(fit.stderr, errors) >= least - 1
        assert digits(fit.residuals(DATA), residuals) >= least - 3
        assert digits(fit.test("d = 0").f, (second.coef[2] / errors[2]) ** 2) >= least - 2


@dataclass(frozen=True)
class Huber:
    """Squares up to a residual of `threshold`, and absolute values beyond it."""

    threshold: float
    needs = Needs(rows=True)

    def estimate(self, backend):
        problem, solution = backend.equation.problem, backend.solve()

        def clipped(block):
            residuals = problem.design.residuals(block, solution.coef)
            excess = residuals - np.clip(residuals.high, -self.threshold, self.threshold)
            return replace(block, response=block.target - excess)

        def inliers(block):
            inside = np.abs(problem.design.residuals(block, solution.coef).high) < self.threshold
            return replace(block, weights=np.where(inside, 1.0, 1e-300))

        for _ in range(25):
            solution = backend.solver.solve(problem.transformed(clipped))
        bread = backend.solver.solve(problem.transformed(inliers)).whitener
        return Estimate(
            backend.equation, replace(solution, whitener=bread), problem.transformed(clipped)
        )


def test_hubers_estimator_gets_the_sandwich_of_its_own_bread_and_scores():
    fit = fitted("y ~ x + d", Huber(5.0), lg.solvers.Default(), HC0)
    X, y, inside = solve([i, D], DATA["y"]).X, rational(DATA["y"]), i != 7
    bread = inverse(X[inside].T @ X[inside])
    coef = bread @ (X[inside].T @ y[inside] + 5 * X[7])
    residuals = y - X @ coef
    assert ((abs(residuals) < 5) == inside).all()
    assert digits(fit.coef, coef) >= 14
    assert digits(fit.stderr, sandwich_errors(bread, X * np.minimum(residuals, 5)[:, None])) >= 13


def test_an_estimator_that_changes_the_rows_cannot_absorb_effects():
    with pytest.raises(lg.errors.ModelError, match="cannot absorb effects"):
        fitted("y ~ x + d | g", Huber(5.0))


def test_a_new_covariance_is_one_function(monkeypatch):
    def doubled(scores, spec):
        def summarise(part):
            return outer(part.rows.high * part.residuals.high)

        return Meat(scores.fold(summarise, DoubleDouble.__add__) * 4.0, df=7)

    monkeypatch.setitem(sandwich.MEATS, "twice", doubled)
    spec, truth = CovarianceSpec("twice", robust=True), solve([i, D], DATA["y"])
    fit = fitted("y ~ x + d", LeastSquares(), lg.solvers.Default(), spec)
    errors = sandwich_errors(truth.bread, 2 * truth.X * truth.residuals[:, None])
    assert digits(fit.stderr, errors) >= 14
    assert (fit.cov_type, fit.test("x").df) == ("twice", (1, 7))
