"""CR1, for rows that are independent only between clusters.

Its small-sample factor is G/(G − 1) · (n − 1)/(n − k). R's fixest takes the least G of any
clustering, and leaves nested effects out of k. R's sandwich takes each crossing's own G, and has
only models whose effects are columns, so k counts them all.
"""

from legendre._inference.clusters import ClusterSums, with_clusters
from legendre._inference.covariance_spec import CovarianceSpec
from legendre._inference.meat import Meat, Scores, outer
from legendre._inference.whitening import WhitenedRows


def clustered(scores: Scores, spec: CovarianceSpec) -> Meat:
    statistics, names, as_fixest = scores.statistics, spec.clusters, spec.small_sample == "fixest"
    factors = statistics.effects.factors if statistics.effects and as_fixest else ()

    def summarise(part: WhitenedRows) -> ClusterSums:
        columns = part.rows.high * (part.residuals.high * part.repeats)
        return ClusterSums.of(names, factors, part.block, columns)

    found = scores.fold(summarise, ClusterSums.merge)
    sums = [totals.result()[1].high for totals in found.totals]
    nobs, df, counts = statistics.tally.nobs, statistics.df_resid, list(map(len, sums))
    if nested := found.nested(factors, any):
        # This is fixest's count: every slope, and the levels of the factors that are not nested.
        # It knows nothing of redundant levels, so it may not exceed the exact count.
        levels = sum(f.used - 1 for f in factors if f not in nested)
        slopes = sum(f.used * len(f.slopes) for f in factors)
        df = max(df, nobs - statistics.solution.rank - 1 - levels - slopes)

    def factor(count: int) -> float:
        clusters = min(counts) if as_fixest else count
        return clusters * (nobs - 1) / (max(clusters - 1, 1) * df)

    return with_clusters(names, counts, [Meat(outer(each.T) * factor(len(each))) for each in sums])
