"""A trained model, with what is known about it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from rebuy.cohorts.task import Task
from rebuy.cohorts.window import Window
from rebuy.evaluation.records import Metrics
from rebuy.features.recipe import Recipe
from rebuy.features.shape import LogShape
from rebuy.features.sides import SideTables
from rebuy.forecasting.head import Head
from rebuy.reading.events import Events
from rebuy.support.arrays import Array
from rebuy.support.progress import logger


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    """Of the features that the head kept."""
    head: Head
    usual: Array
    """The 10th, 50th and 90th percentile of each kept feature in the later training cohorts."""
    metrics: Metrics
    ranking: pl.DataFrame
    window: Window
    provenance: dict[str, Any]
    """The `options`, the `input` and the `libraries` of training, as a record. No score depends on it."""

    def check_serves(self, events: Events, task: Task) -> None:
        sides = SideTables(events.buyers, task.columns)
        names_merchants = any("merchant_id" in file.columns for file in events.account.files)
        self.recipe.check_fits(LogShape.of(events.log, sides, task.window, self.recipe.options), sides, names_merchants)
        if task.as_of < self.window.end:
            logger.warning(
                f"The model was trained on what was known on {self.window.end}, after this window. "
                "If this is the same shop, it has seen these outcomes, and its scores will look too good."
            )
