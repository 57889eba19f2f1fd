"""What the neural classifiers share: weights kept as plain arrays, and PyTorch loaded late."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from rebuy.models.base import Classifier, Inputs, Training
from rebuy.models.splits import holdout
from rebuy.models.store import Weights
from rebuy.support.arrays import Array, logit, sigmoid
from rebuy.support.devices import choose_device, keep_openmp_runtimes_apart
from rebuy.support.extras import require_extra

if TYPE_CHECKING:
    from rebuy.models.deep.trainer import Network

Batches = Callable[[Array], list[Array]]  # from row numbers to the arrays that a network takes


class NeuralClassifier(Classifier):
    stored: ClassVar[tuple[str, ...]] = (*Classifier.stored, "device", "scaler_", "weights_", "bias_")
    epochs: int
    batch_size: int
    learning_rate: float
    device: str

    def _prepare(self, data: Training) -> None:
        """Fit whatever turns rows into the network's inputs."""
        raise NotImplementedError

    def _new_network(self) -> "Network":
        raise NotImplementedError

    def _batches(self, inputs: Inputs) -> Batches:
        raise NotImplementedError

    def _train(self, network: "Network", data: Training, train: Array, check: Array) -> None:
        _trainer().train(network, self._batches(data), data.y, train, check, self._schedule(), self.bias_)

    def _schedule(self) -> Any:
        return _trainer().Schedule(self.epochs, self.batch_size, self.learning_rate, self._seed)

    def _fit(self, data: Training) -> None:
        trainer = _trainer()
        train, check = holdout(data.groups, data.y, self._seed, parts=10)
        self.bias_ = float(logit(data.y.mean()))
        self._prepare(data.take(train))
        with trainer.seeded(self._seed):
            network = self._new_network().to(choose_device(self.device))
            self._train(network, data, train, check)
        self.weights_ = Weights({name: value.cpu().numpy() for name, value in network.state_dict().items()})

    def _predict(self, inputs: Inputs) -> Array:
        trainer = _trainer()
        with trainer.seeded(0):
            network = trainer.loaded(self._new_network(), self.weights_)
        # A model trained on a GPU must still score where there is none.
        network.to(choose_device("cpu" if self.device == "cpu" else "auto"))
        return sigmoid(trainer.log_odds(network, self._batches(inputs), np.arange(len(inputs))) + self.bias_)


def _trainer() -> Any:
    require_extra("papers", "torch")
    keep_openmp_runtimes_apart()
    from rebuy.models.deep import trainer

    return trainer
