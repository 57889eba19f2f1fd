"""The buyer by merchant matrix of purchase days, from which every basis is fitted."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from rebuy.features.rollup import Shard
from rebuy.support.keys import KeyIndex

MOST_MERCHANTS_PER_BUYER = 2_000  # a till or a bot would otherwise dominate the fit


def purchase_days_by_merchant(shard: Shard, cutoff: int) -> pl.DataFrame:
    rows = shard.rows("purchase")
    visits, pairs = rows.index(("visit", "merchant")).first_rows, rows.index(("buyer", "merchant"))
    days = np.bincount(pairs.codes[visits[rows["day"][visits] <= cutoff]], minlength=len(pairs))
    met = pairs.first_rows[days > 0]
    return pl.DataFrame({"buyer": rows["buyer"][met], "merchant": rows["merchant"][met], "days": days[days > 0]})


def shard_sample(shard: Shard, cutoff: int, buyers: int, shards: int) -> pl.DataFrame:
    """Enough of a shard's buyers to hold its part of a sample. It has more with a chance of under one in 10^30."""
    return _sample(purchase_days_by_merchant(shard, cutoff), min(buyers, 2 * buyers // shards + 200))


def _sample(purchases: pl.DataFrame, buyers: int) -> pl.DataFrame:
    """The buyers with the lowest keys. That is a random sample, and a sample of shards' samples is the same one."""
    ordinary = purchases.filter(pl.len().over("buyer") <= MOST_MERCHANTS_PER_BUYER)
    return ordinary.filter(pl.col("buyer").rank("dense") <= buyers)


def numberings(purchases: pl.DataFrame) -> tuple[KeyIndex, KeyIndex]:
    """Buyers and merchants in the order of their keys, which no order of rows or shards changes."""
    buyers, merchants = (KeyIndex(purchases[side].unique().sort().to_numpy()) for side in ("buyer", "merchant"))
    return buyers, merchants


def as_matrix(purchases: pl.DataFrame, buyers: KeyIndex, merchants: KeyIndex) -> csr_array:
    rows, columns = buyers.find(purchases["buyer"].to_numpy()), merchants.find(purchases["merchant"].to_numpy())
    known = (rows >= 0) & (columns >= 0)
    days = purchases["days"].to_numpy()[known].astype(np.float64)
    matrix = csr_array((days, (rows[known], columns[known])), shape=(len(buyers), len(merchants)))
    matrix.sort_indices()
    return matrix


def joined_samples(samples: Iterable[pl.DataFrame], buyers: int) -> pl.DataFrame:
    return reduce(lambda so_far, sample: _sample(pl.concat([so_far, sample]), buyers), samples)
