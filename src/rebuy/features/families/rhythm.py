"""The features of a forecast: each pair's own orders, and a few from the other families."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from rebuy.cohorts.outcomes import stretch_edges
from rebuy.features.rollup import FRACTIONS
from rebuy.features.shape import LogShape
from rebuy.features.spec import Feature
from rebuy.features.tallies import PROFILES, Tally
from rebuy.features.view import CohortView
from rebuy.support.arrays import Array, ratio
from rebuy.support.keys import KeyIndex

STRETCHES = 8
HALF_LIVES = (7, 21, 60, 180, 540)
YEAR, SEASON_BLUR = 365, 10
# Used where the log supports them. In a forecast, a pair's basket is its latest order.
BORROWED = (
    "item_repeat_buyer_share", "item_repeat_buyer_share_basket_mean", "category_repeat_buyer_share_basket_mean",
    "buyer_days_since_last_purchase", "buyer_days_since_first_purchase", "buyer_purchase_days",
    "buyer_purchase_days_month1", "buyer_purchase_days_month2", "buyer_purchases_week", "buyer_purchases_month1",
    "buyer_merchants_bought", "buyer_repeat_merchant_share", "buyer_merchant_repeat_day_share",
    "buyer_category_purchase_days", "pair_to_buyer_purchases",
    "merchant_buyers", "merchant_buyers_month1", "merchant_purchases_week_share", "merchant_purchases_month1_share",
    "merchant_repeat_buyer_share", "merchant_repeat_buyer_share_month1", "merchant_repeat_day_share",
    "merchant_return_lift", "merchant_spend_per_day", "merchant_days_since_last_purchase",
    "pair_views", "pair_views_week", "pair_views_month1", "pair_carts_month1", "pair_favourites",
    "pair_days_since_last_event", "buyer_days_since_last_event",
)  # fmt: skip


class Orders:
    """The orders of a view's pairs up to its cutoff, sorted by pair and day."""

    def __init__(self, view: CohortView) -> None:
        rows, self._size = view.shard.rows("purchase"), len(view)
        orders, pairs = rows.index(("visit", "merchant")), rows.index(PROFILES["pair"])
        pair = KeyIndex(view.pair_keys).find(pairs.keys)[pairs.codes[orders.first_rows]]
        ago = view.spans.cutoff - rows["day"][orders.first_rows]
        kept = np.flatnonzero((pair >= 0) & (ago >= 0))
        kept = kept[np.lexsort((-ago[kept], pair[kept]))]
        self.pair, self.ago = pair[kept], ago[kept].astype(np.float64)
        self.lines, units, spend, discount = (
            np.bincount(orders.codes, rows[name])[kept] for name in ("events", "units", "spend", "discount")
        )
        self.units, self.spend, self.discount = (np.maximum(each, 0) / FRACTIONS for each in (units, spend, discount))
        self.count = self.sum(np.ones(len(kept)))

    def sum(self, values: Array) -> Array:
        return np.bincount(self.pair, values, self._size)

    def mean(self, values: Array) -> Array:
        return ratio(self.sum(np.nan_to_num(values)), self.sum(~np.isnan(values)))

    def first(self, values: Array) -> Array:
        return np.where(self.count > 0, np.append(values, 0)[(np.cumsum(self.count) - self.count).astype(int)], np.nan)

    def last(self, values: Array) -> Array:
        return np.where(self.count > 0, np.append(values, 0)[np.cumsum(self.count).astype(int) - 1], np.nan)

    def faded(self, half_life: int) -> Array:
        return np.asarray(0.5 ** (self.ago / half_life))

    @cached_property
    def gaps(self) -> Array:
        """The days since the order before; missing for a first order."""
        return np.where(self.pair == np.append(-1, self.pair[:-1]), np.append(0, self.ago[:-1]) - self.ago, np.nan)


