from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _no_notice_of_compilation():
    """It would reach whichever test came first."""
    from legendre._kernels.compiler import _FirstRunNotice

    _FirstRunNotice.given = True


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which may not be redistributed with the project."""
    if not SHARED.is_dir():
        pytest.skip("the reference data are not in ../shared/data")
    return SHARED
