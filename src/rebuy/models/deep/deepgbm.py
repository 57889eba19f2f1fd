"""DeepGBM (Ke et al., KDD 2019): boosted trees distilled into networks, beside a network for categories."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rebuy.models.base import Inputs, Training
from rebuy.models.binning import Binner
from rebuy.models.deep.neural import Batches, NeuralClassifier
from rebuy.models.linear import Scaler
from rebuy.models.splits import at_most
from rebuy.models.trees import boost, leaf_size, lightgbm_settings
from rebuy.support.arrays import Array

if TYPE_CHECKING:
    from rebuy.models.deep.trainer import Network

CATNN_NUMERIC_FIELDS = 32
BINS = 32


@dataclass(eq=False, repr=False)
class DeepGBMClassifier(NeuralClassifier):
    """LightGBM's trees are dealt into `n_groups`. Each group's leaves get an embedding, which a network learns to
    produce from the group's best `group_features` (GBDT2NN); CatNN adds to that. Prediction needs no trees.
    """

    kind = "deepgbm"
    stored = (*NeuralClassifier.stored, "hidden", "embedding_size", "group_columns_", "binner_")

    n_trees: int = 100
    num_leaves: int = 64
    n_groups: int = 5
    group_features: int = 64
    embedding_size: int = 20
    hidden: tuple[int, ...] = (100, 100, 100, 50)
    epochs: int = 12
    batch_size: int = 512
    learning_rate: float = 1e-3
    device: str = "auto"
    random_state: int | None = 0

    def _prepare(self, data: Training) -> None:
        settings = lightgbm_settings(
            self._seed,
            num_leaves=self.num_leaves,
            learning_rate=0.07,
            feature_fraction=0.5,
            lambda_l2=20,
            min_data_in_leaf=leaf_size(100, len(data)),
        )
        self._teacher = boost(settings, data, self.n_trees, patience=15, offset=data.offset)
        trees = [tree["tree_structure"] for tree in self._teacher.dump_model()["tree_info"]]
        dealt = np.random.default_rng(self._seed).permutation(len(trees))
        self._groups = np.array_split(dealt, min(self.n_groups, len(trees)))  # early stopping can leave few trees
        gains, self._leaf_values = np.zeros((len(trees), data.X.shape[1])), np.zeros((len(trees), self.num_leaves))
        for tree, gain, values in zip(trees, gains, self._leaf_values, strict=True):
            _read_tree(tree, gain, values)
        if data.offset is None:  # LightGBM then folds the base rate into its first tree
            self._leaf_values[0] -= self.bias_
        self.group_columns_ = np.array(
            [np.argsort(-gains[group].sum(axis=0), kind="stable")[: self.group_features] for group in self._groups]
        )
        fields = np.union1d(np.argsort(-gains.sum(axis=0), kind="stable")[:CATNN_NUMERIC_FIELDS], data.categorical)
        self.binner_ = Binner().fit(data, fields.astype(np.int64), BINS)
        self.scaler_ = Scaler().fit(data.X)

    def _fit(self, data: Training) -> None:
        super()._fit(data)
        del self._teacher

    def _new_network(self) -> "Network":
        from rebuy.models.deep.deepgbm_network import DeepGBM

        return DeepGBM(
            self.group_columns_, self.hidden, self.embedding_size, self.binner_.size, len(self.binner_.columns_)
        )

    def _batches(self, inputs: Inputs) -> Batches:
        scaled, codes = np.ascontiguousarray(self.scaler_.transform(inputs.X)), self.binner_.transform(inputs.X)
        return lambda rows: [scaled[rows], codes[rows]]

    def _train(self, network: Any, data: Training, train: Array, check: Array, schedule: Any) -> None:
        from rebuy.models.deep import trainer
        from rebuy.models.deep.deepgbm_network import embed_leaves

        leaves = np.asarray(self._teacher.predict(data.X, pred_leaf=True)).reshape(len(data), -1)
        sample = train[at_most(len(train), 50_000, self._seed)]
        embedded = embed_leaves(network, leaves, self._leaf_values, self._groups, sample, schedule)
        inputs = self._batches(data)
        trainer.train(
            network, lambda rows: [*inputs(rows), embedded[rows]], data, train, check, schedule, self._start(data)
        )


def _read_tree(node: dict[str, Any], gain: Array, leaf_values: Array) -> None:
    if "split_feature" not in node:
        leaf_values[node.get("leaf_index", 0)] = node["leaf_value"]
        return
    gain[node["split_feature"]] += node["split_gain"]
    _read_tree(node["left_child"], gain, leaf_values)
    _read_tree(node["right_child"], gain, leaf_values)
