"""One shard's pairs at one cutoff, joined to everything that is known of them: the join step."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from rebuy.cohorts.window import day_number
from rebuy.features.latent.basis import Basis
from rebuy.features.partials import Partial
from rebuy.features.rollup import ANY, Rows, Shard
from rebuy.features.spans import Spans
from rebuy.features.tallies import PROFILES, Counter, Tally
from rebuy.features.totals import Total, Totals, finish
from rebuy.reading.events import OWN
from rebuy.support.arrays import Array
from rebuy.support.keys import KeyIndex, text_keys

T = TypeVar("T")
_PRODUCT = ("item", "category", "brand")


class CohortView:
    """A pair reaches the item, brand and category profiles through its basket.

    That is what it bought in the window; in a forecast, its latest order.
    """

    def __init__(self, shard: Shard, pairs: pl.DataFrame, spans: Spans, totals: Totals, basis: Basis) -> None:
        self.shard, self.frame, self.spans, self.totals, self.basis = shard, pairs, spans, totals, basis
        self._ids = {"buyer": text_keys(pairs["buyer_id"]), "merchant": text_keys(pairs["merchant_id"])}
        self._memory: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def once(self, name: Hashable, compute: Callable[[], T]) -> T:
        """For work that several features share."""
        if name not in self._memory:
            self._memory[name] = compute()
        return cast(T, self._memory[name])

    def series(self, tally: Tally, over_basket: bool = False) -> Array:
        """A tally's values, a column for each pair (through its main item) or for each line of the baskets."""
        rows = self.basket if over_basket else self.pairs

        def look_up() -> Array:
            keys = self.once((tally.profile, over_basket), lambda: rows.keys(tally.dimensions))
            return self._total(tally).at(keys)

        return self.once((tally, over_basket), look_up)

    def keys_reached(self, tallies: Iterable[Tally]) -> Array:
        """The keys under which these pairs will look shared tallies up. Affinity needs every brand and category."""
        profiles = {tally.dimensions for tally in tallies}
        keys = [level.keys(dimensions) for level in (self.pairs, self.basket) for dimensions in profiles]
        own = [name for dimensions in profiles for name in dimensions if name.startswith(OWN)]
        keys += [self.shard.rows(ANY).index((name,)).keys for name in ("brand", "category", *own)]
        return KeyIndex(np.concatenate(keys)).keys

    def members(self, tally: Tally) -> Partial:
        return self.totals.members[tally] if tally.is_shared else self._counter(tally).count(tally)

    def over_baskets(self, values: Array, statistic: str) -> Array:
        """The mean or maximum, for each pair, of values given for each line of its basket."""
        pair, known = self.basket["pair"], ~np.isnan(values)
        if statistic == "mean":
            with np.errstate(invalid="ignore"):
                return np.bincount(pair[known], values[known], len(self)) / np.bincount(
                    pair[known], minlength=len(self)
                )
        highest = np.full(len(self), np.nan)
        np.fmax.at(highest, pair, values)
        return highest

    @cached_property
    def pair_keys(self) -> Array:
        return Rows(self._ids, self.shard.groups).keys(PROFILES["pair"])

    @cached_property
    def basket(self) -> Rows:
        """A line for each pair and product, the most often bought first."""
        bought = self.shard.rows("purchase")
        bought = bought.where((bought["day"] >= self._basket_start(bought)) & (bought["day"] <= self.spans.cutoff))
        pairs = KeyIndex(self.pair_keys)
        columns = {name: bought[name] for name in (*_PRODUCT, "events", "spend")}
        lines = pl.DataFrame({"pair": pairs.find(bought.keys(PROFILES["pair"])), **columns}).filter(pl.col("pair") >= 0)
        lines = lines.group_by("pair", *_PRODUCT).sum().sort("pair", -pl.col("events"), -pl.col("spend"), *_PRODUCT)
        pair = lines["pair"].to_numpy()
        products = {name: lines[name].to_numpy() for name in _PRODUCT}
        return Rows(
            {"pair": pair, **products, **{name: ids[pair] for name, ids in self._ids.items()}}, self.shard.groups
        )

    @cached_property
    def pairs(self) -> Rows:
        """The pairs, each with its main item and that item's category and brand."""
        having, first_lines = np.unique(self.basket["pair"], return_index=True)
        main = {name: np.zeros(len(self), np.uint64) for name in _PRODUCT}
        for name, column in main.items():
            column[having] = self.basket[name][first_lines]
        return Rows(self._ids | main, self.shard.groups)

    def _basket_start(self, bought: Rows) -> Array | int:
        if not self.spans.is_forecast:
            return day_number(self.spans.window.start)
        pairs, day = bought.index(PROFILES["pair"]), bought["day"]
        latest = np.zeros(len(pairs), day.dtype)
        np.maximum.at(latest, pairs.codes, np.where(day <= self.spans.cutoff, day, 0))
        return np.asarray(latest[pairs.codes])

    def _total(self, tally: Tally) -> Total:
        if tally.is_shared:
            return self.totals.finished[tally]
        return self.once(tally, lambda: Total(tally, finish(tally, self._counter(tally).count(tally), self.spans)))

    def _counter(self, tally: Tally) -> Counter:
        """Counts over just the rows of the entities that these pairs reach."""

        def of_buyers() -> Rows:
            rows = self.shard.rows(tally.action)
            return rows.where(
                (KeyIndex(self._ids["buyer"]).find(rows["buyer"]) >= 0) & (rows["day"] <= self.spans.cutoff)
            )

        def restricted() -> Counter:
            rows = self.once(("rows", tally.action), of_buyers)
            if tally.profile != "buyer":
                reached = KeyIndex(
                    np.concatenate([level.keys(tally.dimensions) for level in (self.pairs, self.basket)])
                )
                rows = rows.where(reached.find(rows.keys(tally.dimensions)) >= 0)
            return Counter(rows, self.spans)

        return self.once(("counter", tally.profile, tally.action), restricted)
