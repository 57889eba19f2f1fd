"""Tables that are stored in parts, as Spark, Hive and data warehouses write them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

import polars as pl

from rebuy.reading.table import BROKEN, LINE, Table
from rebuy.support.errors import InputError

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Folders whose files include deleted and replaced rows, which only their own log can tell apart.
MANAGED = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_PARTITION = re.compile(r"(\w[\w -]*)=(.*)")
_PART = re.compile(r"part-|\d{6}_\d|.*[-_]0{6}\d{6}(\.|$)")


def partitions_of(path: str) -> dict[str, str | None]:
    found = filter(None, map(_PARTITION.fullmatch, _steps(path)[:-1]))
    return {match[1]: None if match[2] == NO_VALUE else unquote(match[2]) for match in found}


def data_set_of(path: str) -> str | None:
    """The folder of the table that this file is a part of; None if it stands alone."""
    *folders, name = _steps(path)
    if not (_PART.match(name) or (folders and _PARTITION.fullmatch(folders[-1]))):
        return None
    while folders and _PARTITION.fullmatch(folders[-1]):
        folders.pop()
    return "/".join(folders) or "."


def as_part(table: Table, path: str) -> Table:
    values = {name: value for name, value in partitions_of(path).items() if name not in table.columns}

    def batches(chosen: Sequence[str]) -> Iterator[pl.DataFrame]:
        for batch in table.batches([name for name in chosen if name not in values] or table.columns[:1]):
            added = (pl.lit(value, pl.String).alias(name) for name, value in values.items())
            yield batch.with_columns(added)[[*chosen, LINE, BROKEN]]

    part = replace(table, data_set=data_set_of(path))
    return (
        replace(part, columns=[*table.columns, *values], batches=batches, partitions=list(values)) if values else part
    )


def refuse_managed(name: str, kinds: Iterable[str]) -> None:
    for kind in kinds:
        raise InputError(
            f"{name} is a {kind} table, whose files also hold deleted and replaced rows. Export it as Parquet, or "
            f"read it with {kind}'s own library and give rebuy the data frame."
        )


def _steps(path: str) -> list[str]:
    return re.split(r"[/\\]", path)
