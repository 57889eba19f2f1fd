"""DABiGRU's layers. Sequences are (row, step, width) with the latest day first, and masks mark the real steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor, nn

from rebuy.features.sequences import KINDS
from rebuy.models.deep.trainer import Network, Perceptron

PERSON_SIZE = 10


@dataclass(frozen=True)
class Sizes:
    vocabularies: Sequence[int]
    """Of items, brands and categories, then of the pair's own ids."""
    embeddings: Sequence[int]
    hidden: int
    context: int
    """Numbers beside each event's ids. The second says whether it was at the pair's merchant."""
    side: int
    """Numbers that join the classifier's input."""

    @property
    def beside_sequences(self) -> int:
        return len(self.vocabularies[3:]) * PERSON_SIZE + self.side


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Over the last axis; all zero where nothing is real."""
    return torch.softmax(scores.masked_fill(~mask, -1e30), dim=-1) * mask


class EventEmbedding(nn.Module):
    """Item, brand and category embeddings through a ReLU layer, averaged over a day's events by learned weights."""

    def __init__(self, all_sizes: Sizes) -> None:
        super().__init__()
        vocabularies, sizes, width = all_sizes.vocabularies, all_sizes.embeddings, all_sizes.hidden
        self.tables = nn.ModuleList(
            nn.Embedding(ids, size, sparse=True) for ids, size in zip(vocabularies, sizes, strict=False)
        )
        self.people = nn.ModuleList(nn.Embedding(ids, PERSON_SIZE) for ids in vocabularies[3:])
        self.projections = nn.ModuleList(nn.Linear(size, width, bias=False) for size in sizes)
        self.context, self.importance = nn.Linear(all_sizes.context + KINDS, width), nn.Linear(width, 1)
        for table in (*self.tables.parameters(), *self.people.parameters()):
            nn.init.normal_(table, std=0.02)

    def forward(self, ids: Tensor, context: Tensor, kind: Tensor, slot: Tensor, slots: int) -> Tensor:
        """A vector for each slot: a day of some sequence. Beside the average stand the day's totals, which it hides."""
        total = self.context(torch.cat([context, nn.functional.one_hot(kind, KINDS)], dim=1))
        for column, (table, projection) in enumerate(zip(self.tables, self.projections, strict=True)):
            distinct, position = torch.unique(ids[:, column], return_inverse=True)  # project each id once
            total = total + projection(table(distinct)).index_select(0, position)
        events = torch.relu(total)
        weight = torch.exp(self.importance(events).clamp(-10, 10))
        parts = torch.cat([weight * events, weight, torch.ones_like(weight), context[:, 1:2]], dim=1)
        sums = parts.new_zeros(slots, parts.shape[1]).index_add(0, slot, parts)
        return torch.cat([sums[:, :-3] / sums[:, -3:-2].clamp(min=1e-12), torch.log1p(sums[:, -2:])], dim=1)

    def of_people(self, people: Tensor) -> list[Tensor]:
        return [table(people[:, column]) for column, table in enumerate(self.people)]


class BiGRU(nn.Module):
    """Two GRUs. The second reads each row's real steps reversed, so padding never comes before them."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.onward, self.back = (nn.GRU(inputs, hidden, batch_first=True) for _ in range(2))

    def forward(self, steps: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """All states, and the two directions' final states."""
        reverse = (mask.sum(dim=1, keepdim=True) - 1 - torch.arange(mask.shape[1], device=mask.device)).clamp(min=0)[
            ..., None
        ]
        onward = self.onward(steps)[0]
        back = self.back(steps.take_along_dim(reverse, dim=1))[0].take_along_dim(reverse, dim=1)
        final = torch.cat([onward.take_along_dim(reverse[:, :1], dim=1)[:, 0], back[:, 0]], dim=1)
        return torch.cat([onward, back], dim=2) * mask[..., None], final * mask[:, :1]


