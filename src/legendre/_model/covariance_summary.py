"""What a summary says of the kind of standard errors."""

from legendre._estimators.fit_state import FitState
from legendre._messages import counted, listing


def describe_errors(fit: FitState) -> str:
    covariance = fit.require_covariance()
    if covariance.kind == "classical":
        return "Classical standard errors"
    if covariance.meat_root is None:
        return f"Without residuals, standard errors are 0, whether {covariance.kind} or classical"
    if covariance.clusters:
        by = listing(f"{name} ({counted(n, 'cluster')})" for name, n in covariance.clusters.items())
        freedom = degrees_of_freedom(covariance.joint_df)
        factor = (
            " with sandwich's small-sample factor" if covariance.small_sample != "fixest" else ""
        )
        return f"{covariance.kind} standard errors{factor}, clustered by {by}, on {freedom}"
    if covariance.lags is not None:
        order = f"in order of {fit.encoder.time}" if fit.encoder.time else "in the rows' order"
        within = f", within {fit.encoder.panel}" if fit.encoder.panel else ""
        return f"Newey–West standard errors with {counted(covariance.lags, 'lag')}, {order}{within}"
    return f"{covariance.kind} standard errors, robust to unequal variances"


def degrees_of_freedom(df: int) -> str:
    return f"{counted(df, 'degree')} of freedom"
