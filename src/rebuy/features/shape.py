"""What a log can support, judged from its rows up to a cutoff."""

from dataclasses import dataclass

import polars as pl

from rebuy.cohorts.window import Window
from rebuy.features.options import FeatureOptions
from rebuy.features.rollup import ANY, GROUP_DIMENSIONS, ID_DIMENSIONS, SUMS
from rebuy.features.sides import SideTables
from rebuy.features.tallies import Tally
from rebuy.reading.events import ACTIONS, OWN, Log

_SAME_AS_PAIR_IN_ONE_SHOP = ("buyer", "buyer_brand", "buyer_category")


@dataclass(frozen=True)
class LogShape:
    actions: tuple[str, ...]
    columns: tuple[str, ...]
    """The dimensions and sums that have values."""
    is_marketplace: bool
    has_history: bool
    """Whether the log starts before the window."""
    months: int
    month_days: int

    @classmethod
    def of(cls, log: Log, sides: SideTables, window: Window, options: FeatureOptions) -> "LogShape":
        digest = log.until(window.end).digest
        sources = {f"{name}_id": name for name in ID_DIMENSIONS[2:]} | {source: name for name, source in SUMS.items()}
        columns = [name for source, name in sources.items() if digest[source].sum()]
        columns += [OWN + name for name in log.until(window.end).own]
        if sides.buyers is not None:
            columns += [
                name for name in GROUP_DIMENSIONS if name in sides.buyers.columns and sides.buyers[name].count()
            ]
        history = (window.end - log.first_day).days + 1
        month_days = options.month_days or max(1, min(30, history // options.months))
        return cls(
            actions=tuple(action for action in ACTIONS if action in digest["action"].cast(pl.String)),
            columns=tuple(columns),
            is_marketplace=digest["lowest_merchant"].min() != digest["highest_merchant"].max(),
            has_history=log.first_day < window.start,
            months=min(options.months, history // month_days) if history > 1 else 0,
            month_days=month_days,
        )

    def supports(self, tally: Tally) -> bool:
        has_action = len(self.actions) > 1 if tally.action == ANY else tally.action in self.actions
        needed = {*tally.dimensions, tally.of, *({tally.measure} & SUMS.keys())} - {"", "buyer", "merchant", "date"}
        if tally.measure == "items each":
            needed.add("item")
        if tally.measure in ("firsts", "exposure", "returns") and not self.has_history:
            return False
        # In a single shop these are the same for every pair, or copies of the pair's or the product's own.
        is_about_merchants = (
            tally.profile in ("merchant", "merchant_brand", "merchant_category") or tally.of == "merchant"
        )
        is_redundant = not self.is_marketplace and (is_about_merchants or tally.profile in _SAME_AS_PAIR_IN_ONE_SHOP)
        return has_action and needed <= set(self.columns) and not is_redundant
