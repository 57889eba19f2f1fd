"""Samples of pairs that no order of rows or number of shards can change."""

from collections.abc import Callable

import numpy as np
import polars as pl

from rebuy.reading.events import PAIR, Log
from rebuy.support.arrays import Array
from rebuy.support.keys import joint_keys, text_keys

_SLACK = 20_000  # rows beyond twice its part that a shard offers to a sample


def pair_keys(pairs: pl.DataFrame) -> Array:
    return joint_keys([text_keys(pairs[name]) for name in PAIR], len(pairs))


def sample_cohorts(
    log: Log, members: Callable[[pl.DataFrame], pl.DataFrame], most: int, each_anew: bool = False
) -> pl.DataFrame:
    """At most about `most` of the pairs that `members` finds in the shards, cutting the largest cohorts first.

    With `each_anew`, cohorts that hold the same pairs get different samples of them.
    """
    offered = min(most, 2 * most // log.shard_count + _SLACK)
    return _evenly(pl.concat(log.map(lambda rows: _evenly(members(rows), offered, each_anew))), most, each_anew).sort(
        "cohort", *PAIR
    )


def _evenly(pairs: pl.DataFrame, most: int, each_anew: bool) -> pl.DataFrame:
    """Each cohort's pairs with the lowest keys, up to one cap for all cohorts."""
    if len(pairs) <= most:
        return pairs
    sizes = pairs["cohort"].value_counts()["count"].sort().to_numpy().astype(np.int64)
    cap = max((most - (np.cumsum(sizes) - sizes)) / np.arange(len(sizes), 0, -1))
    keys = joint_keys([pair_keys(pairs), *[pairs["cohort"].to_numpy().astype(np.uint64) + 1] * each_anew], len(pairs))
    return pairs.with_columns(key=keys).filter(pl.col("key").rank("ordinal").over("cohort") <= cap).drop("key")
