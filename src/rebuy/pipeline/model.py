"""`RepeatBuyerModel`: fit on a log, score a cohort, save and load."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import polars as pl
from sklearn.base import BaseEstimator

from rebuy.cohorts.window import WindowLike
from rebuy.evaluation.records import Metrics
from rebuy.features.engine import Table
from rebuy.features.options import FeatureOptions
from rebuy.pipeline.fitted import Fitted
from rebuy.pipeline.saved import MANIFEST, read_model, write_model
from rebuy.pipeline.scoring import ranked, score
from rebuy.pipeline.settings import Settings
from rebuy.pipeline.tasks import engine_for, task_for
from rebuy.pipeline.training import new_head, train
from rebuy.reading.events import Events
from rebuy.support.errors import InputError
from rebuy.support.outputs import replacing
from rebuy.support.units import parse_duration


class RepeatBuyerModel(BaseEstimator):  # type: ignore[misc]
    """Predicts which of a window's new buyers will buy again within `horizon` days.

    Args:
        horizon: Days after the window in which a purchase is a repeat. By default 90, or what the history allows.
        model: The model's name, as for `--model`.
        seed: Fixes every random choice.
        folds: Folds for judging the model where the history is too short for a backtest.
        top_k: How many features to keep.
        balance: `subtime` for sub-time under-sampling of the training rows.
        device: `auto`, `cpu` or `cuda`, for the models that can use a GPU.
        time_limit: Seconds, or text such as `20m`, after which features and training stop.
        params: Parameters for the named model.
        features: Feature families and sizes, as under `[features]` in `rebuy.toml`.

    >>> model = rebuy.RepeatBuyerModel(90, features={"families": ["money"]}).fit(events, "2024-11-24..2024-11-27")
    >>> model.score(events, "2024-11-24..2024-11-27").columns[:5]
    ['buyer_id', 'merchant_id', 'probability', 'rank', 'returned']
    """

    fitted_: Fitted

    def __init__(
        self,
        horizon: int | None = None,
        *,
        model: str = Settings.model,
        seed: int = 0,
        folds: int = 5,
        top_k: int | None = None,
        balance: str = "none",
        device: str = "auto",
        time_limit: float | str | None = None,
        params: Mapping[str, Any] | None = None,
        features: Mapping[str, Any] | None = None,
    ) -> None:
        self.horizon, self.model, self.seed, self.folds, self.top_k = horizon, model, seed, folds, top_k
        self.balance, self.device, self.time_limit = balance, device, time_limit
        self.params, self.features = params, features
        new_head(self._settings())  # a wrong name or a missing extra should fail now, not after the features

    def fit(
        self, events: Events, window: WindowLike | None = None, *, checkpoints: str | os.PathLike[str] | None = None
    ) -> Self:
        """Learn from what was known at the end of the window, and judge the model on rows held out.

        Args:
            events: From `read_events`.
            window: The days of first purchases, as `2025-11-28..2025-12-01` or two dates. By default the last 7.
            checkpoints: A folder in which blends and stacks keep their finished folds, and from which they resume.
        """
        task, folder = task_for(events, window, self.horizon), checkpoints and os.fspath(checkpoints)
        self.fitted_ = train(engine_for(events, task), task, self._settings(), events.account, folder or None)
        return self

    def score(self, events: Events, window: WindowLike | None = None) -> pl.DataFrame:
        """The window's new pairs, best first, with the columns of `scores.csv`. The arguments are as for `fit`."""
        return pl.concat(ranked(scores_of(self, events, window))).drop("sample")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model as `folder`, replacing an earlier model there in one step."""
        fitted, folder = self._fitted, Path(folder)
        if folder.exists() and not (folder.is_dir() and ((folder / MANIFEST).exists() or not any(folder.iterdir()))):
            raise InputError(f"{folder} exists and is not a saved model, so it is left alone. Choose another folder.")
        with replacing(folder) as staged:
            write_model(fitted, staged)

    @property
    def metrics(self) -> Metrics:
        """The verdict and the held-out figures, as in `metrics.json`."""
        return self._fitted.metrics

    @property
    def ranking(self) -> pl.DataFrame:
        """Every feature with its importance, as in `ranking.csv`."""
        return self._fitted.ranking

    @property
    def _fitted(self) -> Fitted:
        if not hasattr(self, "fitted_"):
            raise InputError("This model is not fitted yet. Call fit(events) first.")
        return self.fitted_

    def _settings(self) -> Settings:
        seconds = None if self.time_limit is None else parse_duration(self.time_limit)
        parsed = {
            "time_limit": seconds,
            "params": dict(self.params or {}),
            "features": FeatureOptions.of(self.features),
        }
        return Settings(**self.get_params(deep=False) | parsed)


def load(folder: str | os.PathLike[str]) -> RepeatBuyerModel:
    """Open a saved model.

    Args:
        folder: The model's folder, or that of the run which holds it.

    >>> rebuy.load("november").metrics["horizon"]
    90
    """
    model, fitted = RepeatBuyerModel(), read_model(Path(folder))
    recorded = fitted.provenance["options"]  # for fitting it again; they are checked only then
    model.set_params(**{name: recorded[name] for name in model.get_params() if name in recorded})
    model.fitted_ = fitted
    return model


def scores_of(model: RepeatBuyerModel, events: Events, window: WindowLike | None) -> Table:
    task = task_for(events, window, model._fitted.recipe.horizon)
    model.fitted_.check_serves(events, task)
    return score(model.fitted_, engine_for(events, task), task)
