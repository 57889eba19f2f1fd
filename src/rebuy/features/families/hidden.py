"""Topics, similarity and feedback: where a buyer and a merchant lie among the others, and how well they fit."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from rebuy.features.latent.basis import Basis, Placed
from rebuy.features.latent.feedback import Feedback
from rebuy.features.latent.purchases import purchase_days_by_merchant
from rebuy.features.options import FeatureOptions
from rebuy.features.shape import LogShape
from rebuy.features.spec import Feature
from rebuy.features.view import CohortView
from rebuy.support.arrays import Array


def hidden(shape: LogShape, options: FeatureOptions, feedback_definition: int) -> Iterator[Feature]:
    if not shape.is_marketplace:
        return
    sides = {"buyer": "this buyer's merchants", "merchant": "this merchant's buyers"}
    for side, subject in sides.items():
        for index in range(options.topics):
            wording = f"weight of {side} topic {index + 1} among {subject}"
            yield _feature(
                f"{side}_topic{index + 1}", "topics", wording, partial(_coordinate, side, index), is_share=True
            )
        for index in range(options.components):
            wording = f"component {index + 1} of this {side}'s similarity to other {side}s"
            yield _feature(f"{side}_similarity{index + 1}", "similarity", wording, partial(_coordinate, side, index))
    yield _feature("pair_topic_match", "topics", "how well this merchant fits the buyer's topics", _match)
    by_factors, by_neighbours = (partial(_feedback, score) for score in (Feedback.by_factors, Feedback.by_neighbours))
    wording = "how much buyers like this one buy from this merchant"
    yield Feature("pair_feedback", "feedback", wording, (), by_factors, definition=feedback_definition)
    wording = "how well this merchant goes with the buyer's other merchants"
    yield Feature("pair_neighbours", "feedback", wording, (), by_neighbours)


def _feature(
    name: str, family: str, description: str, pick: Callable[[Placed], Array], is_share: bool = False
) -> Feature:
    return Feature(name, family, description, (), lambda view: pick(_placed(view, family)), is_share)


def _placed(view: CohortView, family: str) -> Placed:
    def place(basis: Basis) -> Placed:
        return basis.place(family, _purchases(view), view.pairs["buyer"], view.pairs["merchant"])

    return view.once(family, lambda: place(view.basis))


def _feedback(score: Callable[..., Array], view: CohortView) -> Array:
    if view.totals.feedback is None:
        return np.full(len(view), np.nan)
    return score(view.totals.feedback, _purchases(view), view.pairs["buyer"], view.pairs["merchant"])


def _purchases(view: CohortView) -> pl.DataFrame:
    return view.once("purchase days", lambda: purchase_days_by_merchant(view.shard, view.spans.cutoff))


def _coordinate(side: str, index: int, placed: Placed) -> Array:
    coordinates = placed.buyers if side == "buyer" else placed.merchants
    return coordinates[:, index] if index < coordinates.shape[1] else np.full(len(coordinates), np.nan)


def _match(placed: Placed) -> Array:
    return placed.match
