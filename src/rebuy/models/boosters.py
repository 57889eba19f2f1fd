"""XGBoost and CatBoost, from the [papers] extra."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rebuy.models.base import Classifier, Inputs, Training
from rebuy.models.splits import holdout
from rebuy.models.trees import leaf_size
from rebuy.support.arrays import Array, sigmoid
from rebuy.support.deadline import FEWEST_TREES, TRIAL_SHARE, is_late, share_of_time
from rebuy.support.devices import on_device
from rebuy.support.extras import require_extra


@dataclass(eq=False, repr=False)
class XGBoostClassifier(Classifier):
    """XGBoost with the settings of the competition's winners. It stops early on held-out groups; with `refit`, it is
    then trained on all rows for as long.
    """

    kind = "xgboost"
    stored = (*Classifier.stored, "booster_")

    n_estimators: int = 400
    learning_rate: float = 0.04
    max_depth: int = 7
    min_child_weight: float = 200.0
    subsample: float = 0.8
    colsample_bytree: float = 0.5
    early_stopping_rounds: int | None = 40
    device: str = "auto"
    random_state: int | None = 0
    refit: bool = True

    def settings(self, rows: int, rate: float) -> dict[str, Any]:
        shared = {name: getattr(self, name) for name in ("learning_rate", "max_depth", "subsample", "colsample_bytree")}
        # The winners' weight of 200 suits 16,000 repeaters; with fewer it would forbid nearly every split.
        return {**shared, "min_child_weight": min(self.min_child_weight, rows * rate * (1 - rate) / 70), "max_bin": 64}

    def _fit(self, data: Training) -> None:
        require_extra("papers", "xgboost")
        import xgboost

        on_device(self.device if xgboost.build_info()["USE_CUDA"] else "cpu", partial(self._fit_on, data))

    def _fit_on(self, data: Training, device: str) -> None:
        import xgboost

        settings = {
            **self.settings(len(data), float(data.y.mean())),
            "objective": "binary:logistic",
            "seed": self._seed,
            "device": device,
        }
        rounds, stop = self.n_estimators, _xgboost_deadline()
        train, check = holdout(data.groups, data.y, self._seed, parts=6 if self.refit else 10)
        if self.early_stopping_rounds and len(check):
            fitting = xgboost.QuantileDMatrix(data.X[train], data.y[train], weight=data.row_weights[train], max_bin=64)
            checking = xgboost.QuantileDMatrix(
                data.X[check], data.y[check], weight=data.row_weights[check], ref=fitting, max_bin=64
            )
            stops = [xgboost.callback.EarlyStopping(rounds=self.early_stopping_rounds), stop]
            with share_of_time(TRIAL_SHARE if self.refit else 1):
                trial = xgboost.train(
                    settings, fitting, rounds, evals=[(checking, "check")], callbacks=stops, verbose_eval=False
                )
            self.booster_ = trial[: trial.best_iteration + 1]
            rounds = min(rounds, round((trial.best_iteration + 1) * len(data) / len(train)))
        if self.refit or not (self.early_stopping_rounds and len(check)):
            everything = xgboost.QuantileDMatrix(data.X, data.y, weight=data.weights, max_bin=64)
            self.booster_ = xgboost.train(settings, everything, rounds, callbacks=[stop])
        self.booster_.set_param("device", "cpu")

    def _predict(self, inputs: Inputs) -> Array:
        return np.asarray(self.booster_.inplace_predict(inputs.X))

    def contributions(self, X: Array) -> Array:
        import xgboost

        return np.asarray(self.booster_.predict(xgboost.DMatrix(X), pred_contribs=True, approx_contribs=True))[:, :-1]


def _xgboost_deadline() -> Any:
    from xgboost.callback import TrainingCallback

    class StopAtDeadline(TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            return epoch + 1 >= FEWEST_TREES and is_late()

    return StopAtDeadline()


class _CatBoostDeadline:
    def after_iteration(self, progress: Any) -> bool:
        """Whether to go on."""
        return bool(progress.iteration < FEWEST_TREES or not is_late())


@dataclass(eq=False, repr=False)
class CatBoostClassifier(Classifier):
    """CatBoost, stopped early on held-out groups; with `refit`, then trained on all rows for as long."""

    kind = "catboost"
    stored = (*Classifier.stored, "model_")

    iterations: int = 800
    learning_rate: float = 0.08
    depth: int = 8
    refit: bool = True
    device: str = "auto"
    random_state: int | None = 0
    stops_early: bool = True

    def _fit(self, data: Training) -> None:
        require_extra("papers", "catboost")
        on_device(self.device, partial(self._fit_on, data))

    def _fit_on(self, data: Training, device: str) -> None:
        import catboost

        is_gpu = device == "cuda"

        def trained(rows: Array, iterations: int, **stopping: Any) -> Any:
            settings = {
                "loss_function": "Logloss",
                "iterations": iterations,
                "learning_rate": self.learning_rate,
                "depth": self.depth,
                "l2_leaf_reg": 20,
                "grow_policy": "Depthwise",  # symmetric trees were far slower to tell merchants apart
                "score_function": "L2",
                "min_data_in_leaf": leaf_size(100, len(data)),
                "random_strength": 0,
                "border_count": int(np.clip(len(data) // 100, 63, 254 if is_gpu else 1023)),
                "rsm": 1 if is_gpu else min(1, 0.12 + 2 / data.X.shape[1]),  # its GPU trainer cannot sample columns
                "leaf_estimation_iterations": 1,
                "boost_from_average": data.offset is None,
                "random_seed": self._seed,
                "task_type": "GPU" if is_gpu else "CPU",
                "allow_writing_files": False,
                "logging_level": "Silent",
            }
            callbacks = None if is_gpu else [_CatBoostDeadline()]  # its GPU trainer takes none
            return catboost.CatBoost(settings).fit(_pool(data.take(rows)), callbacks=callbacks, **stopping)

        train, check = holdout(data.groups, data.y, self._seed, parts=6 if self.refit else 10)
        if not np.any(np.nan_to_num(data.X[train]) != np.nan_to_num(data.X[train[0]])):  # CatBoost refuses these
            self.only_rate_ = float(data.y.mean())
            return
        iterations = min(self.iterations, 100) if self.stops_early else self.iterations
        if len(check := check if self.stops_early else check[:0]):
            patience, checking = round(4 / self.learning_rate), _pool(data.take(check))
            with share_of_time(TRIAL_SHARE if self.refit else 1):
                self.model_ = trained(train, self.iterations, eval_set=checking, early_stopping_rounds=patience)
            iterations = round(self.model_.tree_count_ * len(data) / len(train))
        if self.refit or not len(check):
            self.model_ = trained(np.arange(len(data)), iterations)

    def _predict(self, inputs: Inputs) -> Array:
        return sigmoid(self.model_.predict(_pool(inputs), prediction_type="RawFormulaVal"))


def _pool(inputs: Inputs) -> Any:
    import catboost

    known = {"label": inputs.y, "weight": inputs.weights} if isinstance(inputs, Training) else {}
    if not inputs.categorical:
        return catboost.Pool(inputs.X, baseline=inputs.offset, **known)
    import pandas  # CatBoost depends on it, and needs a data frame for mixed columns

    table = pandas.DataFrame(inputs.X).fillna(dict.fromkeys(inputs.categorical, -1))
    table = table.astype(dict.fromkeys(inputs.categorical, int))
    return catboost.Pool(table, cat_features=list(inputs.categorical), baseline=inputs.offset, **known)
