"""How busy the whole shop was each week against what its customers' histories promised, and how busy it will be.

    log(actual / expected) in a week = level + drift + spell + season + noise

is a Gaussian process. Drift lasts for months and a spell for weeks; a season comes again in the same weeks of each
year. The parts' sizes are averaged over by their marginal likelihood.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from rebuy.support.arrays import Array
from rebuy.support.threads import one_blas_thread

YEAR = 365.25
MOST_WEEKS = 160
LEVEL = 0.3
MOST_DAMPING = 1.2
SIZES = {"drift": (0.03, 0.1, 0.25), "spell": (0.04, 0.12), "season": (0.03, 0.12, 0.3), "noise": (0.04, 0.15)}
DRIFT_DAYS, SPELL_DAYS, SEASON_DAYS, SEASON_MEMORY_DAYS = 300, 21, 25, 3000


@dataclass(frozen=True)
class Calendar:
    past: Array
    """The factor for each day given."""
    future: Array
    deviation: float
    """Of the log of the mean factor over the next horizon."""


def forecast_calendar(actual: Array, expected: Array, variance: Array, horizon: int, days_ahead: int) -> Calendar:
    """The arguments have an entry for each day up to today. `variance` is that of `actual` by chance alone."""
    week = np.arange(len(actual))[::-1] // 7
    actual, expected, variance = (np.bincount(week, each)[:MOST_WEEKS] for each in (actual, expected, variance))
    known = np.flatnonzero((expected > 0) & (variance > 0))[::-1]
    if not len(known):
        return Calendar(np.ones(len(week)), np.ones(days_ahead), 2 * LEVEL)
    noise, ratios = variance[known] / expected[known] ** 2, actual[known] / expected[known]
    one_order = variance[known].sum() / expected[known].sum()  # added to both sides, so that no orders is not a zero
    usual = (actual[known].sum() + one_order) / (expected[known].sum() + one_order)
    # The log of a small count is biased, so below the usual level its tangent stands in for it.
    ratios = ratios / usual
    target = np.where((noise < 0.05) & (ratios > 0.5), np.log(np.maximum(ratios, 0.5)), np.minimum(ratios - 1, 2))

    seen, days = len(known), np.append(-3 - 7 * known, np.arange(4, days_ahead + 7, 7))
    apart = np.abs(days[:, None] - days)
    parts = {
        "drift": np.exp(-apart / DRIFT_DAYS),
        "spell": np.exp(-apart / SPELL_DAYS),
        "season": np.exp(-np.abs((apart + YEAR / 2) % YEAR - YEAR / 2) / SEASON_DAYS - apart / SEASON_MEMORY_DAYS),
        "noise": np.eye(len(days)),
    }
    ahead = (days > 0) * np.clip((horizon + 4 - days) / 7, 0, 1)
    ahead = ahead / ahead.sum()
    stacked = np.array([parts[name] for name in SIZES])
    means, variances, evidence = [], [], []
    with one_blas_thread():
        for sizes in product(*SIZES.values()):
            covariance = LEVEL**2 + np.tensordot(np.square(sizes), stacked, 1)
            factor = cho_factor(covariance[:seen, :seen] + np.diag(noise))
            solved, cross = cho_solve(factor, target), covariance[:seen] @ ahead
            means.append(covariance[:, :seen] @ solved)
            variances.append(ahead @ covariance @ ahead - cross @ cho_solve(factor, cross))
            evidence.append(-target @ solved / 2 - np.log(np.diag(factor[0])).sum())
    weights = np.exp(np.array(evidence) - max(evidence))
    mean = np.average(means, axis=0, weights=weights)
    deviation = np.sqrt(np.average(variances + ((means - mean) @ ahead) ** 2, weights=weights))
    factors = np.exp(np.interp(np.arange(1 - len(week), days_ahead + 1), days, mean))
    factors *= usual * expected[known].sum() / (expected[known] @ np.exp(mean[:seen]))  # the past's total stays right
    return Calendar(factors[: len(week)], factors[len(week) :], float(deviation))


def damped(factors: Array) -> Array:
    """A horizon's factors, with their mean taken halfway to 1. In real shops about half of a departure comes true."""
    return np.asarray(factors / np.clip(np.sqrt(factors.mean()), 1 / MOST_DAMPING, MOST_DAMPING))
