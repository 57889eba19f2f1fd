"""`read_events`: the way in for every log."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date
from math import ceil
from pathlib import Path
from typing import Any

import polars as pl

from rebuy.reading.account import Account
from rebuy.reading.collector import Collector
from rebuy.reading.columns import known_headers, recognise
from rebuy.reading.contacts import hear_consent, hear_contacts
from rebuy.reading.databases import Database, without_password
from rebuy.reading.days import settle_days
from rebuy.reading.events import Events, Log
from rebuy.reading.files import Files
from rebuy.reading.formats import memory_table, open_file, refusing_damage
from rebuy.reading.ga4 import with_first_purchases_only
from rebuy.reading.layout import settle_layouts
from rebuy.reading.options import ReadOptions
from rebuy.reading.parts import as_part
from rebuy.reading.sidecars import read_buyers, read_pairs
from rebuy.reading.table import Table, frame_table
from rebuy.reading.tmall import find_tmall
from rebuy.reading.workbooks import choose_sheets
from rebuy.support.errors import InputError
from rebuy.support.units import GB, parse_memory

SHARD_ROWS, FEWEST_SHARD_ROWS = 2_000_000, 100_000
BASE_BYTES = 600 << 20  # the libraries, and a block being read
BYTES_PER_SHARD_ROW = 2_000  # over all the shards that are in hand at once
BYTES_PER_LOG_ROW = 25  # the summed profiles


def read_events(
    log: Any,
    *,
    columns: Mapping[str, str] | None = None,
    buyers: Any = None,
    pairs: Any = None,
    timezone: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    memory: str | float | None = None,
    values: Mapping[str, Mapping[str, Any]] | None = None,
    encoding: str | None = None,
    sheets: Sequence[str] = (),
    last_day: str | date | None = None,
    strict: bool = False,
    use: Sequence[str] = (),
    known_at: Mapping[str, str] | None = None,
    query: str | None = None,
    from_table: str | None = None,
) -> Events:
    """Read a log from a path, a list of paths, a database, or a pandas, Polars or Arrow table.

    Args:
        log: Files, folders, zips, a Tmall folder, a database's URL or file, or tables.
        columns: Headers for fields, where the usual names do not apply: `{"merchant_id": "Vendor"}`.
        buyers: A table of buyer profiles.
        pairs: A table of pairs with a `label`, in place of cohorts derived from the log.
        timezone: The shop's zone, for times that carry an offset or are in UTC.
        date_order: `day-first`, `month-first` or `year-first`, where the dates do not show it.
        decimal: `point` or `comma`, where the numbers do not show it.
        memory: What work on this log may use, such as `4GB`. It sizes the shards.
        values: What a field's values mean: `{"status": {"Storniert": "cancelled"}}`.
        encoding: That of text files, such as `cp1252`. By default it is detected.
        sheets: The sheets of a workbook that hold orders.
        last_day: The last day that the export covers. Later rows are left out.
        strict: Refuse a guess, where it would otherwise be a warning.
        use: Headers of the shop's own columns that are to become features.
        known_at: For such a column that is filled in later, the header of that day: `{"Stars": "Reviewed on"}`.
        query: The SQL that selects a database's orders.
        from_table: Or the table that holds them.

    >>> events = rebuy.read_events("orders.csv", timezone="Europe/Paris")
    >>> events.last_day
    datetime.date(2024, 11, 27)
    """
    how = dict(values or {}), encoding, as_list(sheets), str(last_day) if last_day else None, strict
    more = as_list(use), dict(known_at or {}), query, from_table
    return read_log(
        log, ReadOptions(dict(columns or {}), timezone, date_order, decimal, memory, *how, *more), buyers, pairs
    )


def read_log(
    log: Any,
    options: ReadOptions,
    buyers: Any = None,
    pairs: Any = None,
    earlier: Mapping[str, Any] | None = None,
    shard_rows: int | None = None,
) -> Events:
    """With `earlier`, a run's options, a later export of that shop is read so that its ids and days mean the same."""
    account = Account(options.strict)
    with Files(account.unused) as files:
        named = {**(earlier or {}).get("columns", {}), **options.columns}
        if earlier and not (options.query or options.from_table):
            options = replace(options, query=earlier.get("query"), from_table=earlier.get("from_table"))
        tables = open_tables(log, "the log", replace(options, columns=named), files, account)
        options = options.after(earlier, tables) if earlier else options
        if tmall := find_tmall(tables):
            tables = tmall.logs
            buyers, pairs = tmall.sidecars(buyers, pairs)
            account.unused += tmall.unused
        layouts = settle_layouts(tables, options, account)
        rows, memory = sum(table.estimated_rows for table in tables), parse_memory(options.memory)
        shards = max(1, ceil(rows / (shard_rows or _shard_rows(rows, memory))))
        collector = Collector(shards, account, len({table.data_set or id(table) for table in tables}) > 1)
        for table, layout in zip(tables, layouts, strict=True):
            collector.add(table, layout)
    digest, stored = settle_days(collector.finish(), account, options.last_day)
    return with_side_tables(Events(Log(collector.shards, digest, stored=stored), account), options, buyers, pairs)


