"""64-bit keys for entities, so that shards agree on them without sharing a dictionary.

The hash is ours and never changes, because saved models hold keys. Zero stands for a missing id.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from rebuy.support.arrays import Array
from rebuy.support.compiling import compiled


def text_keys(ids: pl.Series) -> Array:
    data = np.frombuffer(ids.str.join("").item().encode(), np.uint8)
    return _hash_texts(data, ids.str.len_bytes().fill_null(0).to_numpy(writable=True))


def joint_keys(columns: Sequence[Array], rows: int) -> Array:
    """One key for each row of several key columns; missing where any of them is."""
    keys = columns[0] if columns else np.ones(rows, np.uint64)
    for column in columns[1:]:
        keys = _join_all(keys, column)
    return keys


class KeyIndex:
    """Numbers the distinct keys of an array from 0 in order of appearance, and looks others up. Missing is -1."""

    def __init__(self, keys: Array) -> None:
        self.codes, self.first_rows, self._slots, self.keys = _number(writable(keys))

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: Array) -> Array:
        return _find(writable(keys), self._slots, self.keys)


def writable(array: Array) -> Array:
    """Numba compiles a function anew for read-only or strided arrays; one kind of array keeps start-up short."""
    return np.require(array, requirements=["C", "W"])


@compiled
def _mix(key: Any) -> Any:
    """SplitMix64's finaliser, which spreads every input bit over the whole key."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@compiled
def _hash_texts(data: Array, lengths: Array) -> Array:
    """FNV-1a over each text's bytes."""
    keys, position = np.zeros(len(lengths), np.uint64), 0
    for row in range(len(lengths)):
        key = np.uint64(0xCBF29CE484222325)
        for _ in range(lengths[row]):
            key = (key ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
            position += 1
        if lengths[row]:
            keys[row] = _mix(key) | np.uint64(1 << 63)
    return keys


@compiled
def _join_all(left: Array, right: Array) -> Array:
    keys = np.zeros(len(left), np.uint64)
    for row in range(len(left)):
        if left[row] and right[row]:
            keys[row] = _mix(left[row] * np.uint64(0x9E3779B97F4A7C15) + right[row]) | np.uint64(1 << 63)
    return keys


@compiled
def _number(keys: Array) -> tuple[Array, Array, Array, Array]:
    codes, first_rows = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    distinct, size, row, count = np.empty(len(keys), np.uint64), 1 << 12, 0, 0
    while True:
        slots = np.full(size, -1, np.int32)
        _fill(distinct[:count], 0, 0, slots, distinct, np.empty(count, np.int32), np.empty(count, np.int32))
        row, count = _fill(keys, row, count, slots, distinct, codes, first_rows)
        if row == len(keys):
            return codes, first_rows[:count].copy(), slots, distinct[:count].copy()
        size *= 4


@compiled
def _fill(keys: Array, start: int, count: int, slots: Array, distinct: Array, codes: Array, first_rows: Array) -> Any:
    """Number keys by open addressing until the table is a third full. Growing it here would slow every step."""
    last = len(slots) - 1
    for row in range(start, len(keys)):
        key = keys[row]
        slot = np.int64(key & np.uint64(last))
        while slots[slot] >= 0 and distinct[slots[slot]] != key:
            slot = (slot + 1) & last
        if key and slots[slot] < 0:
            if count * 3 > last:
                return row, count
            distinct[count], first_rows[count], slots[slot] = key, row, count
            count += 1
        codes[row] = slots[slot]
    return len(keys), count


@compiled
def _find(keys: Array, slots: Array, distinct: Array) -> Array:
    codes, last = np.empty(len(keys), np.int32), len(slots) - 1
    for row in range(len(keys)):
        slot = np.int64(keys[row] & np.uint64(last))
        while slots[slot] >= 0 and distinct[slots[slot]] != keys[row]:
            slot = (slot + 1) & last
        codes[row] = slots[slot]
    return codes
