"""Tallies: the counts from which features are made, computed on one shard in a form that adds up over shards."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rebuy.features.kernels import sightings, sum_by_span
from rebuy.features.partials import Partial
from rebuy.features.rollup import SUMS, Dimensions, Rows, Shard
from rebuy.features.spans import ALL, BEFORE, Spans
from rebuy.reading.events import OWN
from rebuy.support.arrays import Array
from rebuy.support.keys import joint_keys

PROFILES: dict[str, Dimensions] = {
    "shop": (),
    **{name: (name,) for name in ("buyer", "merchant", "brand", "category", "item")},
    "pair": ("buyer", "merchant"),
    **{f"buyer_{name}": ("buyer", name) for name in ("brand", "category", "item")},
    **{f"merchant_{name}": ("merchant", name) for name in ("brand", "category", "age", "gender")},
}
EXPOSURE_FRACTIONS = 1000
_UNWEIGHTED = np.zeros(0)


@dataclass(frozen=True, order=True)
class Tally:
    """A measure of one action for every entity of a profile. `of` is the dimension that the measure ranges over.

    Per span: `events`, `units`, `spend`, `discount`; `distinct` members; `days` (summed over buyers and members);
    `repeats` (members met on two or more days); `firsts` (new pairs); `exposure` and `returns` of
    earlier new pairs.
    Overall: `days each` and `items each` (the spread over members), `dates` (first and last), `members` (as listed).
    """

    profile: str
    action: str
    measure: str
    of: str = ""

    @property
    def dimensions(self) -> Dimensions:
        return PROFILES.get(self.profile, (self.profile,))  # an own column is a profile too

    @property
    def is_shared(self) -> bool:
        """Whether an entity's events lie in many shards, as a merchant's do and a buyer's do not."""
        return "buyer" not in self.dimensions


def shared_partials(shard: Shard, spans: Spans, tallies: Iterable[Tally]) -> dict[Tally, Partial]:
    """This shard's part of every shared tally: the map step."""
    counters: dict[str, Counter] = {}
    partials = {}
    for tally in tallies:
        if tally.is_shared:
            if tally.action not in counters:
                counters[tally.action] = Counter(shard.rows(tally.action), spans)
            partials[tally] = counters[tally.action].count(tally)
    return partials


class Counter:
    """Computes tallies over some rows, as of one cutoff."""

    def __init__(self, rows: Rows, spans: Spans) -> None:
        self._rows, self._spans = rows, spans
        self._masks = spans.masks(rows["day"])

    def count(self, tally: Tally) -> Partial:
        entity, link = tally.dimensions, (*tally.dimensions, *filter(None, [tally.of]))
        measures: dict[str, Callable[[], Partial]] = {
            "distinct": lambda: self._distinct(tally, link),
            "members": lambda: self._members(entity, tally.of, width=1),
            "days": lambda: self._sum(entity, self._first("visit", link)),
            "repeats": lambda: self._sum(entity, self._first("buyer", link, self._first("visit", link), second=True)),
            "days each": lambda: self._spread(entity, link, self._first("visit", link)),
            "items each": lambda: self._spread(entity, link, self._first("buyer", (*link, "item"))),
            "dates": lambda: self._dates(entity),
            "firsts": lambda: self._sum(entity, self._first("buyer", (*entity, "merchant"), self._first_purchases)),
            "exposure": lambda: self._newcomers(entity, self._earlier[1]),
            "returns": lambda: self._newcomers(entity, self._earlier[2]),
        }
        if tally.measure in ("events", *SUMS):
            return self._sum(entity, self._masks, self._rows[tally.measure])
        return measures[tally.measure]()

    def _sum(self, entity: Dimensions, masks: Array, weights: Array = _UNWEIGHTED) -> Partial:
        index = self._rows.index(entity)
        return Partial.without_zeros(
            index.keys, None, sum_by_span(index.codes, len(index), masks, weights, self._spans.count)
        )

    def _first(self, run: str, link: Dimensions, masks: Array | None = None, second: bool = False) -> Array:
        """Masks of the rows on which a buyer, or a buyer's day, first meets an entity."""
        index = self._rows.index(tuple(name for name in link if name != "buyer"))
        return sightings(self._rows[run], index.codes, len(index), self._masks if masks is None else masks, second)

    def _distinct(self, tally: Tally, link: Dimensions) -> Partial:
        if "buyer" in link:  # shards share no buyer, so their distinct counts add up
            return self._sum(tally.dimensions, self._first("buyer", link))
        members = self._members(tally.dimensions, tally.of, self._spans.count)
        return replace(members, values=members.values > 0)  # the largest tables, so flags save most of the memory

    def _members(self, entity: Dimensions, of: str, width: int) -> Partial:
        links = self._rows.index((*entity, of))
        events = sum_by_span(links.codes, len(links), self._masks & (1 << width) - 1, self._rows["events"], width)
        return Partial.without_zeros(self._keys_at(entity, links.first_rows), self._rows[of][links.first_rows], events)

    def _spread(self, entity: Dimensions, link: Dimensions, masks: Array) -> Partial:
        """A histogram: how many of an entity's members have each count."""
        links = self._rows.index(link)
        counts = sum_by_span(links.codes, len(links), masks & 1 << ALL, _UNWEIGHTED, 1)[:, 0]
        seen = counts > 0
        keys = self._keys_at(entity, links.first_rows[seen])
        return Partial(keys, counts[seen].astype(np.uint64), np.ones((len(keys), 1))).merged()

    def _dates(self, entity: Dimensions) -> Partial:
        """Each entity's first and last day, as members."""
        index = self._rows.index(entity)
        known = (self._masks != 0) & (index.codes >= 0)
        codes, days = index.codes[known], self._rows["day"][known]
        first, last = np.full(len(index), self._spans.cutoff, np.int32), np.zeros(len(index), np.int32)
        np.minimum.at(first, codes, days)
        np.maximum.at(last, codes, days)
        seen = last > 0
        dates = np.concatenate([first[seen], last[seen]]).astype(np.uint64)
        return Partial(np.tile(index.keys[seen], 2), dates, np.ones((len(dates), 1)))

    def _newcomers(self, entity: Dimensions, weights: Array) -> Partial:
        masks = self._earlier[0]
        if entity and entity[0].startswith(OWN):
            masks = np.where(self._rows.is_known(entity[0], self._spans.cutoff), masks, 0)
        return self._sum(entity, self._first("buyer", (*entity, "merchant"), masks), weights)

    @cached_property
    def _first_purchases(self) -> Array:
        return np.where(self._rows["day"] == self._rows.first_two_days[0], self._masks, 0)

    @cached_property
    def _earlier(self) -> tuple[Array, Array, Array]:
        """Masks of the first purchases made before the window, how much of a horizon each has had, and who returned."""
        first, second = self._rows.first_two_days
        masks = np.where(self._masks >> BEFORE & 1 == 1, self._first_purchases, 0)
        observed = np.clip(self._spans.cutoff - first, 0, self._spans.horizon)
        # Returns come early: about half of a horizon's have come by the end of its first quarter.
        exposure = np.rint(EXPOSURE_FRACTIONS * np.sqrt(np.arange(self._spans.horizon + 1) / self._spans.horizon))
        return masks, exposure[observed], (second - first <= observed).astype(np.float64)

    def _keys_at(self, entity: Dimensions, rows: Array) -> Array:
        return joint_keys([self._rows[name][rows] for name in sorted(entity)], len(rows))
