"""Tree ensembles built on LightGBM, whose models are saved as text."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy.sparse import csr_array

from rebuy.models.base import Classifier, Inputs, Training
from rebuy.models.splits import holdout
from rebuy.support.arrays import Array
from rebuy.support.deadline import FEWEST_TREES, TRIAL_SHARE, is_late, share_of_time


def lightgbm_settings(seed: int, **settings: Any) -> dict[str, Any]:
    fixed = {"objective": "binary", "max_bin": 63, "deterministic": True, "force_col_wise": True, "verbosity": -1}
    return {
        **fixed,
        "feature_pre_filter": False,
        "bin_construct_sample_cnt": 30_000,
        "bagging_freq": 1,
        "seed": seed,
        **settings,
    }


def stop_at_deadline(progress: lightgbm.callback.CallbackEnv) -> None:
    if progress.iteration + 1 >= FEWEST_TREES and is_late():
        raise lightgbm.callback.EarlyStopException(progress.iteration, progress.evaluation_result_list or [])


def leaf_size(wanted: int, rows: int) -> int:
    """A small table needs smaller leaves, or its trees could not split at all."""
    return max(2, min(wanted, rows // 25))


def boost(
    settings: dict[str, Any], data: Training, rounds: int, patience: int | None, offset: Array | None = None
) -> lightgbm.Booster:
    """Train on all rows. With `patience`, held-out groups first decide the number of rounds."""
    everything = lightgbm.Dataset(
        data.X, data.y, weight=data.weights, init_score=offset, params=settings, free_raw_data=False
    )
    train, check = holdout(data.groups, data.y, settings["seed"])
    if patience and len(check):
        stops: list[Any] = [lightgbm.early_stopping(patience, verbose=False), stop_at_deadline]
        fitting, checking = everything.subset(train.tolist()), everything.subset(check.tolist())
        with share_of_time(TRIAL_SHARE):
            trial = lightgbm.train(settings, fitting, rounds, [checking], callbacks=stops)
        rounds = round(trial.best_iteration * len(data) / len(train))
    return lightgbm.train(settings, everything, rounds, callbacks=[stop_at_deadline])


def tree_contributions(booster: lightgbm.Booster, X: Array) -> Array:
    """Each split's change in value, credited to its feature along the row's path. SHAP is far too slow."""
    trees = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    width = max(map(_leaves, trees))
    credits = np.zeros((len(trees), width, X.shape[1]), np.float32)

    def descend(node: dict[str, Any], credit: Array, tree: int) -> None:
        if "split_feature" not in node:
            credits[tree, node.get("leaf_index", 0)] = credit
            return
        for child in (node["left_child"], node["right_child"]):
            further = credit.copy()
            further[node["split_feature"]] += (
                child.get("internal_value", child.get("leaf_value")) - node["internal_value"]
            )
            descend(child, further, tree)

    for number, root in enumerate(trees):
        descend(root, np.zeros(X.shape[1], np.float32), number)
    by_leaf, parts = csr_array(credits.reshape(-1, X.shape[1])), []
    for rows in np.array_split(X, len(X) // 10_000 + 1):
        leaves = (
            np.asarray(booster.predict(rows, pred_leaf=True)).reshape(len(rows), -1) + np.arange(len(trees)) * width
        )
        starts = np.arange(len(rows) + 1) * len(trees)
        reached = csr_array((np.ones(leaves.size, np.float32), leaves.ravel(), starts), (len(rows), by_leaf.shape[0]))
        parts.append((reached @ by_leaf).toarray())
    return np.concatenate(parts)


def _leaves(node: dict[str, Any]) -> int:
    return _leaves(node["left_child"]) + _leaves(node["right_child"]) if "split_feature" in node else 1


@dataclass(eq=False, repr=False)
class LightGBMClassifier(Classifier):
    """Leaf-wise boosted trees with early stopping on held-out groups."""

    kind = "lightgbm"
    stored = (*Classifier.stored, "booster_")

    n_estimators: int = 1500
    learning_rate: float = 0.03
    num_leaves: int = 31
    max_depth: int = -1
    min_child_samples: int = 200
    colsample_bytree: float = 0.4
    early_stopping_rounds: int | None = 50
    random_state: int | None = 0

    def _fit(self, data: Training) -> None:
        settings = lightgbm_settings(
            self._seed,
            learning_rate=self.learning_rate,
            num_leaves=self.num_leaves,
            max_depth=self.max_depth,
            min_data_in_leaf=leaf_size(self.min_child_samples, len(data)),
            feature_fraction=self.colsample_bytree,
            bagging_fraction=0.8,
            lambda_l2=10,
        )
        self.booster_ = boost(settings, data, self.n_estimators, self.early_stopping_rounds)

    def _predict(self, inputs: Inputs) -> Array:
        return np.asarray(self.booster_.predict(inputs.X))

    def contributions(self, X: Array) -> Array:
        return tree_contributions(self.booster_, X)
