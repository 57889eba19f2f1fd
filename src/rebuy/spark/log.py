"""A log that stays on the cluster, in shards by buyer. The driver holds only its digest."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import polars as pl
from pyspark.sql import DataFrame

from rebuy.reading.events import Log
from rebuy.spark.blobs import Row, gathered, map_rows, unpack

T = TypeVar("T")


@dataclass(frozen=True, repr=False, eq=False)
class SparkLog(Log):
    table: DataFrame
    """Each `shard`, with its events as a `blob`. A function for the executors must not refer to it, or to the log."""
    count: int

    @property
    def shard_count(self) -> int:
        return self.count

    def map(self, summarise: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        digest = self.digest

        def work(row: Row) -> Iterator[Row]:
            yield {"result": [pickle.dumps(summarise(events_of(row, digest)))]}

        return gathered(map_rows(self.table, work, "result binary"))


def events_of(row: Row, digest: pl.DataFrame) -> pl.DataFrame:
    """A shard's events within the days that the digest covers."""
    return Log([[partial(unpack, row["blob"])]], digest).shard(0)
