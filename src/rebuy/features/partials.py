"""Tables that add up over shards."""

from dataclasses import dataclass

import numpy as np

from rebuy.features.kernels import add_rows
from rebuy.support.arrays import Array
from rebuy.support.keys import KeyIndex, joint_keys, writable


@dataclass(frozen=True)
class Partial:
    """Rows of whole numbers or of flags, for entities (`keys`) or for entities and their `members`."""

    keys: Array
    members: Array | None
    values: Array

    @classmethod
    def without_zeros(cls, keys: Array, members: Array | None, values: Array) -> "Partial":
        kept = values[:, 0] != 0  # the first span holds all the others
        return cls(keys, members, values) if kept.all() else cls(keys, members, values)[kept]

    def __getitem__(self, rows: Array) -> "Partial":
        return Partial(self.keys[rows], None if self.members is None else self.members[rows], self.values[rows])

    def merged(self, *others: "Partial") -> "Partial":
        """The sum of this table and the others, with one row for each key and member."""
        parts = (self, *others)
        keys = np.concatenate([part.keys for part in parts])
        members = None if self.members is None else np.concatenate([p.members for p in parts if p.members is not None])
        index = KeyIndex(keys if members is None else joint_keys([keys, members], len(keys)))
        sums, start = np.zeros((len(index), self.values.shape[1]), self.values.dtype), 0
        for part in parts:
            add_rows(index.codes[start : start + len(part.keys)], writable(part.values), sums)
            start += len(part.keys)
        return Partial(keys[index.first_rows], None if members is None else members[index.first_rows], sums)


class RunningSum:
    """Sums shards' tables as they come. It merges only once they outweigh the sum so far, to re-read that seldom."""

    def __init__(self) -> None:
        self._parts: list[Partial] = []

    def add(self, part: Partial) -> None:
        self._parts.append(part)
        if sum(len(each.keys) for each in self._parts[1:]) > 2 * len(self._parts[0].keys):
            self.total()

    def total(self) -> Partial:
        if len(self._parts) > 1:
            self._parts = [self._parts[0].merged(*self._parts[1:])]
        return self._parts[0]