class LowerAttention(nn.Module):
    """Equations 10 and 11 of the vote-stacking paper, summed over the steps."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.score = nn.Linear(width, width), nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        attention = masked_softmax(self.score(torch.tanh(self.project(states)))[..., 0], mask)
        return (states * attention[..., None]).sum(dim=1)


def upper_attention(a: Tensor, a_mask: Tensor, b: Tensor, b_mask: Tensor) -> Tensor:
    """Equation 12, averaged over the steps that are real in both sequences."""
    scores = a @ b.transpose(1, 2) / a.shape[2] ** 0.5
    to_a = masked_softmax(scores.transpose(1, 2), a_mask[:, None]) @ a
    to_b = masked_softmax(scores, b_mask[:, None]) @ b
    common = min(a.shape[1], b.shape[1])
    both = (a_mask[:, :common] & b_mask[:, :common])[..., None]
    return (to_a[:, :common] * to_b[:, :common] * both).sum(dim=1) / both.sum(dim=1).clamp(min=1)


class DABiGRU(Network):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.embedding, hidden = EventEmbedding(sizes), sizes.hidden
        self.recurrent = nn.ModuleList(BiGRU(hidden + 2, hidden) for _ in range(KINDS))
        self.lower = nn.ModuleList(LowerAttention(2 * hidden) for _ in range(KINDS))
        self.classifier = Perceptron(3 * KINDS * 2 * hidden + sizes.beside_sequences, (2 * hidden,), dropout=0.1)

    def last_layer(self) -> nn.Module:
        return self.classifier.layers[-1]

    def forward(self, ids: Tensor, context: Tensor, place: Tensor, people: Tensor, side: Tensor) -> Tensor:
        (row, kind, step, _), rows = place.T, len(people)
        length = int(step.max()) + 1 if len(step) else 1
        days = self.embedding(ids, context, kind, (kind * rows + row) * length + step, KINDS * rows * length)
        pooled, sequences = [], []
        for steps, recurrent, lower in zip(
            days.unflatten(0, (KINDS, rows, length)), self.recurrent, self.lower, strict=True
        ):
            steps, mask = _trimmed(steps)
            states, final = recurrent(steps, mask)
            pooled += [final, lower(states, mask)]
            sequences.append((states, mask))
        pooled += [upper_attention(*a, *b) for a, b in combinations(sequences, 2)]
        result: Tensor = self.classifier(torch.cat([*pooled, *self.embedding.of_people(people), side], dim=1))
        return result


class PlainLSTM(Network):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.embedding, hidden = EventEmbedding(sizes), sizes.hidden
        self.recurrent = nn.LSTM(hidden + 2, 2 * hidden, batch_first=True)
        self.classifier = Perceptron(2 * hidden + sizes.beside_sequences, ())

    def last_layer(self) -> nn.Module:
        return self.classifier.layers[-1]

    def forward(self, ids: Tensor, context: Tensor, place: Tensor, people: Tensor, side: Tensor) -> Tensor:
        (row, kind, _, days_before), rows = place.T, len(people)
        days, day = ((row << 20) + (1 << 19) - days_before).unique(return_inverse=True)  # by row, the oldest first
        step = day - torch.searchsorted(days, row << 20)
        length = int(step.max()) + 1 if len(step) else 1
        steps, mask = _trimmed(
            self.embedding(ids, context, kind, row * length + step, rows * length).unflatten(0, (rows, length))
        )
        last = (mask.sum(dim=1) - 1).clamp(min=0)
        final = self.recurrent(steps)[0].take_along_dim(last[:, None, None], dim=1)[:, 0] * mask[:, :1]
        result: Tensor = self.classifier(torch.cat([final, *self.embedding.of_people(people), side], dim=1))
        return result


def _trimmed(steps: Tensor) -> tuple[Tensor, Tensor]:
    """The steps up to the longest row's end, and their mask. A real day has counted at least one event."""
    mask = steps[..., -2] > 0
    length = max(1, int(mask.sum(dim=1).max()))
    return steps[:, :length], mask[:, :length]
