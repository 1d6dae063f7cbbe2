"""The estimators behave as scikit-learn requires, and work inside its tools."""

import inspect
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import legendre as lg
from tests.penalties.optimum import sample

KINDS = [getattr(lg.sklearn, name) for name in lg.sklearn.__all__]
X, y = sample()


def python(code, **environment):
    command = [sys.executable, "-W", "error", "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def array_api_verdicts():
    """That check skips itself unless SciPy was imported with a setting, so it gets a process."""
    code = """if True:
        from sklearn.utils.estimator_checks import estimator_checks_generator
        import legendre.sklearn as ours
        for name in ours.__all__:
            for estimator, check in estimator_checks_generator(getattr(ours, name)()):
                if "check_array_api" in repr(check):
                    check(estimator)
                    print(name)
    """
    return python(code, SCIPY_ARRAY_API="1")


@parametrize_with_checks([kind() for kind in KINDS])
def test_scikit_learns_own_checks(estimator, check, request):
    if "check_array_api" in repr(check):
        verdicts = request.getfixturevalue("array_api_verdicts")
        assert verdicts.returncode == 0, verdicts.stderr
        assert type(estimator).__name__ in verdicts.stdout.split()
    else:
        check(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_arguments_and_attributes_are_scikit_learns(kind):
    theirs = getattr(linear_model, kind.__name__)
    assert kind().get_params() == theirs().get_params()
    assert [*inspect.signature(kind.fit).parameters] == [*inspect.signature(theirs.fit).parameters]
    ours = kind().fit(X, y)
    assert [name for name in vars(theirs().fit(X, y)) if not hasattr(ours, name)] == []
    check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_keeps_the_result_and_a_clone_does_not(kind):
    model = kind().fit(X, y)
    restored = pickle.loads(pickle.dumps(model))
    assert np.array_equal(restored.predict(X), model.predict(X))
    assert str(restored.result_) == str(model.result_)
    assert not hasattr(clone(model), "result_")


def test_a_parallel_search_over_a_pipeline_agrees():
    def searched(module):
        pipeline = make_pipeline(StandardScaler(), module.Lasso(tol=1e-14))
        return GridSearchCV(pipeline, {"lasso__alpha": [1, 0.1, 0.01]}, n_jobs=2).fit(X, y)

    ours, theirs = searched(lg.sklearn), searched(linear_model)
    assert ours.best_params_ == theirs.best_params_
    scores = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    np.testing.assert_allclose(*scores, rtol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_the_result_is_a_fit_that_can_be_saved(kind, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = kind().fit(frame, y)
    model.result_.save(tmp_path / "model.json")
    loaded = lg.load(tmp_path / "model.json")
    assert loaded.coef.tolist() == [model.intercept_, *model.coef_]
    np.testing.assert_allclose(loaded.predict(frame), model.predict(frame), rtol=1e-13)


def test_without_scikit_learn_only_the_estimators_are_missing():
    code = (
        "import sys; sys.modules['sklearn'] = None; from legendre import *; import legendre.sklearn"
    )
    last = python(code).stderr.splitlines()[-1]
    assert "MissingExtraError" in last
    assert "pip install scikit-learn" in last
