"""Ranking features, and keeping the best."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, Self

import lightgbm
import numpy as np

from rebuy.models.base import Training
from rebuy.models.boosters import XGBoostClassifier
from rebuy.models.splits import at_most
from rebuy.models.trees import leaf_size, lightgbm_settings, stop_at_deadline
from rebuy.support.arrays import Array
from rebuy.support.deadline import share_of_time

SCREENING_CELLS = 60_000_000
ROUNDS = 120


class Selection:
    """The top features by gain in a quick boosted model, fitted on training rows only."""

    def fit(
        self,
        X: Array,
        rows: Array,
        y: Array,
        top_k: int,
        seed: int,
        offset: Array | None = None,
        ranker: str = "lightgbm",
    ) -> Self:
        sample = at_most(len(rows), max(10_000, SCREENING_CELLS // X.shape[1]), seed)
        values = take(X, rows[sample], np.arange(X.shape[1]))
        varied = distinct_columns(values)
        self.gain_, self.cover_, self.frequency_ = np.zeros((3, X.shape[1]))
        can_rank = len(varied) and 0 < y[sample].sum() < len(sample)
        if can_rank and ranker == "xgboost":
            self._rank_as_the_winners(values[:, varied], y[sample], varied, seed)
        elif can_rank:
            settings = lightgbm_settings(
                seed,
                max_bin=31,
                learning_rate=0.06,
                num_leaves=15,
                lambda_l2=30,
                feature_fraction=min(1.0, 0.15 + 5 / len(varied)),
                min_data_in_leaf=leaf_size(200, len(sample)),
                bin_construct_sample_cnt=10_000,
            )
            data = lightgbm.Dataset(values[:, varied], y[sample], init_score=None if offset is None else offset[sample])
            with share_of_time(0.25):
                booster = lightgbm.train(settings, data, ROUNDS, callbacks=[stop_at_deadline])
            self._add_trees(booster, varied)
        best = varied[np.argsort(-self.gain_[varied], kind="stable")[:top_k]]
        self.columns_ = np.sort(best) if len(best) else np.arange(1)
        return self

    @classmethod
    def of_all(cls, booster: lightgbm.Booster) -> Self:
        """Where nothing had to be left out: every column, with its figures in a model of them."""
        every = cls()
        every.columns_ = np.arange(booster.num_feature())
        every.gain_, every.cover_, every.frequency_ = np.zeros((3, booster.num_feature()))
        every._add_trees(booster, every.columns_)
        return every

    def _add_trees(self, booster: lightgbm.Booster, columns: Array) -> None:
        for tree in booster.dump_model()["tree_info"]:
            self._add_splits(tree["tree_structure"], columns)

    def _rank_as_the_winners(self, X: Array, y: Array, columns: Array, seed: int) -> None:
        model = XGBoostClassifier(ROUNDS, 0.08, early_stopping_rounds=None, device="cpu", random_state=seed)
        with share_of_time(0.25):
            booster = model.learn(Training(X, y=y, groups=np.arange(len(y)))).booster_
        for figures, kind in ((self.gain_, "total_gain"), (self.cover_, "total_cover"), (self.frequency_, "weight")):
            for name, figure in booster.get_score(importance_type=kind).items():
                figures[columns[int(name[1:])]] = figure

    def _add_splits(self, node: dict[str, Any], columns: Array) -> None:
        if "split_feature" in node:
            column = columns[node["split_feature"]]
            self.gain_[column] += node["split_gain"]
            self.cover_[column] += node["internal_count"]
            self.frequency_[column] += 1
            self._add_splits(node["left_child"], columns)
            self._add_splits(node["right_child"], columns)


def take(X: Array, rows: Array, columns: Array) -> Array:
    """`X[rows][:, columns]` without the copy in between, quick on a matrix stored by column."""
    result = np.empty((len(rows), len(columns)), X.dtype, order="F")
    for position, column in enumerate(columns):
        np.take(X[:, column], rows, out=result[:, position], mode="clip")
    return result


def distinct_columns(X: Array) -> Array:
    """The columns that are neither constant nor a copy of an earlier one."""
    first: dict[bytes, int] = {}
    for column in range(X.shape[1]):
        values = np.nan_to_num(X[:, column], nan=-3e38)
        if values.min() < values.max():
            first.setdefault(blake2b(values.tobytes(), digest_size=16).digest(), column)
    return np.array(list(first.values()), dtype=np.int64)


def permutation_importance(predict: Callable[[Array, Array], Array], X: Array, seed: int) -> Array:
    """The mean absolute change in predicted probability when a column is shuffled. It needs no labels.

    `predict` takes features and the rows of `X` that they stand for.
    """
    rows = np.arange(len(X))
    shuffle, base, changes = np.random.default_rng(seed).permutation(rows), predict(X, rows), []
    for columns in np.array_split(np.arange(X.shape[1]), X.shape[1] // 50 + 1):
        copies = np.tile(X, (len(columns), 1, 1))
        copies[np.arange(len(columns)), :, columns] = X[shuffle][:, columns].T
        changed = predict(copies.reshape(-1, X.shape[1]), np.tile(rows, len(columns)))
        changes.append(np.abs(changed.reshape(len(columns), -1) - base).mean(axis=1))
    return np.concatenate(changes)
