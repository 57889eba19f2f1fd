"""Gathering the batches of one or more tables into shards, and the rules that need the whole log."""

from collections import Counter

import polars as pl

from rebuy.reading import limits
from rebuy.reading.account import Account, FileReading
from rebuy.reading.days import usable_days
from rebuy.reading.events import Events, Log, daily_digest, shard_of_buyer, with_all_columns, without_empty_columns
from rebuy.reading.ids import anywhere
from rebuy.reading.layout import Layout
from rebuy.reading.overlaps import FILE, without_copies, without_voided
from rebuy.reading.rows import UNREADABLE, VOID, SortedRows, sort_rows
from rebuy.reading.table import Table
from rebuy.support.errors import InputError, listing
from rebuy.support.progress import track
from rebuy.support.spool import Spool, Stored
from rebuy.support.threads import parallel_map

_RUINED_ID = r"^\d[.,]\d+[eE]\+\d\d$"


class Collector:
    def __init__(self, shards: int) -> None:
        self._account = Account()
        self._spool = Spool(on_disk=shards > 1)
        self._shards: list[list[Stored]] = [[] for _ in range(shards)]
        self._digests: list[pl.DataFrame] = []
        self._rejected: list[pl.DataFrame] = []
        self._voided: list[pl.DataFrame] = []
        self._other_actions: Counter[str] = Counter()

    def add(self, table: Table, layout: Layout) -> None:
        self._account.files.append(describe_file(table, layout))
        if layout.source.warning:
            self._account.warn(layout.source.warning)
        batches = [table.whole(layout.headers)] if layout.needs_whole_table else table.batches(layout.headers)

        def prepare(batch: pl.DataFrame) -> tuple[SortedRows, pl.DataFrame, dict[int, Stored]]:
            rows = sort_rows(batch, layout)
            return rows, daily_digest(rows.events), self._split(rows.events, len(self._account.files) - 1)

        filled = (batch for batch in batches if len(batch))
        for rows, digest, parts in track(parallel_map(prepare, filled, min(2, len(self._shards))), "Reading"):
            self._count(table.name, rows)
            self._digests.append(digest)
            for shard, part in parts.items():
                self._shards[shard].append(part)

    def events(self) -> Events:
        account = self._account
        if self._rejected:
            account.rejected = pl.concat(self._rejected)
            check_unreadable(account, len(account.rejected))
        if self._other_actions and all(file.source == "plain table" for file in account.files):
            account.warn(
                f"Rows whose action is {listing(map(repr, self._other_actions), 8)} were left out. rebuy knows view, "
                "cart, favourite and purchase: rename the values, or ignore the column with --column action="
            )
        if len(account.files) > 1:
            self._drop_overlaps()
        digest = pl.concat(self._digests) if self._digests else None
        return Events(Log(self._shards, usable_days(digest, account)), account)

    def _split(self, events: pl.DataFrame, file: int) -> dict[int, Stored]:
        events = without_empty_columns(events).with_columns(pl.lit(file, pl.UInt16).alias(FILE))
        if len(self._shards) == 1:
            return {0: self._spool.store(events)}
        parts = events.with_columns(shard_of_buyer(len(self._shards))).partition_by(
            "shard", as_dict=True, include_key=False
        )
        return {shard: self._spool.store(part) for (shard,), part in parts.items()}

    def _count(self, name: str, rows: SortedRows) -> None:
        self._account.rows_read += len(rows.events) + len(rows.left_out)
        self._account.left_out.update(dict(rows.left_out["reason"].value_counts(sort=True).iter_rows()))
        by_reason = rows.left_out.partition_by("reason", as_dict=True)
        if (unreadable := by_reason.get((UNREADABLE,))) is not None:
            self._rejected.append(unreadable.select(pl.lit(name).alias("file"), "line", reason="detail"))
        if (void := by_reason.get((VOID,))) is not None:
            self._voided.append(
                void.select("buyer_id", "order_id", pl.lit(len(self._account.files) - 1, pl.UInt16).alias(FILE))
            )
        if (other := by_reason.get(("another kind of event",))) is not None:
            self._other_actions.update(other["detail"].unique().sort().head(20))
        self._account.hear_consent(rows.consent)
        buyers = rows.events["buyer_id"]
        if anywhere(buyers, r"\+") and buyers.str.contains(_RUINED_ID).any():
            self._account.warn(
                f"Some buyer ids in {name} look like 1.23E+18: a spreadsheet has rounded them, so different buyers "
                "may now share one. Export again, and do not save the file from a spreadsheet."
            )

    def _drop_overlaps(self) -> None:
        self._digests = []
        for index, parts in enumerate(self._shards):
            if parts:
                rows = with_all_columns(pl.concat([fetch() for fetch in parts], how="diagonal"))
                standing = without_voided(rows, pl.concat(self._voided)) if self._voided else rows
                kept = without_copies(standing, [file.source for file in self._account.files])
                self._account.left_out += Counter(
                    {VOID: len(rows) - len(standing), "also in another file": len(standing) - len(kept)}
                )
                self._shards[index] = [self._spool.store(kept)]
                self._digests.append(daily_digest(kept))


def describe_file(table: Table, layout: Layout) -> FileReading:
    columns = {field: ", ".join(headers) for field, headers in layout.columns.items()}
    return FileReading(table.name, layout.source.name, table.form, columns, layout.date_format, layout.zone)


def check_unreadable(account: Account, unreadable: int) -> None:
    if unreadable > limits.UNREADABLE_SHARE * account.rows_read:
        raise InputError(
            f"{unreadable:,} of {account.rows_read:,} rows are unreadable, more than the "
            f"{limits.UNREADABLE_SHARE:.0%} that rebuy sets aside: {_examples(account.rejected, 3)}. Mend those rows, "
            "or see whether --column, --date-order or --decimal should say how to read them."
        )
    account.warn(f"{unreadable:,} unreadable rows were left out, such as {_examples(account.rejected, 1)}.")


def _examples(rejected: pl.DataFrame, most: int) -> str:
    return "; ".join(f"line {line} of {file}: {reason[:120]}" for file, line, reason in rejected.head(most).iter_rows())