def rhythm(shape: LogShape, horizon: int) -> Iterator[Feature]:
    def feature(name: str, description: str, formula: Callable[[Orders], Array], needs: str = "") -> Feature:
        if needs and needs not in shape.columns:  # a tally that the log cannot supply keeps the feature out
            return Feature(name, "rhythm", description, (Tally("pair", "purchase", needs),), np.asarray)
        return Feature(name, "rhythm", description, (), lambda view: formula(view.once("orders", lambda: Orders(view))))

    yield feature("orders", "orders so far", lambda o: o.count)
    yield feature("days_since_last_order", "days since the last order", lambda o: o.last(o.ago))
    yield feature("days_since_first_order", "days since the first order", lambda o: o.first(o.ago))
    yield feature("orders_last_horizon", f"orders in the last {horizon} days", lambda o: o.sum(o.ago < horizon))
    yield feature("gap_mean", "average days between orders", lambda o: o.mean(o.gaps))
    yield feature("gap_last", "days between the last two orders", lambda o: o.last(o.gaps))
    yield feature("gap_typical", "typical days between orders", lambda o: np.exp(o.mean(np.log(o.gaps))))
    yield feature(
        "gap_evenness", "how evenly orders are spaced", lambda o: np.exp(o.mean(np.log(o.gaps))) / o.mean(o.gaps)
    )
    yield feature("overdue", "the wait since the last order, in average gaps", lambda o: o.last(o.ago) / o.mean(o.gaps))
    for days in HALF_LIVES:
        wording = f"with one {days} days old counting half"
        yield feature(f"orders_faded{days}", f"orders, {wording}", partial(_faded_orders, days))
        yield feature(f"spend_faded{days}", f"spend, {wording}", partial(_faded_spend, days), "spend")
    edges = stretch_edges(horizon, STRETCHES)
    for number, (start, end) in enumerate(pairwise(edges), 1):
        wording = f"orders in earlier years, at the time of year {start + 1} to {end} days ahead"
        yield feature(f"orders_in_season{number}", wording, partial(_in_season, start, end))
    yield feature("order_lines_mean", "products in an average order", lambda o: o.mean(o.lines))
    yield feature("order_lines_last", "products in the last order", lambda o: o.last(o.lines))
    yield feature("order_units_mean", "units in an average order", lambda o: o.mean(o.units), "units")
    yield feature("spend", "spend so far", lambda o: o.sum(o.spend), "spend")
    yield feature(
        "spend_last_horizon", f"spend in the last {horizon} days", lambda o: o.sum(o.spend * (o.ago < horizon)), "spend"
    )
    yield feature("order_value_mean", "value of an average order", lambda o: o.mean(o.spend), "spend")
    yield feature(
        "order_value_typical", "value of a typical order", lambda o: np.expm1(o.mean(np.log1p(o.spend))), "spend"
    )
    yield feature("order_value_first", "value of the first order", lambda o: o.first(o.spend), "spend")
    yield feature("order_value_last", "value of the last order", lambda o: o.last(o.spend), "spend")
    yield feature(
        "discount_to_spend", "discounts against spend", lambda o: ratio(o.sum(o.discount), o.sum(o.spend)), "discount"
    )


def _faded_orders(half_life: int, orders: Orders) -> Array:
    return orders.sum(orders.faded(half_life))


def _faded_spend(half_life: int, orders: Orders) -> Array:
    return orders.sum(orders.faded(half_life) * orders.spend)


def _in_season(start: int, end: int, orders: Orders) -> Array:
    """Orders whose anniversary falls in those days ahead, or near them."""
    middle = (start + end) / 2
    years = np.maximum(np.round((middle + orders.ago) / YEAR), 1)
    outside = np.maximum(np.abs(middle + orders.ago - years * YEAR) - (end - start) / 2, 0)
    return orders.sum(np.exp(-outside / SEASON_BLUR) * (outside < 3 * SEASON_BLUR))
