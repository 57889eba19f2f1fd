"""Differences between the contacted and the holdout. Each value is one buyer's, since buyers were what was drawn."""

import math

import numpy as np
from scipy.stats import binomtest, ttest_ind

from rebuy.evaluation.auc import Z_95, Interval
from rebuy.support.arrays import Array

NARROWEST_AT = 2_000  # buyers, at which the interval for repeated looks is closest to that for one


def rate_difference(contacted: Array, held_out: Array) -> Interval:
    """Newcombe's interval, which holds in small groups and at rates near zero."""
    (a, a_low, a_high), (b, b_low, b_high) = (
        (float(group.mean()), *binomtest(int(group.sum()), len(group)).proportion_ci(method="wilson"))
        for group in (contacted, held_out)
    )
    return Interval(a - b, a - b - math.hypot(a - a_low, b_high - b), a - b + math.hypot(a_high - a, b - b_low))


def mean_difference(contacted: Array, held_out: Array) -> Interval | None:
    """Welch's interval; None where a group has no spread to go by."""
    if not (contacted.std() and held_out.std()):
        return None
    low, high = ttest_ind(contacted, held_out, equal_var=False).confidence_interval()
    return Interval(float(contacted.mean() - held_out.mean()), float(low), float(high))


def adjusted(values: Array, expected: Array, is_contact: Array) -> Array:
    """The values less the part that was expected before the send (CUPED; Deng et al., WSDM 2013)."""
    centred = expected - np.where(is_contact, expected[is_contact].mean(), expected[~is_contact].mean())
    slope = centred @ values / (centred @ centred) if centred @ centred > 1e-12 and len(values) > 20 else 0.0
    return np.asarray(values - slope * (expected - expected.mean()))


def adjusted_rate_difference(came: Array, expected: Array, is_contact: Array) -> Interval:
    """Newcombe's interval, moved and narrowed as the adjustment moves and narrows the difference of means."""

    def mean_and_error(values: Array) -> tuple[float, float]:
        one, other = values[is_contact], values[~is_contact]
        return float(one.mean() - other.mean()), math.sqrt(one.var() / len(one) + other.var() / len(other))

    (estimate, error), before = mean_and_error(adjusted(came, expected, is_contact)), mean_and_error(came)[1]
    return stretched(rate_difference(came[is_contact], came[~is_contact]), error / before if before else 1, estimate)


def for_repeated_looks(interval: Interval, buyers: int) -> Interval:
    """The normal-mixture confidence sequence, which holds at all looks together as buyers are added."""
    return stretched(interval, repeated_looks_z(buyers) / Z_95, interval.estimate)


def repeated_looks_z(buyers: int) -> float:
    spread = 8.2 * buyers / NARROWEST_AT  # 8.2 is where the result is least
    return math.sqrt((1 + 1 / spread) * math.log((spread + 1) / 0.05**2))


def stretched(interval: Interval, factor: float, estimate: float) -> Interval:
    below, above = interval.estimate - interval.low, interval.high - interval.estimate
    return Interval(estimate, max(-1, estimate - factor * below), min(1, estimate + factor * above))
