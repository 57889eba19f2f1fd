"""The standard log: events in shards by buyer, with what came alongside them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import Self, TypeVar, cast

import polars as pl

from rebuy.reading.account import Account
from rebuy.support.spool import Stored

T = TypeVar("T")

ACTIONS = ("view", "cart", "favourite", "purchase")
ACTION = pl.Enum(ACTIONS)
SINGLE_MERCHANT = "shop"
PAIR = ["buyer_id", "merchant_id"]
OPTIONAL_SCHEMA: dict[str, pl.DataType] = {
    **dict.fromkeys(("order_id", "item_id", "category_id", "brand_id", "title"), pl.String()),
    **dict.fromkeys(("quantity", "amount", "discount"), pl.Float64()),
}
EVENT_SCHEMA: dict[str, pl.DataType] = {
    "buyer_id": pl.String(),
    "merchant_id": pl.String(),
    "time": pl.Datetime("us"),
    "action": ACTION,
    **OPTIONAL_SCHEMA,
}
DAY = pl.col("time").dt.date()
IS_PURCHASE = pl.col("action") == "purchase"


def shard_of_buyer(shards: int) -> pl.Expr:
    return (pl.col("buyer_id").hash(seed=1) % shards).alias("shard")


def without_empty_columns(events: pl.DataFrame) -> pl.DataFrame:
    return events.drop(name for name in OPTIONAL_SCHEMA if not events[name].count())


def with_all_columns(events: pl.DataFrame) -> pl.DataFrame:
    """Empty columns are not stored; this puts them back."""
    return events.with_columns(
        **{name: pl.lit(None, kind) for name, kind in OPTIONAL_SCHEMA.items() if name not in events.columns}
    )


def daily_digest(events: pl.DataFrame) -> pl.DataFrame:
    """Per day and action: enough to say what the log holds up to any cutoff without reading it again."""
    merchant = pl.col("merchant_id").hash()
    return events.group_by(DAY.alias("day"), "action").agg(
        pl.len().cast(pl.Int64).alias("events"),
        merchant.min().alias("lowest_merchant"),
        merchant.max().alias("highest_merchant"),
        *(pl.col(name).count().cast(pl.Int64) for name in OPTIONAL_SCHEMA),
    )


@dataclass(frozen=True, repr=False, eq=False)
class Log:
    """The rows, in shards by buyer, on the days that `digest` covers."""

    shards: Sequence[Sequence[Stored]]
    digest: pl.DataFrame

    @property
    def first_day(self) -> date:
        return cast(date, self.digest["day"].min())

    @property
    def last_day(self) -> date:
        return cast(date, self.digest["day"].max())

    @property
    def shard_count(self) -> int:
        return len(self.shards)

    def __len__(self) -> int:
        return int(self.digest["events"].sum())

    def has(self, column: str) -> bool:
        return bool(self.digest[column].sum())

    def until(self, day: date) -> Self:
        """The log as it stood at the end of `day`."""
        return replace(self, digest=self.digest.filter(pl.col("day") <= day))

    def map(self, summarise: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        """A result from each shard's rows, in no fixed order."""
        return (summarise(self.shard(index)) for index in range(self.shard_count))

    def shard(self, index: int) -> pl.DataFrame:
        parts = [fetch() for fetch in self.shards[index]]
        if not parts or not len(self):
            return pl.DataFrame(schema=EVENT_SCHEMA)
        span = datetime.combine(self.first_day, time.min), datetime.combine(self.last_day, time.max)
        frame = pl.concat(parts, how="diagonal").filter(pl.col("time").is_between(*span))
        return with_all_columns(frame).select(*EVENT_SCHEMA)


@dataclass(frozen=True, repr=False, eq=False)
class Events:
    """All that `read_events` read. Large logs stay on disk; `to_polars` loads one whole.

    The pipeline hands out the parts: the rows to an engine, the labels to a task, the account to the run's folder.
    """

    log: Log
    account: Account
    buyers: pl.DataFrame | None = None
    """Buyer profiles, if given."""
    pairs: pl.DataFrame | None = None
    """Supplied pairs with their `label`, if given."""

    @property
    def first_day(self) -> date:
        return self.log.first_day

    @property
    def last_day(self) -> date:
        return self.log.last_day

    def to_polars(self) -> pl.DataFrame:
        return pl.concat(self.log.map(lambda rows: rows))

    def __len__(self) -> int:
        return len(self.log)

    def __repr__(self) -> str:
        return f"<Events: {len(self):,} from {self.first_day} to {self.last_day}>"
