"""Google Analytics 4's event export, whose rows hold lists of items."""

from collections.abc import Sequence

import polars as pl

from rebuy.reading.table import Table, frame_table

REPEATED = "repeated purchase event"
_ITEM = ("item_id", "item_name", "item_brand", "item_category", "price", "quantity", "item_revenue")
_ORDER = ("transaction_id", "purchase_revenue")
_TRANSACTION, _MOMENT = "ecommerce.transaction_id", pl.col("event_timestamp").cast(pl.Int64, strict=False)
_IS_PURCHASE = pl.col("event_name") == "purchase"


def unpack(table: Table) -> Table:
    """A row for each item of each event. Only a transaction's first purchase event stays a purchase."""
    rows = table.whole()
    for name in _ORDER:
        dotted, ecommerce = f"ecommerce.{name}", rows.schema.get("ecommerce")
        if isinstance(ecommerce, pl.Struct) and name in ecommerce.to_schema():
            rows = rows.with_columns(pl.col("ecommerce").struct.field(name).alias(dotted))
    if "ecommerce.transaction_id" in rows.columns:
        transaction = pl.col("ecommerce.transaction_id").cast(pl.String).replace(["(not set)", ""], None)
        is_repeat = transaction.is_not_null() & (_MOMENT.rank("ordinal").over("event_name", transaction) > 1)
        rows = rows.with_columns(transaction, _marked(is_repeat))
    if rows.schema.get("items") == pl.String:
        rows = rows.with_columns(pl.col("items").str.json_decode(pl.List(pl.Struct(dict.fromkeys(_ITEM, pl.String)))))
    items = rows.schema.get("items")
    if isinstance(items, pl.List) and isinstance(items.inner, pl.Struct):
        fields = [
            pl.col("items").struct.field(name).alias(f"items.{name}")
            for name in _ITEM
            if name in items.inner.to_schema()
        ]
        rows = rows.explode("items", empty_as_null=True).with_columns(fields)
    if "items.price" in rows.columns:
        price, units, revenue = (
            pl.col(name).cast(pl.Float64, strict=False) if name in rows.columns else pl.lit(None, pl.Float64)
            for name in ("items.price", "items.quantity", "items.item_revenue")
        )
        rows = rows.with_columns(pl.coalesce(revenue, price * units.fill_null(1)).alias("items.item_revenue"))
    return frame_table(table.name, rows, table.form)


def with_first_purchases_only(tables: Sequence[Table]) -> list[Table]:
    """A transaction's purchase event also repeats in later daily files."""
    columns = ["event_name", "event_timestamp", _TRANSACTION]
    daily = [table for table in tables if set(columns) <= set(table.columns)]
    if len(daily) < 2:
        return list(tables)
    purchases = pl.concat(
        table.whole(columns).filter(_IS_PURCHASE).select(_TRANSACTION, first=_MOMENT) for table in daily
    )
    firsts = purchases.group_by(_TRANSACTION).agg(pl.min("first"))

    def marked(table: Table) -> Table:
        rows = table.whole().join(firsts, on=_TRANSACTION, how="left", maintain_order="left")
        return frame_table(table.name, rows.with_columns(_marked(pl.col("first") < _MOMENT)).drop("first"), table.form)

    return [marked(table) if table in daily else table for table in tables]


def _marked(is_repeat: pl.Expr) -> pl.Expr:
    return pl.when(is_repeat, _IS_PURCHASE).then(pl.lit(REPEATED)).otherwise("event_name").alias("event_name")
