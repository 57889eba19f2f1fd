"""Each pair's view of its buyer's activity, as three sequences of days: views (with carts), purchases, favourites."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import polars as pl

from rebuy.features.rollup import ANY, FRACTIONS, GROUP_DIMENSIONS, Shard
from rebuy.support.arrays import Array
from rebuy.support.keys import text_keys

KINDS = 3
MOST_DAYS, MOST_EVENTS_A_DAY = 12, 8
_KIND_OF_ACTION = np.array([0, 0, 2, 1], np.int8)
_IDS = ("item", "brand", "category")
_DAY = ["kind", "days_before"]
_MEASURES = ("count", "products", "units", "spend")
TOTALS = 2 * len(_MEASURES)


@dataclass(frozen=True, repr=False, eq=False)
class EventSequences:
    """Sequences for some pairs, from `rebuy.event_sequences`. Index it as you would the rows of an array."""

    rows: Array
    """Which of the stored pairs these are; the other arrays are shared between selections."""
    starts: Array
    people: Array
    """Each pair's age group, gender and merchant."""
    ids: Array
    kind: Array
    step: Array
    days_before: Array
    here: Array
    count: Array
    totals: Array
    """The log1p of the whole day's measures, none cut off: at the pair's merchant, then at all."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Array | slice | list[int]) -> "EventSequences":
        return replace(self, rows=self.rows[rows])

    @property
    def shape(self) -> tuple[int]:
        """With this, scikit-learn's splitters index the sequences as one array."""
        return (len(self),)

    def events(self) -> tuple[Array, Array]:
        """For each event of these pairs, its pair's position here and its own in the stored arrays."""
        lengths = self.starts[self.rows + 1] - self.starts[self.rows]
        row = np.repeat(np.arange(len(self)), lengths)
        return row, np.arange(len(row)) + (self.starts[self.rows] - (np.cumsum(lengths) - lengths))[row]

    def common_ids(self, column: int, least: int, most: int) -> Array:
        """The keys that at least `least` pairs have met, in a column of `ids` followed by `people`."""
        row, event = self.events() if column < len(_IDS) else (self.rows, self.rows)
        keys = self.ids[event, column] if column < len(_IDS) else self.people[event, column - len(_IDS)]
        met = pl.DataFrame({"row": row, "key": keys}).filter(pl.col("key") != 0).unique()["key"].value_counts()
        return met.filter(pl.col("count") >= least).top_k(most, by=["count", "key"])["key"].sort().to_numpy()

    @cached_property
    def summed(self) -> Array:
        """For each pair and sequence: its days and its days at the merchant, and the sums of their totals."""
        sums = []
        for start in range(0, max(len(self), 1), 10_000):
            row, event = (part := self[start : start + 10_000]).events()
            slot = row * KINDS + self.kind[event]
            opens_day = np.diff(slot * MOST_DAYS + self.step[event], prepend=-1) != 0
            totals = np.expm1(self.totals[event[opens_day]].astype(np.float32))
            columns = [np.ones(len(totals)), totals[:, 0] > 0, *totals.T]
            by_slot = [np.bincount(slot[opens_day], each, len(part) * KINDS) for each in columns]
            sums.append(np.column_stack(by_slot).reshape(len(part), KINDS * len(columns)))
        return np.concatenate(sums).astype(np.float32)

    def arrays(self) -> list[Array]:
        row, event = self.events()
        return [row, self.people[self.rows], *(getattr(self, field.name)[event] for field in fields(self)[3:])]

    @classmethod
    def invented(cls, pairs: int) -> "EventSequences":
        """One event for each pair, to check a loaded model with."""
        rows, zeros = np.arange(pairs), np.zeros((pairs, len(_IDS)), np.uint64)
        kind, step = (rows % KINDS).astype(np.int8), np.zeros(pairs, np.int8)
        totals = np.ones((pairs, TOTALS), np.float16)
        return cls(rows, np.arange(pairs + 1), zeros, zeros, kind, step, rows, rows % 2 == 0, rows + 1.0, totals)

    @classmethod
    def joined(cls, parts: Sequence[tuple[Array, "EventSequences"]]) -> "EventSequences":
        """One collection from whole parts, each with the row numbers that its pairs are to have."""
        lengths = np.concatenate([np.diff(part.starts) for _, part in parts])
        stored = {
            field.name: np.concatenate([getattr(part, field.name) for _, part in parts]) for field in fields(cls)[2:]
        }
        return cls(np.argsort(np.concatenate([rows for rows, _ in parts])), np.append(0, np.cumsum(lengths)), **stored)


