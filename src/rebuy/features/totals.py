"""Finished tallies, ready to be looked up by key."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rebuy.features.kernels import add_rows, gather_columns
from rebuy.features.latent.feedback import Feedback
from rebuy.features.partials import Partial
from rebuy.features.rollup import FRACTIONS, SUMS
from rebuy.features.spans import Spans
from rebuy.features.tallies import EXPOSURE_FRACTIONS, Tally
from rebuy.support.arrays import Array
from rebuy.support.keys import KeyIndex, writable

MEAN, DEVIATION, MAXIMUM, MEDIAN = range(4)  # the rows of a spread
SINCE_FIRST, SINCE_LAST = range(2)  # the rows of `dates`, in days before the cutoff


@dataclass(frozen=True)
class Total:
    index: KeyIndex
    values: Array
    absent: float
    """The value for an entity that was never seen."""

    def at(self, keys: Array) -> Array:
        """One column for each key; all missing where the key is."""
        found = gather_columns(self.values, self.index.find(keys), self.values.shape[1], self.absent)
        found[:, keys == 0] = np.nan
        return found


def finish(tally: Tally, summed: Partial, spans: Spans) -> Total:
    index = KeyIndex(summed.keys)
    if summed.members is None:
        scale = FRACTIONS if tally.measure in SUMS else EXPOSURE_FRACTIONS if tally.measure == "exposure" else 1
        return Total(index, summed.values / scale if scale > 1 else writable(summed.values), 0.0)
    if tally.measure == "distinct":
        counts = np.zeros((len(index), summed.values.shape[1]))
        add_rows(index.codes, (summed.values > 0).astype(np.float64), counts)
        return Total(index, counts, 0.0)
    spread = _spread(index, summed.members.astype(np.float64), summed.values[:, 0])
    if tally.measure == "dates":
        return Total(index, spans.cutoff - spread[:, [-1, MAXIMUM]].copy(order="C"), np.nan)
    return Total(index, spread, np.nan)


class Totals:
    """What all shards together know at one cutoff: the shared tallies, summed, and the feedback fitted to a sample."""

    def __init__(self, summed: Mapping[Tally, Partial], spans: Spans, feedback: Feedback | None = None) -> None:
        self.feedback = feedback
        self.members = {tally: partial for tally, partial in summed.items() if tally.measure == "members"}
        self.finished = {
            tally: finish(tally, partial, spans) for tally, partial in summed.items() if tally not in self.members
        }


def _spread(index: KeyIndex, values: Array, counts: Array) -> Array:
    """Mean, deviation, maximum, median and minimum of each entity's histogram."""
    if not len(index):
        return np.zeros((0, 5))
    order = np.argsort((index.codes.astype(np.int64) << 32) + values.astype(np.int64))
    values, counts = values[order], counts[order]
    starts = np.searchsorted(index.codes[order], np.arange(len(index)))
    size, total, squares = (np.add.reduceat(counts * values**power, starts) for power in range(3))
    running = np.cumsum(counts)
    before = running[starts] - counts[starts]
    middle = sum(values[np.searchsorted(running, before + rank)] for rank in ((size + 1) // 2, size // 2 + 1)) / 2
    deviation = np.sqrt(np.maximum(size * squares - total**2, 0)) / size
    return np.column_stack([total / size, deviation, np.maximum.reduceat(values, starts), middle, values[starts]])
