"""Exports that overlap: what several hold counts once, and what one of them cancels is cancelled in all."""

from collections.abc import Mapping

import polars as pl

from rebuy.reading.events import DAY, with_all_columns

DATA_SET = "__data_set"  # a file or a sheet; or all the parts of one table, which never overlap
COPY = "also in another file"
_ORDER = ["buyer_id", "order_id"]


def without_overlaps(rows: pl.DataFrame, sources: Mapping[int, str]) -> pl.DataFrame:
    """`sources` has each data set's kind of export."""
    rows = with_all_columns(rows)
    line, is_whole = [*_ORDER, "item_id", DATA_SET], pl.col("cancelled").is_not_null().all().over(*_ORDER, DATA_SET)
    cancelled = rows.select(*_ORDER, item="item_id", elsewhere="cancelled", where=DATA_SET, is_whole=is_whole)
    elsewhere = rows.select(line).join(cancelled.drop_nulls("elsewhere").unique(), on=_ORDER)
    applies = (pl.col("where") != pl.col(DATA_SET)) & (pl.col("is_whole") | (pl.col("item") == pl.col("item_id")))
    elsewhere = elsewhere.filter(applies).group_by(line).agg(pl.min("elsewhere"))
    rows = rows.join(elsewhere, on=line, how="left", nulls_equal=True, maintain_order="left")
    rows = rows.with_columns(cancelled=pl.min_horizontal("cancelled", "elsewhere")).drop("elsewhere")
    never_stood = (pl.col("cancelled") <= DAY).fill_null(False)
    return pl.concat([_without_copies(rows.filter(~never_stood), sources), rows.filter(never_stood)]).drop(DATA_SET)


def numbered_orders(rows: pl.DataFrame) -> pl.DataFrame:
    """Each order's number and time, its buyer and its data set, as hashes so that all shards' fit in memory."""
    numbered = with_all_columns(rows).drop_nulls("order_id")
    return numbered.select(
        DATA_SET, order=pl.struct("order_id", "time").hash(), buyer=pl.col("buyer_id").hash()
    ).unique()


def with_another_buyer(orders: pl.DataFrame) -> int:
    """How many of `numbered_orders` stand in two data sets under different buyers, and so are not seen as copies."""
    met = orders.group_by("order").agg(pl.col("buyer", DATA_SET).n_unique())
    return len(met.filter(pl.col("buyer") > 1, pl.col(DATA_SET) > 1))


def _without_copies(rows: pl.DataFrame, sources: Mapping[int, str]) -> pl.DataFrame:
    """Identical rows inside one data set are all kept; another adds only the rows that it has more of."""
    if len(set(sources.values())) > 1:  # such as orders and their items: the more detailed one speaks for an order
        rows = rows.with_columns(source=pl.col(DATA_SET).replace_strict(sources, return_dtype=pl.String))
        rows = rows.with_columns(
            detail=pl.len().over(*_ORDER, "source") + pl.col("item_id").count().over(*_ORDER, "source")
        )
        best = pl.col("source").sort_by("detail", "source").last().over(_ORDER)
        rows = rows.filter(pl.col("order_id").is_null() | (pl.col("source") == best)).drop("source", "detail")
    # Between exports a numbered order's amounts and time zone can change, or else its products' names.
    has_no_number = pl.col("order_id").is_null()
    by_item: list[str | pl.Expr] = [
        "item_id",
        *(pl.when(has_no_number).then(name).alias(name) for name in ("time", "amount", "quantity")),
    ]
    by_money: list[str | pl.Expr] = [
        "time",
        "amount",
        "quantity",
        pl.when(pl.col("amount").is_null() | has_no_number).then("item_id"),
    ]
    rows = rows.sort(DATA_SET, descending=True, maintain_order=True)
    for line in (by_item, by_money):
        rows = rows.with_columns(identity=pl.struct(*_ORDER, "merchant_id", "action", *line).hash())
        rows = rows.with_columns(copy=pl.int_range(pl.len()).over("identity", DATA_SET))
        rows = rows.unique(["identity", "copy"], keep="first", maintain_order=True)
    return rows.drop("identity", "copy")


def doubled_orders(events: pl.DataFrame) -> pl.Series:
    """The orders that stand whole in two places of one table, as when one export is pasted under another."""
    order = events["order_id"]
    if not order.count() or (runs := order.rle_id()).n_unique() == order.n_unique():
        return order.clear()
    lines = events.select("order_id", line=pl.struct("buyer_id", "time", "item_id", "amount").hash() // 2**20, run=runs)
    places = lines.filter(events["action"] == "purchase").drop_nulls().group_by("order_id", "run").agg(pl.sum("line"))
    orders = places.group_by("order_id").agg(is_doubled=(pl.len() > 1) & (pl.col("line").n_unique() == 1))
    return orders.filter("is_doubled")["order_id"].sort()
