"""The basis: what topics and similarity learn about merchants, saved with a model.

Bases fitted at different cutoffs do not line up, and a later one has seen earlier cohorts' outcomes. So one is fitted
at the earliest cutoff that it will serve, and every cohort's buyers are folded into it.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rebuy.features.latent import similarity, topics
from rebuy.features.latent.purchases import as_matrix, numberings
from rebuy.features.options import FeatureOptions
from rebuy.support.arrays import Array
from rebuy.support.keys import KeyIndex
from rebuy.support.threads import one_blas_thread, parallel_map

LATENT_FAMILIES = ("topics", "similarity")


@dataclass(frozen=True)
class Placed:
    """Coordinates with a row for each pair, and how well the two sides fit."""

    buyers: Array
    merchants: Array
    match: Array


@dataclass(frozen=True)
class Basis:
    arrays: dict[str, Array] = field(default_factory=dict)
    """`merchants` holds keys; the others, but for `buyer_centre`, have a row for each of those."""

    @classmethod
    def fit(cls, purchases: pl.DataFrame, families: Collection[str], options: FeatureOptions, seed: int) -> "Basis":
        buyers, merchants = numberings(purchases)
        if min(len(buyers), len(merchants)) < 2:
            return cls()
        bought = as_matrix(purchases, buyers, merchants).sign()
        sold = bought.T.tocsr()

        def buyer_topics() -> dict[str, Array]:
            return {"topic_words": topics.fit_topics(bought, options.topics, seed)}

        def merchant_topics() -> dict[str, Array]:
            return {"merchant_topics": topics.fold_in(sold, topics.fit_topics(sold, options.topics, seed))}

        def components() -> dict[str, Array]:
            loadings, centre = similarity.fit_components(bought, options.components, seed)
            to_merchants, merchant_centre = similarity.fit_components(sold, options.components, seed)
            return {
                "buyer_loadings": loadings,
                "buyer_centre": centre,
                "merchant_components": sold @ to_merchants - merchant_centre,
            }

        steps: list[tuple[str, Callable[[], dict[str, Array]]]] = [
            ("topics", buyer_topics),
            ("topics", merchant_topics),
            ("similarity", components),
        ]
        arrays = {"merchants": merchants.keys}
        with one_blas_thread():
            for fitted in parallel_map(lambda step: step(), [step for family, step in steps if family in families], 2):
                arrays |= fitted
        return cls(arrays)

    def place(self, family: str, purchases: pl.DataFrame, buyer_keys: Array, merchant_keys: Array) -> Placed:
        """Fold the pairs' buyers in. A merchant that the basis has not seen is missing."""
        nothing = np.full(len(buyer_keys), np.nan)
        if not self.arrays:
            return Placed(nothing[:, None], nothing[:, None], nothing)
        buyers, merchants = KeyIndex(buyer_keys), KeyIndex(self.arrays["merchants"])
        days, positions = as_matrix(purchases, buyers, merchants), merchants.find(merchant_keys)

        def of_merchants(name: str) -> Array:
            return np.where(positions[:, None] >= 0, self.arrays[name][positions], np.nan)

        if family == "topics":
            weights, words = topics.fold_in(days, self.arrays["topic_words"])[buyers.codes], of_merchants("topic_words")
            return Placed(weights, of_merchants("merchant_topics"), (weights * words).sum(axis=1) / words.mean(axis=1))
        coordinates = days.sign() @ self.arrays["buyer_loadings"] - self.arrays["buyer_centre"]
        return Placed(coordinates[buyers.codes], of_merchants("merchant_components"), nothing)
