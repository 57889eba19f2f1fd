"""The classifiers that read event sequences: DABiGRU, and the LSTM that it is compared with."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rebuy.features.sequences import EventSequences
from rebuy.models.base import Inputs, Training
from rebuy.models.deep.neural import Batches, NeuralClassifier
from rebuy.models.linear import Scaler
from rebuy.support.arrays import Array
from rebuy.support.errors import InputError

if TYPE_CHECKING:
    from rebuy.models.deep.trainer import Network

MOST_IDS = 50_000


@dataclass(eq=False, repr=False)
class DABiGRUClassifier(NeuralClassifier):
    """A BiGRU each for views, purchases and favourites, with attention within and between them.

    Call `fit(sequences, y)`, or `fit(X, y, sequences=sequences)`.

    Args:
        embedding_sizes: Of items, brands and categories.
        min_count: Ids that fewer training pairs have met share one embedding.
        side_columns: How many of the last columns of `X` join the classifier's input.
    """

    kind = "dabigru"
    stored = (*NeuralClassifier.stored, "embedding_sizes", "hidden_size", "side_columns", "vocabularies_")

    reads_sequences = True

    embedding_sizes: tuple[int, int, int] = (150, 80, 80)
    hidden_size: int = 32
    min_count: int = 20
    side_columns: int = 0
    epochs: int = 10
    batch_size: int = 256
    learning_rate: float = 2e-3
    device: str = "auto"
    random_state: int | None = 0

    def fit(self, X: Any, y: Any, *, groups: Any = None, times: Any = None, sequences: Any = None) -> Self:
        X, sequences = self._sorted_out(X, sequences)
        return super().fit(X, y, groups=groups, times=times, sequences=sequences)

    def _inputs(self, X: Any, sequences: Any) -> Inputs:
        return super()._inputs(*self._sorted_out(X, sequences))

    @staticmethod
    def _sorted_out(X: Any, sequences: Any) -> tuple[Any, Any]:
        return (np.zeros((len(X), 1)), X) if isinstance(X, EventSequences) else (X, sequences)

    def _prepare(self, data: Training) -> None:
        sequences = self._sequences(data)
        self.vocabularies_ = [sequences.common_ids(column, self.min_count, MOST_IDS) for column in range(5)]
        self.scaler_ = Scaler().fit(self._side(data))

    def _new_network(self) -> "Network":
        from rebuy.models.deep.sequence_network import DABiGRU

        return DABiGRU(*self._dimensions())

    def _dimensions(self) -> tuple[list[int], tuple[int, ...], int, int]:
        return [len(ids) + 1 for ids in self.vocabularies_], self.embedding_sizes, self.hidden_size, self.side_columns

    def _batches(self, inputs: Inputs) -> Batches:
        sequences, side = self._sequences(inputs), self.scaler_.transform(self._side(inputs))

        def batch(rows: Array) -> list[Array]:
            chosen = sequences[rows]
            row, event = chosen.events()
            ids, people = (
                _codes(chosen.ids[event], self.vocabularies_[:3]),
                _codes(chosen.people[chosen.rows], self.vocabularies_[3:]),
            )
            context = np.column_stack(
                [np.log1p(chosen.days_before[event]) / 3, chosen.here[event], np.log1p(chosen.count[event])]
            )
            place = np.column_stack([row, chosen.kind[event], chosen.step[event], chosen.days_before[event]])
            return [ids, context.astype(np.float32), place.astype(np.int64), people, side[rows]]

        return batch

    def _side(self, inputs: Inputs) -> Array:
        return inputs.X[:, inputs.X.shape[1] - self.side_columns :]

    def _sequences(self, inputs: Inputs) -> EventSequences:
        if not isinstance(inputs.sequences, EventSequences):
            raise InputError(f"{type(self).__name__} reads event sequences. Pass sequences=rebuy.event_sequences(...).")
        return inputs.sequences


class LSTMClassifier(DABiGRUClassifier):
    """One plain LSTM over the buyer's days, on the same embeddings. Takes the arguments of `DABiGRUClassifier`."""

    kind = "lstm"

    def _new_network(self) -> "Network":
        from rebuy.models.deep.sequence_network import PlainLSTM

        return PlainLSTM(*self._dimensions())


def _codes(keys: Array, vocabularies: list[Array]) -> Array:
    """Positions in the sorted vocabularies, from 1; a rare or missing id is 0."""
    codes = np.zeros(keys.shape, np.int64)
    for column, known in enumerate(vocabularies):
        if len(known):
            position = np.searchsorted(known, keys[:, column]).clip(max=len(known) - 1)
            codes[:, column] = np.where(known[position] == keys[:, column], position + 1, 0)
    return codes