def _shard_rows(rows: int, memory: int) -> int:
    fixed = BASE_BYTES + BYTES_PER_LOG_ROW * rows
    if (least := fixed + BYTES_PER_SHARD_ROW * min(rows, FEWEST_SHARD_ROWS)) > memory:
        raise InputError(
            f"A log of about {rows:,} rows needs at least {least / GB:.1f} GB, and the limit is {memory / GB:.1f} GB. "
            "Raise --memory, or use --engine spark."
        )
    return max(1, min(SHARD_ROWS, (memory - fixed) // BYTES_PER_SHARD_ROW))


def with_side_tables(events: Events, options: ReadOptions, buyers: Any, pairs: Any) -> Events:
    """Read the profiles and the pairs, and record what the user said about the log."""
    account, in_log = events.account, events.account.files[0].columns
    account.options = asdict(options)
    for name, given in (("buyers", buyers), ("pairs", pairs)):
        if files := [str(part) for part in as_list(given) if isinstance(part, str | os.PathLike)]:
            account.options[name] = list(map(without_password, files))
    if buyers is not None:
        buyers = read_buyers(one_table(buyers, "the buyer profiles", options), in_log, options.decimal)
        hear_consent(buyers, options, account)
        hear_contacts(buyers, options, account)
        ids = buyers["buyer_id"].implode()
        if not any(events.log.map(lambda rows: rows["buyer_id"].is_in(ids).any())):
            raise InputError("No buyer in the profiles is in the log. Check that both write their ids the same way.")
    if pairs is not None:
        pairs = read_pairs(one_table(pairs, "the pairs", options), in_log, options)
    return replace(events, buyers=buyers, pairs=pairs)


def one_table(given: Any, name: str, options: ReadOptions) -> Table:
    with Files() as files:
        tables = open_tables(given, name, replace(options, sheets=(), query=None, from_table=None), files, Account())
        return frame_table(tables[0].name, pl.concat([table.whole() for table in tables], how="diagonal_relaxed"))


def open_tables(given: Any, name: str, options: ReadOptions, files: Files, account: Account) -> list[Table]:
    parts = as_list(given)
    if not parts:
        raise InputError(f"No file was given for {name}. Name at least one.")
    tables, is_known = [], known_headers(options.columns)
    for part in parts:
        if not isinstance(part, str | os.PathLike):
            tables.append(_unpacked(memory_table(part, name)))
            continue
        if database := Database.at(part):
            tables.append(database.read(options.query, options.from_table))
            continue
        for file in files.find(Path(part).expanduser()):
            found = choose_sheets(open_file(file, is_known, options.encoding), options.sheets, is_known, account)
            tables += [as_part(_unpacked(table), file.name) for table in found]
    return with_first_purchases_only(tables)


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _unpacked(table: Table) -> Table:
    source = recognise(table.columns)
    with refusing_damage(table.name, f"a {source.name} export"):
        return source.unpack(table) if source.unpack else table
