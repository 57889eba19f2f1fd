"""A shard's events rolled up by day and keyed by hashes. One roll-up serves every cutoff."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import polars as pl

from rebuy.reading.events import ACTIONS, DAY, KNOWN, OWN, OWN_COLUMNS
from rebuy.support.arrays import Array
from rebuy.support.keys import KeyIndex, joint_keys, text_keys, writable

Dimensions = tuple[str, ...]

ANY = "any"
ID_DIMENSIONS = ("buyer", "merchant", "order", "item", "category", "brand")
GROUP_DIMENSIONS = ("age", "gender")
SUMS = {"units": "quantity", "spend": "amount", "discount": "discount"}
# Amounts are summed as whole ten-thousandths, so that a sum is the same in any order and over any shards.
FRACTIONS = 10_000
NUMBER = "number of "  # before the name of an own column
NO_VALUE = "(none)"


def roll_up(events: pl.DataFrame) -> pl.DataFrame:
    """A row for each buyer, day, action and set of ids, sorted by buyer and day. Empty columns are left out."""
    filled = [name for name in ID_DIMENSIONS if name in ("buyer", "merchant") or events[f"{name}_id"].count()]
    columns = {name: text_keys(events[f"{name}_id"]) for name in filled}
    columns["day"] = events.select(DAY.cast(pl.Int32)).to_series().to_numpy()
    columns["action"] = events["action"].to_physical().to_numpy().astype(np.uint8)
    moment = (columns["day"].astype(np.uint64) << 3) + columns["action"] + 1
    apart = [np.maximum(columns[name], 1) for name in filled]
    for cells in events.select(OWN_COLUMNS):
        if cells.dtype == pl.Date:
            columns[cells.name] = cells.to_physical().fill_null(0).to_numpy()
        else:
            columns[cells.name] = text_keys(cells.fill_null(NO_VALUE))
            columns[NUMBER + cells.name] = cells.cast(pl.Float32, strict=False).to_numpy()
        apart.append(columns[cells.name].astype(np.uint64) + 1)
    rows = KeyIndex(joint_keys([moment, *apart], len(events)))
    sums = {"events": np.bincount(rows.codes, minlength=len(rows)).astype(np.int32)}
    for name, source in SUMS.items():
        if events[source].count():
            values = np.rint(events[source].fill_null(float(name == "units")).to_numpy() * FRACTIONS)
            sums[name] = np.bincount(rows.codes, values, len(rows))  # type: ignore[assignment]
    buyers = KeyIndex(columns["buyer"][rows.first_rows]).codes.astype(np.int64)
    order = np.argsort((buyers << 32) + columns["day"][rows.first_rows])
    kept = rows.first_rows[order]
    return pl.DataFrame(
        {name: column[kept] for name, column in columns.items()}
        | {name: column[order] for name, column in sums.items()}
    )


class BuyerGroups:
    """Each buyer's age group and gender, as keys."""

    def __init__(self, profiles: pl.DataFrame | None) -> None:
        profiles = pl.DataFrame(schema={"buyer_id": pl.String}) if profiles is None else profiles
        self._buyers = KeyIndex(text_keys(profiles["buyer_id"]))
        if "age" in profiles.columns:  # ages in years are grouped by decade; anything else is a group already
            years = pl.col("age").cast(pl.Float64, strict=False)
            profiles = profiles.with_columns(
                age=pl.when(years >= 10).then((years // 10 * 10).cast(pl.String)).otherwise("age")
            )
        self._groups = {
            name: np.append(text_keys(profiles[name]), np.uint64(0))
            for name in GROUP_DIMENSIONS
            if name in profiles.columns
        }

    def of(self, dimension: str, buyers: Array) -> Array:
        if dimension not in self._groups:
            return np.zeros(len(buyers), np.uint64)
        return self._groups[dimension][self._buyers.find(buyers)]


class Rows:
    """Some rows of a roll-up. Columns, joint keys and their numberings are made on first use, and kept."""

    def __init__(self, source: Mapping[str, Array], groups: BuyerGroups, chosen: Array | None = None) -> None:
        self._source, self._groups, self._chosen = source, groups, chosen
        self._within: tuple[Rows, Array] | None = None
        self._columns: dict[str, Array] = {}
        self._indexes: dict[Dimensions, KeyIndex] = {}

    def __len__(self) -> int:
        return len(self._source["buyer"] if self._chosen is None else self._chosen)

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            self._columns[name] = self._column(name)
        return self._columns[name]

    def keys(self, dimensions: Dimensions) -> Array:
        return joint_keys([self[name] for name in sorted(dimensions)], len(self))

    def index(self, dimensions: Dimensions) -> KeyIndex:
        dimensions = tuple(sorted(set(dimensions)))
        if dimensions not in self._indexes:
            self._indexes[dimensions] = KeyIndex(self.keys(dimensions))
        return self._indexes[dimensions]

    def is_known(self, own: str, day: int) -> Array:
        """Whether each row's value in an own column was known by then."""
        return self[KNOWN + own.removeprefix(OWN)] <= max(day, 0)

    def where(self, keep: Array, is_whole_action: bool = False) -> "Rows":
        chosen = np.flatnonzero(keep)
        rows = Rows(self._source, self._groups, chosen if self._chosen is None else self._chosen[chosen])
        rows._within = None if is_whole_action else (self, chosen)
        return rows

    @cached_property
    def first_two_days(self) -> tuple[Array, Array]:
        """For each row, the first and the second day on which its pair appears, among all rows of the action."""
        if self._within:
            wider, chosen = self._within
            return wider.first_two_days[0][chosen], wider.first_two_days[1][chosen]
        pairs, day, never = self.index(("buyer", "merchant")), self["day"], np.iinfo(np.int32).max
        first = day[pairs.first_rows][pairs.codes]
        second = np.full(len(pairs), never, np.int32)
        np.minimum.at(second, pairs.codes, np.where(day > first, day, never))
        return first, second[pairs.codes]

    def _column(self, name: str) -> Array:
        if name in self._source:
            column = self._source[name] if self._chosen is None else self._source[name][self._chosen]
            return column.astype(np.float64) if name == "events" else writable(column)
        if name in GROUP_DIMENSIONS:
            return self._groups.of(name, self["buyer"])
        if name == "date":
            return self["day"].astype(np.uint64)
        if name == "visit":
            return self.keys(("buyer", "date"))
        return np.zeros(len(self), np.float64 if name in SUMS else np.uint64)


class Shard:
    """A roll-up, split by action on demand."""

    def __init__(self, rolled: pl.DataFrame, groups: BuyerGroups) -> None:
        self.groups = groups
        self._by_action = {ANY: Rows({column.name: column.to_numpy() for column in rolled}, groups)}

    def rows(self, action: str) -> Rows:
        if action not in self._by_action:
            everything = self._by_action[ANY]
            keep = everything["action"] == ACTIONS.index(action)
            self._by_action[action] = everything if keep.all() else everything.where(keep, is_whole_action=True)
        return self._by_action[action]
