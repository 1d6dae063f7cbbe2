"""CR1, for rows that are independent only between clusters, with the factors of R's fixest."""

from legendre._inference.clusters import ClusterSums, with_clusters
from legendre._inference.covariance_spec import CovarianceSpec
from legendre._inference.meat import Meat, Scores, outer
from legendre._inference.whitening import WhitenedRows


def clustered(scores: Scores, spec: CovarianceSpec) -> Meat:
    statistics, names = scores.statistics, spec.clusters
    factors = statistics.effects.factors if statistics.effects else ()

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
    fewest = min(counts[: len(names)])
    scale = fewest * (nobs - 1) / (max(fewest - 1, 1) * df)
    return with_clusters(names, counts, [Meat(outer(each.T) * scale) for each in sums])
