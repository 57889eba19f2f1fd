"""Finished tallies, ready to be looked up by key."""

from collections.abc import Mapping
from dataclasses import replace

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


def finish(tally: Tally, summed: Partial, spans: Spans) -> Partial:
    """A row for each entity, in the tally's own units; but `members` stay listed."""
    if tally.measure == "members":
        return summed
    if summed.members is None:
        scale = FRACTIONS if tally.measure in SUMS else EXPOSURE_FRACTIONS if tally.measure == "exposure" else 1
        return replace(summed, values=summed.values / scale) if scale > 1 else summed
    index = KeyIndex(summed.keys)
    if tally.measure == "distinct":
        values = np.zeros((len(index), summed.values.shape[1]))
        add_rows(index.codes, writable(summed.values), values)
    else:
        values = _spread(index, summed.members.astype(np.float64), summed.values[:, 0])
    return Partial(index.keys, None, spans.cutoff - values[:, [-1, MAXIMUM]] if tally.measure == "dates" else values)


class Total:
    def __init__(self, tally: Tally, finished: Partial) -> None:
        self._index, self._values = KeyIndex(finished.keys), writable(finished.values)
        self._unseen = np.nan if tally.measure in ("days each", "items each", "dates") else 0.0

    def at(self, keys: Array) -> Array:
        """One column for each key; all missing where the key is."""
        found = gather_columns(self._values, self._index.find(keys), self._values.shape[1], self._unseen)
        found[:, keys == 0] = np.nan
        return found


class Totals:
    """What all shards together know at one cutoff: the shared tallies, summed, and the feedback fitted to a sample."""

    def __init__(self, finished: Mapping[Tally, Partial], feedback: Feedback | None = None) -> None:
        self.feedback = feedback
        self.members = {tally: partial for tally, partial in finished.items() if tally.measure == "members"}
        self.finished = {tally: Total(tally, each) for tally, each in finished.items() if tally not in self.members}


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
