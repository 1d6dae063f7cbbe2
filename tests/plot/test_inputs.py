"""Figures take a response that is a column, and their hints lead to a figure."""

import numpy as np
import pytest

import legendre as lg
from legendre.errors import ModelError
from tests import exact
from tests.plot.drawn import part, points
from tests.samples import e, k, z

x, y = z[:, None], (2 * z + e)[:, None]
TRUTH = exact.solve([z], y[:, 0])


@pytest.mark.parametrize("response", [y, y[:, 0]], ids=["a dict of one fit", "a fit"])
def test_a_response_may_be_a_column(response, tmp_path):
    fit = lg.fit_arrays(x, response, solver=lg.solvers.GradientDescent(start=np.ones((2, 1))))
    assert points(lg.plot.fitted(fit, x, y)).tolist() == np.hstack([x, y]).tolist()
    residuals = points(lg.plot.diagnostics(fit, x, y).axes[0])[:, 1]
    np.testing.assert_allclose(residuals, TRUTH.residuals.astype(float), atol=1e-11)
    assert sum(bar.get_height() for bar in lg.plot.residuals(fit, x, y).patches) == len(y)
    assert (
        exact.digits(part(lg.plot.coefficients(fit), "coefficients").get_xdata(), TRUTH.coef[1:])
        > 11
    )
    assert part(lg.plot.contours(fit, x, y), "path").get_xydata()[0].tolist() == [1, 1]
    assert lg.plot.bowl(fit, x, y).name == "3d"
    lg.plot.descent(fit, x, tmp_path / "descent.gif", y=y)
    lg.plot.report(fit, x, tmp_path / "report.html", y=y)
    assert "Diagnostics" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("options", [{}, {"penalty": lg.Ridge(1)}])
def test_convergence_is_offered_only_for_a_fit_with_a_path(options):
    X = np.column_stack([z, k])
    with pytest.raises(ModelError) as direct:
        lg.plot.contours(lg.fit_arrays(X, e, **options), X, e)
    assert "convergence" not in str(direct.value)
    with pytest.raises(ModelError, match=r"lg\.plot\.convergence"):
        lg.plot.contours(fit := lg.fit_arrays(X, e, solver="coordinate", **options), X, e)
    assert lg.plot.convergence(fit).lines[0].get_xdata().tolist() == fit.trace.steps.tolist()


def test_only_a_solver_that_can_make_the_fit_is_offered():
    with pytest.raises(ModelError, match=r'such as "coordinate"$'):
        lg.plot.convergence(lg.fit_arrays(z, e, penalty=lg.Lasso(0.01)))
    wide = np.random.default_rng(0).normal(size=(5, 5100))
    with pytest.warns(lg.LegendreWarning, match="did not converge.*; use the default solver$"):
        fit = lg.fit_arrays(wide, e[:5], penalty=lg.Lasso(0.01), solver="coordinate")
    assert lg.fit_arrays(wide, e[:5], penalty=lg.Lasso(0.01)).converged
    with pytest.raises(ModelError, match="no solver records a path"):
        lg.plot.convergence(fit)
