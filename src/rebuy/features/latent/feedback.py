"""How well a merchant suits a buyer, by what all buyers had bought at one cutoff.

These scores mean the same whichever way their fit came out, so unlike a basis they are fitted anew at every cutoff.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from rebuy.features.latent import factors
from rebuy.features.latent.purchases import as_matrix, numberings
from rebuy.support.arrays import Array
from rebuy.support.keys import KeyIndex
from rebuy.support.threads import one_blas_thread

MOST_NEIGHBOURS = 1000
NEIGHBOUR_PENALTY = 500.0


@dataclass(frozen=True)
class Feedback:
    merchants: Array
    """Keys. `factors` has a row for each."""
    factors: Array
    popular: Array
    """The keys of the merchants with most buyers. `neighbours` has a row and a column for each."""
    neighbours: Array
    has_biases: bool

    @classmethod
    def fit(cls, purchases: pl.DataFrame, size: int, definition: int) -> "Feedback | None":
        buyers, merchants = numberings(purchases)
        if min(len(buyers), len(merchants)) < 2:
            return None
        days = as_matrix(purchases, buyers, merchants)
        bought = days.sign()
        popular = np.argsort(-bought.sum(axis=0), kind="stable")[:MOST_NEIGHBOURS]
        return cls(
            merchants.keys,
            factors.fit_factors(days, merchants.keys, size, definition),
            merchants.keys[popular],
            _fit_neighbours(bought[:, popular]),
            definition == factors.MACHINE,
        )

    def by_factors(self, purchases: pl.DataFrame, buyer_keys: Array, merchant_keys: Array) -> Array:
        buyers, merchants = KeyIndex(buyer_keys), KeyIndex(self.merchants)
        tastes = factors.fold_in(as_matrix(purchases, buyers, merchants), self.factors, -2 * self.has_biases)[
            buyers.codes
        ]
        positions = merchants.find(merchant_keys)
        return np.where(positions >= 0, (tastes * self.factors[positions]).sum(axis=1), np.nan)

    def by_neighbours(self, purchases: pl.DataFrame, buyer_keys: Array, merchant_keys: Array) -> Array:
        buyers, merchants = KeyIndex(buyer_keys), KeyIndex(self.popular)
        scores = as_matrix(purchases, buyers, merchants).sign().astype(np.float32) @ self.neighbours
        positions = merchants.find(merchant_keys)
        return np.where(positions >= 0, scores[buyers.codes, positions], np.nan)


def _fit_neighbours(bought: csr_array) -> Array:
    """A ridge regression of each merchant's buyers on all the other merchants', in closed form (EASE)."""
    shared_buyers = (bought.T @ bought).toarray()
    with one_blas_thread():
        inverse = np.linalg.inv(shared_buyers + NEIGHBOUR_PENALTY * np.eye(bought.shape[1]))
    return np.asarray(np.eye(len(inverse)) - inverse / inverse.diagonal(), np.float32)
