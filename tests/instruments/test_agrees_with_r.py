"""Published studies, and stored results of AER and fixest from tests/reference/instruments.R."""

import json
from pathlib import Path

import numpy as np
import pytest

import legendre as lg

RESULTS = json.loads((Path(__file__).parents[1] / "reference" / "instruments.json").read_text())
OPTIONS = ("weights", "frequency", "cov", "cluster", "lags", "time")
REGIONS = " + ".join(f"reg66{k}" for k in range(2, 10))
CARD = f"lwage ~ exper + expersq + black + smsa + south + smsa66 + {REGIONS} | educ ~ nearc4"

pytestmark = [
    pytest.mark.filterwarnings("ignore:the instruments of .* weak"),
    pytest.mark.filterwarnings("ignore:.*may be far too small"),
]


def cases(kind):
    def name(case):
        return " ".join(str(case[key]) for key in ("formula", "d", "z", *OPTIONS) if key in case)

    return pytest.mark.parametrize("case", RESULTS[kind], ids=name)


def fitted(case, study):
    formula = case.get("formula")
    if formula is None:
        absorbed = f" | {' + '.join(case['absorbed'])}" if "absorbed" in case else ""
        formula = f"{case['y']} ~ {case['x']}{absorbed} | {case['d']} ~ {case['z']}"
    options = {name: case[name] for name in OPTIONS if name in case}
    return lg.fit(formula, study(case["data"]), **options)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.array(expected, dtype=float), rtol=1e-9, atol=0)


def test_cards_return_to_schooling(study):
    fit = lg.fit(CARD, study("card"))
    assert fit.names[-1] == "educ"
    assert_close([fit.coef[-1], fit.stderr[-1]], [0.131503836245, 0.054963672601])
    assert_close(fit.iv_tests()["statistic"], [13.2557853306, 1.16764548189, np.nan])
    assert_close(lg.fit(CARD, study("card"), cov="HC1").stderr[-1], 0.054143623585)
    assert_close(
        lg.fit(CARD + " + nearc2", study("card")).iv_tests()["statistic"][2], 1.24815343354
    )


def test_organ_donations_after_californias_change(study):
    formula = "Rate ~ i(Quarter_Num, ca, ref=3) | State + Quarter_Num"
    row = lg.fit(formula, study("organ_donations"), cluster="State").event_study().rows()[3]
    assert row["period"] == 4
    assert_close([row["estimate"], row["stderr"]], [-0.021565384615, 0.005033728420])


def test_the_average_effect_of_castle_laws(study):
    formula = "l_homicide ~ sunab(cohort, year) | sid + year"
    average = lg.fit(formula, study("castle"), weights="popwt", cluster="sid").event_study().average
    assert_close([average["estimate"], average["stderr"]], [0.105426330098, 0.025705082747])


@cases("aer")
def test_two_stage_least_squares(case, study):
    fit = fitted(case, study)
    assert fit.nobs == case["nobs"]
    assert_close(fit.coef, case["coef"])
    assert_close(fit.stderr, case["stderr"])
    assert_close([fit.sigma, fit.r2, fit.f], [case["sigma"], case["r2"], case["f"]])
    assert_close(fit.iv_tests()["statistic"], case["tests"])


@cases("fixest")
def test_instruments_with_nested_effects(case, study):
    fit = fitted(case, study)
    order = [fit.names.index(term) for term in case["term"]]
    for name in "coef", "stderr", "p":
        assert_close(getattr(fit, name)[order], case[name])
    assert_close(fit.iv_tests()["statistic"][0], case["first_stage_f"])


@cases("event_studies")
def test_event_studies(case, study):
    found = fitted(case, study).event_study()
    estimated = ~np.isin(found["period"], found.reference)
    for name in "period", "estimate", "stderr", "p":
        assert_close(found[name][estimated], case[name])
    if "average" in case:
        assert_close([found.average[name] for name in ("estimate", "stderr", "p")], case["average"])
    else:
        assert_close(found.pretrend.f, case["pretrend"])
