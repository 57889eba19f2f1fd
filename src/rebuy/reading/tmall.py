"""The IJCAI-15 Tmall competition's files, in both of their formats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import polars as pl

from rebuy.reading.ids import are_whole_numbers
from rebuy.reading.table import BROKEN, LINE, Table
from rebuy.support.errors import InputError

DOUBLE_11 = date(2014, 11, 11)
HORIZON = 180
ACTIONS = {"0": "view", "1": "cart", "2": "purchase", "3": "favourite"}

_LOG_COLUMNS = ["user_id", "merchant_id", "item_id", "cat_id", "brand_id", "time_stamp", "action_type"]
_PAIR = ["user_id", "merchant_id"]


@dataclass(frozen=True)
class TmallFiles:
    logs: list[Table]
    buyers: pl.DataFrame | None
    pairs: pl.DataFrame | None
    unused: list[str]

    def sidecars(self, buyers: Any, pairs: Any) -> tuple[Any, Any]:
        """The user's own tables, or else the competition's."""
        return self.buyers if buyers is None else buyers, self.pairs if pairs is None else pairs


def find_tmall(tables: Sequence[Table]) -> TmallFiles | None:
    """Sort the competition's files by their headers; None if these tables are something else."""

    def having(*columns: str) -> list[Table]:
        return [table for table in tables if set(columns) <= set(table.columns)]

    packed = having(*_PAIR, "activity_log")
    if logs := having("user_id", "cat_id", "time_stamp", "action_type"):
        profiles = [table for table in having("user_id", "age_range", "gender") if table not in packed]
        labelled = [table for table in having(*_PAIR, "label") if table not in packed]
        wanted = having(*_PAIR, "prob")
        wanted = [table for table in wanted if "test" in table.name.rsplit("/", 1)[-1]] or wanted
    elif packed:
        logs, profiles, labelled, wanted = list(map(_unpacked, packed)), packed, packed, []
    else:
        return None
    pairs = [_whole(table, [*_PAIR, "label"]) for table in labelled]
    pairs += [_whole(table, _PAIR).with_columns(label=pl.lit(None, pl.String)) for table in wanted]
    buyers = [_whole(table, ["user_id", "age_range", "gender"]) for table in profiles]
    return TmallFiles(
        logs,
        _with_unknowns_blank(pl.concat(buyers)) if buyers else None,
        pl.concat(pairs).filter(pl.col("label").ne_missing("-1")) if pairs else None,  # -1 marks mere history
        [
            table.name
            for table in tables
            if table.name not in {each.name for each in (*logs, *profiles, *labelled, *wanted)}
        ],
    )


def mend_log(rows: pl.DataFrame) -> pl.DataFrame:
    """Turn `mmdd` into a date, and undo what pandas does to ids."""
    stamps = rows["time"].cast(pl.String)
    days = {stamp: _day(stamp) for stamp in stamps.drop_nulls().unique()}
    if all(days.values()):
        time = stamps.replace_strict(days, default=None, return_dtype=pl.Date)
    else:  # as text, so that the unreadable ones can be quoted
        time = stamps.replace({stamp: str(day) for stamp, day in days.items() if day})
    ids = [name for name in rows.columns if name.endswith("_id") and rows[name].dtype == pl.String]
    return rows.with_columns(time, *(_whole_number(name) for name in ids if not are_whole_numbers(rows[name])))


def _day(stamp: str) -> date | None:
    try:
        return date(DOUBLE_11.year, *divmod(int(stamp.removesuffix(".0")), 100))
    except (ValueError, OverflowError):
        return None


def _whole_number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.String).str.strip_chars().str.strip_suffix(".0").replace("", None)


def _whole(table: Table, columns: list[str]) -> pl.DataFrame:
    if absent := [name for name in columns if name not in table.columns]:
        raise InputError(f"{table.name} has no column {absent[0]}, as a Tmall file should. Download it again.")
    return table.whole_and_intact(columns).select(map(_whole_number, columns))


def _with_unknowns_blank(buyers: pl.DataFrame) -> pl.DataFrame:
    age, gender = pl.col("age_range").replace({"0": None, "8": "7"}), pl.col("gender").replace("2", None)
    return buyers.select("user_id", age, gender).unique("user_id", maintain_order=True)


def _unpacked(table: Table) -> Table:
    """Format 2, a row per pair, as a log with a row per event."""

    def batches(chosen: Sequence[str]) -> Iterator[pl.DataFrame]:
        for batch in table.batches([*_PAIR, "activity_log"]):
            parts = pl.col("activity_log").str.split_exact(":", 4).struct.rename_fields(_LOG_COLUMNS[2:])
            events = batch.drop_nulls("activity_log").with_columns(pl.col("activity_log").str.split("#"))
            yield events.explode("activity_log").with_columns(parts).unnest("activity_log")[[*chosen, LINE, BROKEN]]

    rows = table.estimated_rows * 5
    return replace(table, columns=_LOG_COLUMNS, estimated_rows=rows, batches=batches, form="Tmall format 2")
