"""What each pair has bought, what sells at its merchant, and the candidates for its next order that follow.

Every tally is a whole number, so that no order of rows or number of shards can change a sum.
"""

from datetime import date

import numpy as np
import polars as pl

from rebuy.reading.events import DAY, IS_PURCHASE, PAIR
from rebuy.support.arrays import Array
from rebuy.support.keys import KeyIndex, joint_keys, text_keys

ONE = 1 << 20  # a whole purchase, in a fading count
_HALF_LIVES = {"fast": 3, "medium": 14, "slow": 60}  # days
_SHELF = {"fast": 4, "medium": 6, "slow": 4, "bought": 3}  # best sellers offered to every pair, by each count
_LOOK_DAYS = 30
_UNSOLD = -8  # the log share of an item that has only been looked at
_EPOCH = date(1970, 1, 1)


class Baskets:
    """One shard's lines with a known item, numbered once so that any day's tallies are a few sums.

    A link is a pair and an item. Views and carts are kept as far back as the `earliest` day to be asked about needs.
    """

    def __init__(self, rows: pl.DataFrame, earliest: date) -> None:
        wanted = pl.col("item_id").is_not_null() & (IS_PURCHASE | ((earliest - DAY).dt.total_days() < _LOOK_DAYS))
        rows = rows.select(*PAIR, "item_id", "time", "action").filter(wanted)
        if (rows["action"] != "purchase").any():  # most looks are by pairs that never bought; a quick hash drops them
            rough = rows["buyer_id"].hash(1) ^ rows["merchant_id"].hash(2)
            rows = rows.filter(rough.is_in(rough.filter(rows["action"] == "purchase").implode()))
        buyer, merchant, item = (text_keys(rows[name]) for name in (*PAIR, "item_id"))
        pair, item = joint_keys([buyer, merchant], len(rows)), joint_keys([merchant, item], len(rows))
        links = KeyIndex(joint_keys([pair, item], len(rows)))
        keys = {"pair": pair, "item": item, "merchant": merchant, "buyer": buyer}
        self._links = rows.select("item_id").with_columns(**keys)[links.first_rows]
        self._pair = KeyIndex(pair[links.first_rows]).codes
        lines = rows.select("action", day=DAY.cast(pl.Int32)).with_columns(link=links.codes)
        self._looks = lines.filter(~IS_PURCHASE)
        self._link, self._day, _ = _distinct(*(lines.filter(IS_PURCHASE)[name].to_numpy() for name in ("link", "day")))
        self._order_pair, self._order_day, self._order = _distinct(self._pair[self._link], self._day)

    def habits(self, day: date) -> pl.DataFrame:
        """The links bought, or lately looked at, by the end of `day`.

        `chances` counts the orders since the item was first bought, `rest` the days since it last was, and `streak`
        fades by orders rather than days.
        """
        today, size = (day - _EPOCH).days, len(self._links)
        past = self._day <= today
        link, age = self._link[past], today - self._day[past]
        orders = np.bincount(self._order_pair[self._order_day <= today], minlength=size)
        ever = np.bincount(self._order_pair, minlength=size)
        since = (np.cumsum(ever) - ever + orders - 1)[self._pair[link]] - self._order[past]  # in orders
        chances, rest = np.zeros(size, np.int64), np.full(size, 1 << 14)
        np.maximum.at(chances, link, since)
        np.minimum.at(rest, link, age)
        looks = self._looks.with_columns(age=today - pl.col("day")).filter(pl.col("age").is_between(0, _LOOK_DAYS - 1))
        viewed = (looks["action"] == "view").to_numpy()
        looked, fresh = looks["link"].to_numpy(), _faded(looks["age"].to_numpy(), 7)

        def total(links: Array, weights: Array | None = None) -> Array:
            return np.bincount(links, weights, size).astype(np.int64)

        return self._links.with_columns(
            **{name: total(link, _faded(age, life)) for name, life in _HALF_LIVES.items()},
            bought=total(link),
            streak=total(link, _faded(since, 3)),
            latest=total(link, since == 0),
            viewed=total(looked, fresh * viewed),
            carted=total(looked, fresh * ~viewed),
            chances=chances,
            rest=rest,
            orders=orders[self._pair],
        ).filter(pl.col("orders") > 0, pl.any_horizontal(pl.col("bought", "viewed", "carted") > 0))

    def next_orders(self, day: date, horizon: int) -> pl.DataFrame:
        """The items in the first order after `day`, of pairs that had bought by then and did so within the horizon."""
        wait, pair = self._order_day - (day - _EPOCH).days, self._order_pair
        is_next = np.zeros(len(pair), bool)
        is_next[1:] = (pair[1:] == pair[:-1]) & (wait[:-1] <= 0) & (wait[1:] > 0) & (wait[1:] <= horizon)
        return self._links[self._link[is_next[self._order]]].select("pair", "item")


