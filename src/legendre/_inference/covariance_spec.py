"""The options that choose a covariance. The command imports this, so it must stay light."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from legendre._messages import require_choice
from legendre.errors import OptionError

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "CR1", "CR3", "NW")
_MOST_CLUSTERINGS = 4
_MOST_LAGS = 100_000


@dataclass(frozen=True)
class CovarianceSpec:
    """The kind of standard errors that the user asked for, with its options."""

    kind: str = "classical"
    clusters: tuple[str, ...] = ()
    lags: int | None = None
    robust: bool = False
    """Whether the errors take another pass over the rows, as all but the classical ones do."""

    @staticmethod
    def of(
        cov: str | None, clusters: Sequence[str], lags: int | None, *, timed: bool, repeated: bool
    ) -> CovarianceSpec:
        """Check the user's options. The flags say whether `time` and `frequency` were given."""
        implied = "CR1" if clusters else "NW" if timed or lags is not None else "classical"
        spellings = {known.lower(): known for known in KINDS}
        kind = implied if cov is None else spellings.get(str(cov).lower(), cov)
        require_choice("cov", kind, KINDS)
        if clusters and not kind.startswith("CR"):
            raise OptionError(f"cov={kind!r} takes no cluster; clustered errors are CR1 or CR3")
        if kind.startswith("CR") and not clusters:
            raise OptionError(f"cov={kind!r} needs cluster, to say which rows belong together")
        if len(set(clusters)) < len(clusters) or len(clusters) > _MOST_CLUSTERINGS:
            raise OptionError(f"cluster takes up to {_MOST_CLUSTERINGS} columns, each once")
        if kind != "NW" and (timed or lags is not None):
            raise OptionError(f"lags and time are for Newey–West errors, not for {kind} ones")
        if kind == "NW" and not (isinstance(lags, Integral) and 0 <= lags <= _MOST_LAGS):
            raise OptionError(
                f"Newey–West errors need lags, from 0 to {_MOST_LAGS:,} rows, not {lags!r:.40}"
            )
        if kind == "NW" and repeated:
            raise OptionError("Newey–West errors need each observation in a row of its own")
        lags = None if lags is None else int(lags)
        return CovarianceSpec(kind, tuple(clusters), lags, robust=kind != "classical")


CLASSICAL = CovarianceSpec()
