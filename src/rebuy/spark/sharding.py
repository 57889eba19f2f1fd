"""Sorting a log's rows into events on the executors, and partitioning those by buyer."""

import pickle
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any
from uuid import uuid4

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from rebuy.reading.account import Account
from rebuy.reading.collector import check_unreadable
from rebuy.reading.events import EVENT_SCHEMA, daily_digest, shard_of_buyer, with_all_columns, without_empty_columns
from rebuy.reading.layout import Layout
from rebuy.reading.overlaps import FILE, without_copies, without_voided
from rebuy.reading.rows import UNREADABLE, VOID, sort_rows
from rebuy.reading.table import BROKEN, LINE
from rebuy.spark.blobs import gathered, on_disk, pack, unpack
from rebuy.spark.tables import CSV_FORM, GARBLED, not_utf8, quoted

_NOTES = -1  # in place of a shard's number: what the driver must hear of a batch
_ROWS_AT_ONCE = 500_000
_MOST_EXAMPLES = 1000


def sharded(
    rows: DataFrame, layout: Layout, count: int, account: Account, many_files: bool, zones: Mapping[str, str]
) -> tuple[DataFrame, pl.DataFrame]:
    """The shards, and their digest. What was left out goes into `account`."""
    if BROKEN not in rows.columns:  # a CSV is read whole: Spark notices a malformed row only if every column is read
        rows = rows.select(*map(quoted, layout.headers), sql.lit(None).cast("string").alias(BROKEN))
    rows = rows.withColumn(FILE, sql.input_file_name() if many_files else sql.lit(""))
    # Spark serves an equal plan from its cache, even if the files have changed since.
    rows = rows.where(sql.lit(uuid4().hex).isNotNull())

    def split(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in _larger(_in_zones(batch, zones) for batch in batches):
            for (file,), part in batch.partition_by(FILE, as_dict=True).items():
                yield from _split(part, file, layout, count)

    def join(key: tuple[Any, ...], parts: pa.Table) -> pa.Table:
        events, copies = _joined([unpack(blob) for blob in parts["blob"].to_pylist() if blob], layout, many_files)
        notes = pickle.dumps((daily_digest(events), copies))
        return pa.table({"shard": [key[0].as_py()], "blob": [pack(without_empty_columns(events))], "notes": [notes]})

    parts = on_disk(rows.mapInArrow(split, "shard long, blob binary"))
    _hear(gathered(parts.where(sql.col("shard") == _NOTES).select("blob")), account)
    every_shard = rows.sparkSession.range(count).selectExpr("id as shard", "cast(null as binary) as blob")
    placed = (
        parts.where(sql.col("shard") != _NOTES).union(every_shard).repartitionById(count, sql.col("shard").cast("int"))
    )
    shards = on_disk(placed.groupBy("shard").applyInArrow(join, "shard long, blob binary, notes binary"))
    digests, copies = zip(*gathered(shards.select("notes")), strict=True)
    parts.unpersist()
    account.left_out += Counter({"also in another file": sum(copies)})
    return shards.select("shard", "blob"), pl.concat(digests)


def _hear(notes: Iterator[Any], account: Account) -> None:
    examples: list[tuple[str, str, str]] = []
    for read, left_out, unreadable, consent, is_garbled in notes:
        if is_garbled and account.files[0].form == CSV_FORM:  # ids that differ only there would become one
            raise not_utf8(account.files[0].name)
        account.rows_read += read
        account.left_out += left_out
        account.hear_consent(consent)
        examples = (examples + unreadable)[:_MOST_EXAMPLES]
    if examples:
        account.rejected = pl.DataFrame(examples, ["file", "line", "reason"], orient="row")
        check_unreadable(account, account.left_out[UNREADABLE])


def _joined(parts: list[pl.DataFrame], layout: Layout, many_files: bool) -> tuple[pl.DataFrame, int]:
    """A shard's events, and how many were dropped because another file repeats or cancels them."""
    everything = with_all_columns(pl.concat([pl.DataFrame(schema=EVENT_SCHEMA), *parts], how="diagonal"))
    events = read = everything.drop_nulls("time")
    if many_files and parts:
        voided = everything.filter(pl.col("time").is_null()).select("buyer_id", "order_id", FILE)
        events = without_copies(without_voided(read, voided), [layout.source.name])
    return events, len(read) - len(events)


def _split(batch: pl.DataFrame, file: str, layout: Layout, count: int) -> Iterator[pa.RecordBatch]:
    rows = sort_rows(batch.with_columns(pl.lit(None, pl.Int64).alias(LINE)), layout)
    unreadable = [
        (file or "the log", "?", detail) for detail in rows.left_out.filter(reason=UNREADABLE)["detail"].head(100)
    ]
    is_garbled = rows.events.select(pl.any_horizontal(pl.col("^.*_id$").str.contains(GARBLED).any())).item()
    notes = len(batch), Counter(rows.left_out["reason"]), unreadable, rows.consent, is_garbled
    yield pa.record_batch({"shard": [_NOTES], "blob": [pickle.dumps(notes)]})
    # Cancelled orders travel as rows without a time, so that their shard can cancel them in other files too.
    voided = rows.left_out.filter(reason=VOID).select("buyer_id", "order_id")
    events = pl.concat([without_empty_columns(rows.events), voided], how="diagonal")
    events = events.with_columns(shard_of_buyer(count), pl.lit(file).alias(FILE))
    for (shard,), part in events.partition_by("shard", as_dict=True, include_key=False).items():
        yield pa.record_batch({"shard": [shard], "blob": [pack(part)]})


def _in_zones(batch: pa.RecordBatch, zones: Mapping[str, str]) -> pa.RecordBatch:
    """Spark hands instants over in the session's zone, which would move them to other days."""
    for index, field in enumerate(batch.schema):
        if getattr(field.type, "tz", None):
            batch = batch.set_column(
                index, field.name, batch[index].cast(pa.timestamp("us", zones.get(field.name, "UTC")))
            )
    return batch


def _larger(batches: Iterator[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    """Spark's batches are too small to be worth cutting into shards one by one."""
    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(pl.DataFrame(batch))
        if sum(map(len, held)) >= _ROWS_AT_ONCE:
            yield pl.concat(held)
            held = []
    if held:
        yield pl.concat(held)