def _distinct(codes: Array, days: Array) -> tuple[Array, Array, Array]:
    """The distinct codes and days, sorted, and each row's place among them."""
    first = days.min(initial=0)
    keys = pl.Series((codes.astype(np.int64) << 32) + (days - first))
    both, places = keys.unique().sort().to_numpy(), keys.rank("dense").to_numpy().astype(np.int64) - 1
    return both >> 32, (both & 0xFFFFFFFF) + first, places


def _faded(age: Array, half_life: float) -> Array:
    return np.asarray(np.ceil(ONE * 0.5 ** (np.arange(age.max(initial=0) + 1) / half_life))[age])


def sales(habits: pl.DataFrame) -> pl.DataFrame:
    """One shard's tallies by item, for `summed` to add to the others'."""
    return summed(habits.filter(pl.col("bought") > 0).with_columns(buyers=pl.lit(1, pl.Int64)))


def summed(sales: pl.DataFrame) -> pl.DataFrame:
    counts = pl.col("buyers", "bought", "chances", *_HALF_LIVES)
    return sales.group_by("item").agg(pl.col("merchant", "item_id").first(), counts.sum())


def catalogue(sales: pl.DataFrame) -> pl.DataFrame:
    """Each item's standing at its merchant, and whether it is on the shelf that every pair is offered."""

    def share(name: str, one: int) -> pl.Expr:
        return ((pl.col(name) + one / 2) / (pl.col(name).sum().over("merchant") + 5 * one)).log()

    again, chances = pl.col("bought") - pl.col("buyers"), pl.col("chances")
    usual = (again.sum().over("merchant") + 1) / (chances.sum().over("merchant") + 10)
    leads = (pl.col(name).rank("ordinal", descending=True).over("merchant") <= top for name, top in _SHELF.items())
    return sales.sort("item").select(
        "item",
        "merchant",
        "item_id",
        sold="bought",
        on_shelf=pl.any_horizontal(leads),
        **{f"sells_{name}": share(name, ONE).cast(pl.Float32) for name in _HALF_LIVES},
        sells_ever=share("bought", 1).cast(pl.Float32),
        rebought=((again + 20 * usual) / (chances + 20)).log().cast(pl.Float32),
    )


def candidates(pairs: pl.DataFrame, habits: pl.DataFrame, catalogue: pl.DataFrame) -> pl.DataFrame:
    """For each `pair` (with its `merchant`): its own items, and its merchant's shelf."""
    bought = pl.col("bought")
    totals = habits.group_by("pair").agg(
        pl.col("orders").first(),
        lines=bought.sum(),
        repeats=(bought - 1).clip(0).sum(),
        all_streak=pl.col("streak").sum(),
        all_slow=pl.col("slow").sum(),
    )
    shelf = pairs.join(catalogue.filter("on_shelf").select("merchant", "item", "item_id"), on="merchant")
    both = pl.concat(
        [habits.drop("buyer", "orders"), shelf.join(habits, on=["pair", "item"], how="anti")], how="diagonal"
    )
    return (
        both.drop("merchant")
        .join(totals, on="pair", how="left")
        .join(catalogue.drop("merchant", "item_id", "on_shelf"), on="item", how="left")
        .with_columns(pl.col("^(sells_.*|rebought)$").fill_null(_UNSOLD))
        .fill_null(0)
    )
