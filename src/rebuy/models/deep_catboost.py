"""DeepCatboost: two layers of CatBoost, the second seeing the first's predictions beside the features."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from rebuy.models.base import Classifier, Inputs, Training
from rebuy.models.boosters import CatBoostClassifier
from rebuy.models.folds import FoldModels, gaussian_noise
from rebuy.models.splits import grouped_folds
from rebuy.support.arrays import Array, logit
from rebuy.support.deadline import share_of_time, sharing_time

FIRST_LAYER = 8, 0.15  # depth and learning rate
Rows = TypeVar("Rows", bound=Inputs)


@dataclass(eq=False, repr=False)
class DeepCatBoostClassifier(Classifier):
    """Layer 1 has `n_subsets` models on random shares of the features; layer 2 a model for each of `depths`.

    In training only, layer 1's out-of-fold log-odds get Gaussian noise of `noise` times their deviation.
    """

    kind = "deep-catboost"
    stored = (*Classifier.stored, "subsets_", "first_", "second_", "weights_")

    n_subsets: int = 3
    subset_share: float = 0.8
    noise: float = 0.3
    depths: tuple[int, ...] = (5, 7)
    iterations: int = 300
    folds: int = 3
    device: str = "auto"
    random_state: int | None = 0

    def _fit(self, data: Training) -> None:
        rng, width = np.random.default_rng(self._seed), data.X.shape[1]
        size = int(np.ceil(self.subset_share * width))
        self.subsets_ = [np.sort(rng.choice(width, size, replace=False)) for _ in range(self.n_subsets)]
        fold = grouped_folds(data.groups, data.y, self.folds, self._seed)
        with share_of_time(0.7):
            # One trial sets the number of trees, so that no fold model gives up rows to a holdout of its own.
            with share_of_time(0.15):
                trees = self._trees(self._catboost(*FIRST_LAYER, 0).learn(_narrowed(data, self.subsets_[0])))
            self.first_ = [
                FoldModels().fit(self._catboost(*FIRST_LAYER, n, trees), _narrowed(data, subset), fold)
                for n, subset in enumerate(sharing_time(self.subsets_))
            ]
        scores = logit(np.column_stack([models.out_of_fold for models in self.first_]))
        noisy = _fused(data, scores, gaussian_noise(scores, self.noise, rng))
        self.second_ = [
            self._catboost(depth, 0.08, n).learn(noisy) for n, depth in enumerate(sharing_time(self.depths))
        ]
        self.weights_ = np.ones(len(self.second_))

    def _predict(self, inputs: Inputs) -> Array:
        scores = [
            models.predict(_narrowed(inputs, subset)) for models, subset in zip(self.first_, self.subsets_, strict=True)
        ]
        fused = _fused(inputs, logit(np.column_stack(scores)))
        return np.asarray(
            np.average([model.probability(fused) for model in self.second_], axis=0, weights=self.weights_)
        )

    def _catboost(self, depth: int, rate: float, number: int, trees: int | None = None) -> CatBoostClassifier:
        return CatBoostClassifier(
            trees or self.iterations, rate, depth, False, self.device, self._seed + number, not trees
        )

    def _trees(self, trial: CatBoostClassifier) -> int:
        return int(trial.model_.tree_count_) if trial.only_rate_ is None else 1


def _fused(rows: Rows, scores: Array, noise: Array | float = 0.0) -> Rows:
    """Layer 2 starts from layer 1's mean. Learning that again from noisy columns would lose much of it."""
    return replace(rows.beside(scores + noise), offset=scores.mean(axis=1))


def _narrowed(rows: Rows, columns: Array) -> Rows:
    categorical = tuple(position for position, column in enumerate(columns) if column in rows.categorical)
    return replace(rows, X=rows.X[:, columns], categorical=categorical)