def build_sequences(shard: Shard, pairs: pl.DataFrame, cutoff: int) -> EventSequences:
    """Keeps a sequence's latest days and a day's commonest events, those at the pair's own merchant first."""
    wanted = pl.DataFrame({side: text_keys(pairs[f"{side}_id"]) for side in ("buyer", "merchant")}).with_row_index(
        "row"
    )
    rows = shard.rows(ANY)
    rows = rows.where(np.isin(rows["buyer"], wanted["buyer"].to_numpy()) & (rows["day"] <= cutoff))
    events = pl.DataFrame(
        {name: rows[name] for name in ("buyer", "merchant", *_IDS)}
        | {
            "kind": _KIND_OF_ACTION[rows["action"]],
            "days_before": cutoff - rows["day"],
            "count": rows["events"].astype(np.float32),
            **{name: np.maximum(rows[name], 0) for name in ("units", "spend")},
        }
    )
    own = events.join(wanted, on=["buyer", "merchant"]).with_columns(here=True)
    # Cut before the join, which copies a buyer's events to each of their pairs.
    others = (
        _cut(events.with_columns(here=False), "buyer")
        .join(wanted, on="buyer")
        .filter(pl.col("merchant") != pl.col("merchant_right"))
    )
    kept = _cut(pl.concat([own, others.select(own.columns)]), "row")
    kept = kept.with_columns(step=(pl.col("days_before").rank("dense").over("row", "kind") - 1).cast(pl.Int8))
    days = kept.select("row", "buyer", *_DAY)
    totals = [
        days.join(_daily_totals(table, owner), on=[owner, *_DAY], how="left", maintain_order="left")[list(_MEASURES)]
        for table, owner in ((own, "row"), (events, "buyer"))
    ]
    people = [shard.groups.of(name, wanted["buyer"].to_numpy()) for name in GROUP_DIMENSIONS]
    return EventSequences(
        rows=np.arange(len(pairs)),
        starts=np.searchsorted(kept["row"].to_numpy(), np.arange(len(pairs) + 1)),
        people=np.column_stack([*people, wanted["merchant"].to_numpy()]),
        ids=np.column_stack([kept[name].to_numpy() for name in _IDS]),
        **{name: kept[name].to_numpy() for name in ("kind", "step", "days_before", "here", "count")},
        totals=np.hstack([np.log1p(each.fill_null(0).to_numpy()) for each in totals]).astype(np.float16),
    )


def _daily_totals(events: pl.DataFrame, owner: str) -> pl.DataFrame:
    return events.group_by(owner, *_DAY).agg(pl.sum("count"), pl.sum("units", "spend") / FRACTIONS, products=pl.len())


def _cut(events: pl.DataFrame, owner: str) -> pl.DataFrame:
    day = [owner, *_DAY]
    priority = pl.col("days_before") - 100_000 * pl.col("here").any().over(day).cast(pl.Int32)
    events = events.with_columns(priority=priority).filter(
        pl.col("priority").rank("dense").over(owner, "kind") <= MOST_DAYS
    )
    events = events.sort(*day, ~pl.col("here"), -pl.col("count"), *_IDS, "merchant")
    return events.filter(pl.int_range(pl.len()).over(day) < MOST_EVENTS_A_DAY).drop("priority")
