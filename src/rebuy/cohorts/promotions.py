"""Promotions, as a log shows them: spikes of new buyers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rebuy.support.arrays import Array

SETTLING_DAYS = 14  # at a log's start everyone looks new
NEIGHBOUR_DAYS = 28
SPIKE = 2.0


def usual_days(new_pairs: Array) -> Array:
    """For each day, an ordinary busy day's new pairs in the weeks around it: weekends are not promotions."""
    padded = np.pad(np.array(new_pairs, np.float64), NEIGHBOUR_DAYS, mode="symmetric")
    return np.asarray(np.quantile(sliding_window_view(padded, 2 * NEIGHBOUR_DAYS + 1), 0.72, axis=1))


def surge(new_pairs: Array) -> Array:
    """For each day of a spike, the log of its new pairs over the usual; 0 for other days."""
    counts, usual = new_pairs, usual_days(new_pairs)
    is_spike = (
        (counts >= SPIKE * usual)
        & (counts >= usual + 4 * np.sqrt(usual + 1))
        & (np.arange(len(counts)) >= SETTLING_DAYS)
    )
    return np.where(is_spike, np.log((counts + 1) / (usual + 1)), 0.0)


def spikes(new_pairs: Array) -> list[tuple[int, int]]:
    """The first and last position of each run of spike days. A lull of up to two days does not end a run."""
    days = np.flatnonzero(surge(new_pairs))
    return [(int(run[0]), int(run[-1])) for run in np.split(days, np.flatnonzero(np.diff(days) > 3) + 1) if len(run)]
