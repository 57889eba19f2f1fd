"""The training loop of every network: Adam, and early stopping on held-out groups."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from rebuy.models.linear import log_loss
from rebuy.support.arrays import Array
from rebuy.support.deadline import is_late
from rebuy.support.progress import track

Batches = Callable[[Array], list[Array]]
PATIENCE = 2
LEAST_STEPS = 20  # to an epoch: a small table gets smaller batches


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int

    def batches(self, rows: Array, epoch: int) -> list[Array]:
        shuffled = np.random.default_rng([self.seed, epoch]).permutation(rows)
        return np.array_split(shuffled, max(min(LEAST_STEPS, len(rows) // 8), len(rows) // self.batch_size, 1))


class Network(nn.Module):
    """Maps a batch to log-odds relative to the base rate."""

    def loss(self, batch: Sequence[Tensor], y: Tensor, bias: float, epoch: int) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(self(*batch) + bias, y)


class Perceptron(Network):
    def __init__(self, inputs: int, hidden: Sequence[int], dropout: float = 0.0) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        steps = [step for a, b in pairwise(sizes) for step in (nn.Linear(a, b), nn.ReLU(), nn.Dropout(dropout))]
        self.layers = nn.Sequential(*steps, nn.Linear(sizes[-1], 1))

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.layers(features)
        return result[:, 0]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Leaves the caller's own random state as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def loaded(network: Network, weights: Mapping[str, Array]) -> Network:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network


def tensors(network: nn.Module, arrays: Sequence[Array]) -> list[Tensor]:
    device = next(network.parameters()).device
    return [torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays]


def train(
    network: Network, batches: Batches, y: Array, rows: Array, check: Array, schedule: Schedule, bias: float
) -> None:
    sparse = [module.weight for module in network.modules() if isinstance(module, nn.Embedding) and module.sparse]
    dense = [each for each in network.parameters() if each.requires_grad and all(each is not other for other in sparse)]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.Adam(dense, schedule.learning_rate, fused=True)]
    if sparse:
        optimisers.append(torch.optim.SparseAdam(sparse, schedule.learning_rate))
    best, best_epoch, best_state = np.inf, 0, None
    for epoch in track(range(schedule.epochs), "Epochs"):
        network.train()
        for chosen in schedule.batches(rows, epoch):
            *batch, labels = tensors(network, [*batches(chosen), y[chosen].astype(np.float32)])
            network.zero_grad()
            network.loss(batch, labels, bias, epoch).backward()  # type: ignore[no-untyped-call]
            for optimiser in optimisers:
                optimiser.step()
        if len(check):
            loss = log_loss(y[check], log_odds(network, batches, check) + bias)
            if loss < best:
                best_state = deepcopy(network.state_dict())
                best, best_epoch = loss, epoch if loss < best * (1 - 2e-4) else best_epoch
            if epoch - best_epoch >= PATIENCE:
                break
        if is_late():
            break
    if best_state is not None:
        network.load_state_dict(best_state)


@torch.no_grad()
def log_odds(network: Network, batches: Batches, rows: Array) -> Array:
    network.eval()
    chunks = np.array_split(rows, len(rows) // 1024 + 1)
    return np.concatenate([network(*tensors(network, batches(chunk))).cpu().numpy() for chunk in chunks]).astype(
        np.float64
    )
