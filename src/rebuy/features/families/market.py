"""Frequency, penetration, market share and affinity: how products sell, and who sells them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from rebuy.features.families.periods import in_depth, monthly, overall
from rebuy.features.families.vocabulary import EVENTS, PLURALS, PRODUCTS, SELLERS, WHOSE, distinct, events, quotient
from rebuy.features.kernels import sparse_products
from rebuy.features.shape import LogShape
from rebuy.features.spans import ALL
from rebuy.features.spec import Feature
from rebuy.features.tallies import Tally
from rebuy.features.view import CohortView
from rebuy.support.arrays import Array
from rebuy.support.keys import KeyIndex


def frequency_and_penetration(shape: LogShape) -> Iterator[Feature]:
    for profile in SELLERS:
        buyers = distinct(profile, "buyer")
        frequency = quotient(
            f"{profile}_purchases_per_buyer", f"purchases per buyer {WHOSE[profile]}", events(profile), buyers
        )
        if profile in ("brand", "category"):
            yield from monthly("frequency", frequency, shape)
            yield from in_depth("penetration", buyers, shape)
        else:
            yield overall("frequency", frequency)
        if profile not in ("merchant", "brand", "category"):
            yield overall("penetration", buyers)
        if profile in PRODUCTS:
            yield from (overall("frequency", series) for series in frequency.over_basket())
            reach = quotient(
                f"{profile}_penetration",
                f"share of all buyers with purchases {WHOSE[profile]}",
                buyers,
                distinct("shop", "buyer"),
                is_share=True,
            )
            yield from (overall("penetration", series) for series in reach.over_basket())


def market_share(shape: LogShape) -> Iterator[Feature]:
    for product in ("brand", "category"):
        both = f"merchant_{product}"
        for noun, series in (("purchases", events), ("buyers", partial(distinct, of="buyer"))):
            wordings = {
                "merchant": f"the main item's {product}'s share of this merchant's {noun}",
                product: f"this merchant's share of the {noun} of the main item's {product}",
            }
            for whole, wording in wordings.items():
                share = quotient(f"{both}_share_of_{whole}_{noun}", wording, series(both), series(whole), is_share=True)
                yield from (overall("market-share", each) for each in (share, share.over_basket()[0]))


def affinity(shape: LogShape) -> Iterator[Feature]:
    for product in ("brand", "category"):
        for action in ("view", "purchase"):
            tallies = (
                Tally("buyer", action, "members", product),
                Tally("merchant", "purchase", "members", product),
                Tally(product, "purchase", "events"),
            )
            wording = f"fit between this merchant and the {PLURALS[product]} of the buyer's {EVENTS[action]}"
            for index, (name, word) in enumerate((("sum", "summed"), ("max", "at most"), ("monthly", "per 30 days"))):
                yield Feature(
                    f"{product}_{action}_affinity_{name}",
                    "affinity",
                    f"{wording}, {word}",
                    tallies,
                    partial(_affinity, tallies, index),
                )


def _affinity(tallies: tuple[Tally, Tally, Tally], index: int, view: CohortView) -> Array:
    def products() -> Array:
        activity, sales = view.members(tallies[0]), view.members(tallies[1])
        assert activity.members is not None and sales.members is not None
        # Sorted, so that the sum runs in the same order whatever else the shard holds.
        products = KeyIndex(np.sort(KeyIndex(activity.members).keys))
        sold = np.flatnonzero(products.find(sales.members) >= 0)
        shares = sales.values[sold, 0] / view.totals.finished[tallies[2]].at(sales.members[sold])[ALL]
        buyers, by_buyer = _matrix(activity.keys, products.find(activity.members), activity.values[:, 0], len(products))
        merchants, by_merchant = _matrix(sales.keys[sold], products.find(sales.members[sold]), shares, len(products))
        rows = buyers.find(view.pairs["buyer"]), merchants.find(view.pairs["merchant"])
        summed, highest = sparse_products(by_buyer, by_merchant, *rows)
        return np.array([summed, highest, summed * 30 / view.spans.history_days])

    return np.asarray(view.once(tallies, products)[index])


def _matrix(keys: Array, columns: Array, values: Array, width: int) -> tuple[KeyIndex, tuple[Array, Array, Array]]:
    rows = KeyIndex(keys)
    matrix = csr_array((values, (rows.codes, columns)), shape=(len(rows), width))
    matrix.sort_indices()
    return rows, (matrix.indptr, matrix.indices, matrix.data)
