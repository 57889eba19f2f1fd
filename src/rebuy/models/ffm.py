"""Field-aware factorisation machine (Juan et al., RecSys 2016)."""

from dataclasses import dataclass

import numpy as np

from rebuy.models.base import Classifier, Inputs, Training
from rebuy.models.binning import Binner
from rebuy.models.linear import log_loss
from rebuy.models.selection import Selection
from rebuy.models.splits import holdout
from rebuy.support.arrays import Array, logit, sigmoid
from rebuy.support.compiling import compiled
from rebuy.support.deadline import is_late


@dataclass(eq=False, repr=False)
class FFMClassifier(Classifier):
    """Each of the best `n_fields` features is binned, and each bin has `k` factors for every other field."""

    kind = "ffm"
    stored = (*Classifier.stored, "binner_", "factors_", "bias_")

    n_fields: int = 32
    bins: int = 16
    k: int = 4
    learning_rate: float = 0.2
    l2: float = 2e-5
    epochs: int = 30
    random_state: int | None = 0

    def _fit(self, data: Training) -> None:
        rng = np.random.default_rng(self._seed)
        train, check = holdout(data.groups, data.y, self._seed, parts=10)
        fields = np.arange(data.X.shape[1])
        if len(fields) > self.n_fields:
            fields = Selection().fit(data.X, train, data.y[train], self.n_fields, self._seed).columns_
        self.binner_ = Binner().fit(data, fields, self.bins)
        codes, y = self.binner_.transform(data.X), data.y.astype(np.float64)
        self.bias_ = float(logit(data.rate))
        # A bin's row for its own field is otherwise unused, and holds its linear weight.
        factors = rng.normal(0, 0.1, (self.binner_.size, len(fields), self.k)).astype(np.float32)
        squares, best, since_best = np.ones_like(factors), np.inf, 0
        for _ in range(self.epochs):
            _epoch(
                codes,
                y,
                data.row_weights,
                rng.permutation(train),
                factors,
                squares,
                self.bias_,
                self.learning_rate,
                self.l2,
            )
            watched = check if len(check) else train
            loss = log_loss(y[watched], _log_odds(codes[watched], factors) + self.bias_, data.row_weights[watched])
            best, since_best = min(best, loss), 0 if loss < best else since_best + 1
            if since_best == 0:
                self.factors_ = factors.copy()
            if since_best == 2 or is_late():
                break

    def _predict(self, inputs: Inputs) -> Array:
        return sigmoid(_log_odds(self.binner_.transform(inputs.X), self.factors_) + self.bias_)


@compiled
def _log_odds(codes: Array, factors: Array) -> Array:
    """Rows are scaled to unit length, so a linear term weighs 1/sqrt(fields) and a product 1/fields."""
    fields, result = codes.shape[1], np.zeros(len(codes))
    for row in range(len(codes)):
        linear = products = 0.0
        for a in range(fields):
            linear += factors[codes[row, a], a, 0]
            for b in range(a):
                for k in range(factors.shape[2]):
                    products += factors[codes[row, a], b, k] * factors[codes[row, b], a, k]
        result[row] = linear / np.sqrt(fields) + products / fields
    return result


@compiled
def _epoch(
    codes: Array,
    y: Array,
    weights: Array,
    order: Array,
    factors: Array,
    squares: Array,
    bias: float,
    rate: float,
    l2: float,
) -> None:
    """One pass of AdaGrad."""
    fields = codes.shape[1]
    for row in order:
        error = weights[row] * (1 / (1 + np.exp(-bias - _log_odds(codes[row : row + 1], factors)[0])) - y[row])
        step, pull, scale = np.float32(rate), np.float32(l2), np.float32(error / fields)
        for a in range(fields):
            i = codes[row, a]
            gradient = error / np.sqrt(fields) + l2 * factors[i, a, 0]
            squares[i, a, 0] += gradient**2
            factors[i, a, 0] -= rate * gradient / np.sqrt(squares[i, a, 0])
            for b in range(a):
                j = codes[row, b]
                for k in range(factors.shape[2]):
                    left, right = factors[i, b, k], factors[j, a, k]
                    to_left, to_right = scale * right + pull * left, scale * left + pull * right
                    squares[i, b, k] += to_left * to_left
                    squares[j, a, k] += to_right * to_right
                    factors[i, b, k] -= step * to_left / np.sqrt(squares[i, b, k])
                    factors[j, a, k] -= step * to_right / np.sqrt(squares[j, a, k])
