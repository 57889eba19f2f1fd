"""DeepGBM's networks: leaf embeddings, GBDT2NN, CatNN, and their joint loss."""

from collections.abc import Sequence
from itertools import count, islice, pairwise

import numpy as np
import torch
from torch import Tensor, nn

from rebuy.models.deep.trainer import Network, Perceptron, Schedule, tensors
from rebuy.support.arrays import Array

EMBEDDING_STEPS = 200


def embedding_loss_share(epoch: int) -> float:
    return max(0.3, 0.7 ** (epoch // 2))


class GroupLinear(nn.Module):
    """A separate linear layer for each group of trees, as one batched product."""

    def __init__(self, groups: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(groups, inputs, outputs) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(groups, 1, outputs))

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values, self.weight)


class GBDT2NN(nn.Module):
    columns: Tensor

    def __init__(self, group_columns: Array, hidden: Sequence[int], embedding_size: int) -> None:
        super().__init__()
        groups, width = group_columns.shape
        self.register_buffer("columns", torch.tensor(group_columns))
        steps = [step for a, b in pairwise([width, *hidden]) for step in (GroupLinear(groups, a, b), nn.ReLU())]
        self.layers = nn.Sequential(*steps, GroupLinear(groups, hidden[-1], embedding_size, gain=0.1))
        self.read_out = GroupLinear(groups, embedding_size, 1)

    def forward(self, scaled: Tensor) -> tuple[Tensor, Tensor]:
        """The log-odds, and the embeddings as (group, row, embedding)."""
        embeddings = self.layers(scaled[:, self.columns].transpose(0, 1).contiguous())
        return self.read_out(embeddings).sum(dim=(0, 2)), embeddings


class CatNN(nn.Module):
    """A factorisation machine and a perceptron over the same embeddings of categories and bins."""

    def __init__(self, codes: int, fields: int, size: int = 4) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(codes, size + 1) * 0.02)
        self.deep = Perceptron(fields * size, (32, 32))

    def forward(self, codes: Tensor) -> Tensor:
        found = self.table.index_select(0, codes.flatten()).view(*codes.shape, -1)
        linear, vectors = found[..., 0], found[..., 1:]
        products = (vectors.sum(dim=1) ** 2 - (vectors**2).sum(dim=1)).sum(dim=1) / 2
        result: Tensor = linear.sum(dim=1) + products + self.deep(vectors.flatten(1))
        return result


class DeepGBM(Network):
    def __init__(
        self, group_columns: Array, hidden: Sequence[int], embedding_size: int, codes: int, fields: int
    ) -> None:
        super().__init__()
        self.gbdt2nn, self.catnn = GBDT2NN(group_columns, hidden, embedding_size), CatNN(codes, fields)
        self.mix = nn.Parameter(torch.tensor([1.0, 0.0]))

    def forward(self, scaled: Tensor, codes: Tensor, leaf_embeddings: Tensor | None = None) -> Tensor:
        return self._outputs(scaled, codes)[0]

    def loss(self, batch: Sequence[Tensor], y: Tensor, start: Tensor, weights: Tensor, epoch: int) -> Tensor:
        log_odds, embeddings = self._outputs(batch[0], batch[1])
        distillation = ((embeddings - batch[2].transpose(0, 1)) ** 2).sum(dim=(0, 2)).mean()
        share = embedding_loss_share(epoch)
        return (1 - share) * nn.functional.binary_cross_entropy_with_logits(
            log_odds + start, y, weights
        ) + share * distillation

    def _outputs(self, scaled: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        distilled, embeddings = self.gbdt2nn(scaled)
        return self.mix[0] * distilled + self.mix[1] * self.catnn(codes), embeddings


def embed_leaves(
    network: DeepGBM, leaves: Array, leaf_values: Array, groups: Sequence[Array], rows: Array, schedule: Schedule
) -> Array:
    """Learn an embedding of each group's leaves, with the read-out that turns it into their summed values.

    The read-out is then frozen in the network. Returns every row's embeddings as (row, group, embedding).
    """
    trees, width = leaf_values.shape
    membership = np.array([np.isin(np.arange(trees), group) for group in groups], dtype=np.float32)
    codes, values, members = tensors(
        network, [leaves + np.arange(trees) * width, leaf_values.ravel().astype(np.float32), membership]
    )
    read_out = network.gbdt2nn.read_out
    table = nn.Parameter(torch.zeros(trees * width, read_out.weight.shape[1], device=codes.device))

    def embedded(chosen: Array) -> Tensor:
        return members @ table.index_select(0, codes[chosen].flatten()).view(len(chosen), trees, -1)

    optimiser = torch.optim.Adam([table, *read_out.parameters()], 3e-3)
    decay = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.05, EMBEDDING_STEPS)
    for chosen in islice((batch for epoch in count() for batch in schedule.batches(rows, epoch)), EMBEDDING_STEPS):
        optimiser.zero_grad()
        error = read_out(embedded(chosen).transpose(0, 1))[..., 0] - members @ values[codes[chosen]].T
        (error**2).mean().backward()
        optimiser.step()
        decay.step()
    read_out.requires_grad_(False)
    with torch.no_grad():
        return np.concatenate(
            [embedded(chunk).cpu().numpy() for chunk in np.array_split(np.arange(len(leaves)), len(leaves) // 2048 + 1)]
        )
