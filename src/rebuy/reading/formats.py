"""Opening a file, or a table in memory, as a `Table`. A file's first bytes say what it is, whatever its name."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import polars as pl
from fastexcel import FastExcelError

from rebuy.reading.delimited import open_delimited
from rebuy.reading.files import InputFile
from rebuy.reading.json_lines import open_json
from rebuy.reading.table import BATCH_ROWS, IsKnown, Table, check_width, column_names, frame_table, numbered
from rebuy.reading.workbooks import open_workbook
from rebuy.support.errors import InputError


def open_file(file: InputFile, is_known: IsKnown, encoding: str | None) -> list[Table]:
    """One table, or a workbook's sheets."""
    head = file.rewound().read(64).removeprefix(codecs.BOM_UTF8)
    if head.startswith(b"PAR1"):
        return [_open_parquet(file)]
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        with refusing_damage(file.name, "a workbook"):
            sheets = list(open_workbook(file, is_known))
        if not sheets:
            raise InputError(f"{file.name} is empty. Export the orders again, with a header row.")
        return sheets
    if re.match(rb'\s*(\[\s*)?\{\s*"', head.replace(b"\x00", b"").lstrip(b"\xff\xfe")):
        with refusing_damage(file.name, "JSON"):
            return [open_json(file, is_known, encoding)]
    if head.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml", b"<table", b"%pdf")):
        raise InputError(f"{file.name} is a web page, XML or PDF, not a table. Export it again as CSV.")
    return [open_delimited(file, is_known, encoding)]


def memory_table(data: Any, name: str) -> Table:
    """A pandas, Polars or Arrow table."""
    if isinstance(data, pl.LazyFrame):
        frame = data.collect()
    elif type(data).__module__.startswith("pandas") and hasattr(data, "columns"):
        frame = _from_pandas(data, name)
    elif hasattr(data, "__arrow_c_stream__"):
        frame = pl.DataFrame(data)
    else:
        raise InputError(f"{name} is a {type(data).__name__}. Give a path, or a pandas, Polars or Arrow table.")
    check_width(name, frame.width)
    return frame_table(name, frame)


def _from_pandas(data: Any, name: str) -> pl.DataFrame:
    if any(level is not None and level not in data.columns for level in data.index.names):
        data = data.reset_index()
    columns = []
    for position, header in enumerate(column_names(name, [str(column) for column in data.columns])):
        column = data.iloc[:, position]
        series = None
        with suppress(ImportError, TypeError, ValueError, OverflowError, pl.exceptions.ComputeError):
            series = pl.Series(header, column)  # it fails on mixed objects, on fixed offsets, and without PyArrow
        has_own_offsets = series is not None and column.dtype == object and getattr(series.dtype, "time_zone", None)
        if series is None or has_own_offsets or isinstance(series.dtype, pl.Object | pl.Binary | pl.BaseExtension):
            values = [None if absent else str(value) for value, absent in zip(column, column.isna(), strict=True)]
            series = pl.Series(header, values, pl.String)
        columns.append(series)
    return pl.DataFrame(columns)


@contextmanager
def refusing_damage(name: str, form: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, FastExcelError, OSError, UnicodeError) as error:
        cause = str(error).splitlines()[0][:200] if str(error) else type(error).__name__
        raise InputError(f"{name} cannot be read as {form} ({cause}). Export it again.") from None


def _open_parquet(file: InputFile) -> Table:
    with refusing_damage(file.name, "Parquet"):
        columns = pl.scan_parquet(file.rewound()).collect_schema().names()
        rows = pl.scan_parquet(file.rewound()).select(pl.len()).collect().item()
    check_width(file.name, len(columns))

    def batches(chosen: Sequence[str]) -> Iterator[pl.DataFrame]:
        for start in range(0, rows, BATCH_ROWS):
            with refusing_damage(file.name, "Parquet"):
                scan = pl.scan_parquet(file.rewound()).select(pl.selectors.by_name(chosen))
                batch = scan.slice(start, BATCH_ROWS).collect()
            if batch.is_empty():
                return
            yield numbered(batch, start + 1)

    return Table(file.name, columns, rows, batches, "Parquet")
