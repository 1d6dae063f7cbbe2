"""Clusters that are the combinations of several columns, as in cluster="state:year"."""

import numpy as np
import pandas as pd
import pytest

import legendre as lg
from legendre.errors import DataError, LegendreWarning

rng = np.random.default_rng(14)
ROWS = 600
TABLE = pd.DataFrame(
    {
        "state": rng.choice(list("abcde"), ROWS),
        "era": rng.integers(0, 3, ROWS),
        "trade": rng.integers(0, 9, ROWS),
        "x": rng.normal(size=ROWS),
        "y": rng.normal(size=ROWS),
    }
)
TABLE["cell"] = TABLE.state + ":" + TABLE.era.astype(str)
TABLE["shop"] = TABLE.cell + rng.choice(["p", "q"], ROWS)


@pytest.mark.parametrize("cov", ["CR1", "CR3"])
@pytest.mark.parametrize("absorbed", ["", "| state", "| state:era", "| shop", "| shop + trade"])
@pytest.mark.parametrize("key", ["state:era", "era^state"])
def test_a_combined_key_equals_a_column_of_the_combinations(key, absorbed, cov):
    ours, theirs = (lg.fit(f"y ~ x {absorbed}", TABLE, cluster=c, cov=cov) for c in (key, "cell"))
    assert ours.clusters == {key: 15}
    np.testing.assert_allclose(ours.cov, theirs.cov, rtol=1e-13)
    np.testing.assert_allclose(ours.p, theirs.p, rtol=1e-12)


def test_a_combined_key_may_be_one_of_several_clusterings():
    ours, theirs = (
        lg.fit("y ~ x | shop", TABLE, cluster=[key, "trade"]) for key in ("state:era", "cell")
    )
    assert ours.clusters == {"state:era": 15, "trade": 9}
    np.testing.assert_allclose(ours.cov, theirs.cov, rtol=1e-13)


def test_a_column_of_the_same_name_wins():
    table = TABLE.assign(**{"state:era": TABLE.trade})
    ours, theirs = (lg.fit("y ~ x | state:era", table, cluster=c) for c in ("state:era", "trade"))
    assert ours.clusters == {"state:era": 9}
    assert ours.stderr.tolist() == theirs.stderr.tolist()
    arrays = lg.fit_arrays(TABLE.x, TABLE.y, cluster={"state:era": TABLE.trade})
    assert arrays.clusters == {"state:era": 9}


def test_a_row_that_lacks_either_part_is_left_out():
    table = TABLE.assign(era=TABLE.era.mask(TABLE.index < 7))
    ours = lg.fit("y ~ x", table, cluster="state:era")
    assert ours.dropped == {"missing": 7}
    np.testing.assert_allclose(ours.cov, lg.fit("y ~ x", TABLE[7:], cluster="cell").cov, rtol=1e-13)


def test_a_part_that_is_no_column_is_named():
    with pytest.raises(DataError, match="eras"):
        lg.fit("y ~ x", TABLE, cluster="state:eras")


def test_warnings_see_the_combined_clusters():
    table = TABLE.assign(treated=1.0 * (TABLE.cell == "b:1"))
    with pytest.warns(LegendreWarning, match="errors of treated may be far too small"):
        lg.fit("y ~ x + treated", table, cluster="state:era")
    with pytest.warns(LegendreWarning) as caught:
        lg.fit("y ~ x + treated", table, cluster="state:era", cov="CR3")
    assert "without state:era b:1," in str(caught[0].message)
