"""`read_events`: the way in for every log."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path
from typing import Any

import polars as pl

from rebuy.reading.collector import Collector
from rebuy.reading.columns import known_headers, recognise
from rebuy.reading.events import Events
from rebuy.reading.files import find_files
from rebuy.reading.formats import memory_table, open_file, refusing_damage
from rebuy.reading.layout import ReadOptions, settle_layout
from rebuy.reading.sidecars import read_buyers, read_pairs
from rebuy.reading.table import Table, frame_table
from rebuy.reading.tmall import find_tmall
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
) -> Events:
    """Read a log from a path, a list of paths, or a pandas, Polars or Arrow table.

    Args:
        log: Files, folders, zips, a Tmall folder, or tables.
        columns: Headers for fields, where the usual names do not apply: `{"merchant_id": "Vendor"}`.
        buyers: A table of buyer profiles.
        pairs: A table of pairs with a `label`, in place of cohorts derived from the log.
        timezone: The shop's zone, for times that carry an offset or are in UTC.
        date_order: `day-first`, `month-first` or `year-first`, where the dates do not show it.
        decimal: `point` or `comma`, where the numbers do not show it.
        memory: What work on this log may use, such as `4GB`. It sizes the shards.

    >>> events = rebuy.read_events("orders.csv", timezone="Europe/Paris")
    >>> events.last_day
    datetime.date(2024, 11, 27)
    """
    return read_log(log, ReadOptions(dict(columns or {}), timezone, date_order, decimal, memory), buyers, pairs)


def read_log(
    log: Any, options: ReadOptions, buyers: Any = None, pairs: Any = None, shard_rows: int | None = None
) -> Events:
    with ExitStack() as files:
        tables = open_tables(log, "the log", options, files)
        tmall = find_tmall(tables)
        if tmall:
            tables = tmall.logs
            buyers, pairs = tmall.sidecars(buyers, pairs)
        layouts = [settle_layout(table, options) for table in tables]
        rows, memory = sum(table.estimated_rows for table in tables), parse_memory(options.memory)
        collector = Collector(max(1, ceil(rows / (shard_rows or _shard_rows(rows, memory)))))
        for table, layout in zip(tables, layouts, strict=True):
            collector.add(table, layout)
        events = collector.events()
    return with_side_tables(events, options, buyers, pairs)


def _shard_rows(rows: int, memory: int) -> int:
    fixed = BASE_BYTES + BYTES_PER_LOG_ROW * rows
    if (least := fixed + BYTES_PER_SHARD_ROW * min(rows, FEWEST_SHARD_ROWS)) > memory:
        raise InputError(
            f"A log of about {rows:,} rows needs at least {least / GB:.1f} GB, and the limit is {memory / GB:.1f} GB. "
            "Raise --memory, or use --engine spark."
        )
    return max(1, min(SHARD_ROWS, (memory - fixed) // BYTES_PER_SHARD_ROW))


def read_log_like(
    log: Any, options: ReadOptions, earlier: Mapping[str, Any], buyers: Any = None, pairs: Any = None
) -> Events:
    """Read a later export of the same shop as the earlier one was read, so that its ids and days mean the same."""
    with ExitStack() as files:
        tables = open_tables(log, "the log", replace(options, columns={**earlier["columns"], **options.columns}), files)
    return read_log(log, options.after(earlier, tables), buyers, pairs)


def with_side_tables(events: Events, options: ReadOptions, buyers: Any, pairs: Any) -> Events:
    """Read the profiles and the pairs, and record what the user said about the log."""
    account, in_log = events.account, events.account.files[0].columns
    account.options = asdict(options)
    for name, given in (("buyers", buyers), ("pairs", pairs)):
        if files := [str(part) for part in as_list(given) if isinstance(part, str | os.PathLike)]:
            account.options[name] = files
    if buyers is not None:
        buyers = read_buyers(one_table(buyers, "the buyer profiles", options), in_log, options.decimal)
        ids = buyers["buyer_id"].implode()
        if not any(events.log.map(lambda rows: rows["buyer_id"].is_in(ids).any())):
            raise InputError("No buyer in the profiles is in the log. Check that both write their ids the same way.")
    if pairs is not None:
        pairs = read_pairs(one_table(pairs, "the pairs", options), in_log, options.decimal)
    return replace(events, buyers=buyers, pairs=pairs)


def one_table(given: Any, name: str, options: ReadOptions) -> Table:
    with ExitStack() as files:
        tables = open_tables(given, name, options, files)
        return frame_table(tables[0].name, pl.concat([table.whole() for table in tables], how="diagonal_relaxed"))


def open_tables(given: Any, name: str, options: ReadOptions, files: ExitStack) -> list[Table]:
    parts = as_list(given)
    if not parts:
        raise InputError(f"No file was given for {name}. Name at least one.")
    tables, is_known = [], known_headers(options.columns)
    for part in parts:
        if not isinstance(part, str | os.PathLike):
            tables.append(memory_table(part, name))
            continue
        for file in find_files(Path(part).expanduser()):
            files.callback(file.close)
            tables += open_file(file, is_known)
    return list(map(_unpacked, tables))


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _unpacked(table: Table) -> Table:
    source = recognise(table.columns)
    with refusing_damage(table.name, f"a {source.name} export"):
        return source.unpack(table) if source.unpack else table
