"""The training loop of every network: Adam, and early stopping on held-out groups."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from rebuy.models.base import Training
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
    weight_decay: float = 0.0

    def batches(self, rows: Array, epoch: int) -> list[Array]:
        shuffled = np.random.default_rng([self.seed, epoch]).permutation(rows)
        return np.array_split(shuffled, max(min(LEAST_STEPS, len(rows) // 8), len(rows) // self.batch_size, 1))


class Network(nn.Module):
    """Maps a batch to log-odds relative to where the model starts."""

    def last_layer(self) -> nn.Module | None:
        """Where this is given, it is zeroed if training does not improve on the start."""
        return None

    def loss(self, batch: Sequence[Tensor], y: Tensor, start: Tensor, weights: Tensor, epoch: int) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(self(*batch) + start, y, weights)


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
def seeded(seed: int, device: str) -> Iterator[None]:
    """Leaves the caller's own random state as it was, and wakes no GPU that is not used."""
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if device == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device == "cuda":
            torch.cuda.manual_seed(seed)
        yield


def loaded(network: Network, weights: Mapping[str, Array]) -> Network:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network


def tensors(network: nn.Module, arrays: Sequence[Array]) -> list[Tensor]:
    device = next(network.parameters()).device
    return [torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays]


def train(
    network: Network, batches: Batches, data: Training, rows: Array, check: Array, schedule: Schedule, start: Array
) -> None:
    """`start` has each row's log-odds before the network adds to them."""
    sparse = [module.weight for module in network.modules() if isinstance(module, nn.Embedding) and module.sparse]
    dense = [each for each in network.parameters() if each.requires_grad and all(each is not other for other in sparse)]
    adam = torch.optim.AdamW(dense, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    optimisers: list[torch.optim.Optimizer] = [adam]
    if sparse:
        optimisers.append(torch.optim.SparseAdam(sparse, schedule.learning_rate))
    y, weights = data.y, data.row_weights
    best, best_epoch, best_state, targets = np.inf, 0, None, np.array([y, start, weights], np.float32)
    for epoch in track(range(schedule.epochs), "Epochs"):
        network.train()
        for chosen in schedule.batches(rows, epoch):
            *batch, labels, starts, counts = tensors(network, [*batches(chosen), *targets[:, chosen]])
            network.zero_grad()
            network.loss(batch, labels, starts, counts, epoch).backward()  # type: ignore[no-untyped-call]
            for optimiser in optimisers:
                optimiser.step()
        if len(check):
            loss = log_loss(y[check], log_odds(network, batches, check) + start[check], weights[check])
            if loss < best:
                best_state = deepcopy(network.state_dict())
                best, best_epoch = loss, epoch if loss < best * (1 - 2e-4) else best_epoch
            if epoch - best_epoch >= PATIENCE:
                break
        if is_late():
            break
    if best_state is not None:
        network.load_state_dict(best_state)
        if (last := network.last_layer()) is not None and best > log_loss(y[check], start[check], weights[check]):
            for parameter in last.parameters():
                nn.init.zeros_(parameter)


@torch.no_grad()
def log_odds(network: Network, batches: Batches, rows: Array) -> Array:
    network.eval()
    chunks = np.array_split(rows, len(rows) // 1024 + 1)
    return np.concatenate([network(*tensors(network, batches(chunk))).cpu().numpy() for chunk in chunks]).astype(
        np.float64
    )
