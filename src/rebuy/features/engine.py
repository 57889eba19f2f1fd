"""What an engine does: it maps over a log's shards, and joins features to pairs. It does not train."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial, reduce
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from rebuy.cohorts.history import History
from rebuy.cohorts.task import Pairs, Task
from rebuy.features.latent.basis import Basis
from rebuy.features.recipe import Piece, Recipe
from rebuy.features.sequences import EventSequences
from rebuy.features.sides import SideTables
from rebuy.reading.events import PAIR, Log
from rebuy.support.deadline import is_late
from rebuy.support.errors import InputError

T = TypeVar("T")

PAIRS_AT_ONCE = 50_000
Finish = Callable[[Piece], pl.DataFrame]


class Table(ABC):
    """Rows that may be too many to hold in one place."""

    def parts(self) -> Iterator[pl.DataFrame]:
        """In no fixed order."""
        raise InputError("This log is on Spark. Use the function of rebuy.spark, which leaves the result there.")

    @abstractmethod
    def best_first(self) -> Iterator[pl.DataFrame]:
        """In parts, by falling `probability` and then by id."""

    @abstractmethod
    def joined(self, other: Self) -> Self:
        """The rows of both."""

    @abstractmethod
    def write_parts(self, folder: str) -> None:
        """As Parquet files named `part-*`."""


class Engine(ABC):
    """Only `past`, the log up to the as-of day, reaches features. The whole `log` gives the labels so far."""

    def __init__(self, log: Log, sides: SideTables, as_of: date, memory: int) -> None:
        self.log, self.past, self.sides, self.memory = log.seen_on(as_of), log.until(as_of), sides, memory
        self.history = History(self.past)

    @abstractmethod
    def fit_to_sample(self, cutoffs: Sequence[date], buyers: int, fit: Callable[[pl.DataFrame], T]) -> list[T]:
        """For each cutoff, something fitted to the purchases until then of a bounded sample of buyers."""

    @abstractmethod
    def pieces(self, recipe: Recipe, tasks: Sequence[Task], pairs: pl.DataFrame) -> Iterator[Piece]:
        """The features of `pairs`, each as of the task that its `cohort` numbers."""

    @abstractmethod
    def apply(self, recipe: Recipe, task: Task, pairs: Pairs, finish: Finish, schema: pl.Schema) -> Table:
        """What `finish` makes of each piece of the pairs' features, wherever that piece was computed."""

    def apply_to_task(self, recipe: Recipe, task: Task, last_day: date, finish: Finish, schema: pl.Schema) -> Table:
        """`apply` for all pairs that the task scores, each as of its own cutoff."""
        tables = (self.apply(recipe, each, each.to_score(last_day), finish, schema) for each in task.by_cutoff())
        return reduce(lambda table, other: table.joined(other), tables)

    def distributed_fit(self, model: str, task: Task) -> Callable[..., Any] | None:
        """The function that fits the named model again on all rows and not a sample, if there is one."""
        return None

    def with_basis(self, recipe: Recipe, cutoff: date, seed: int) -> Recipe:
        """The recipe with its topics and components fitted on purchases up to `cutoff`."""
        if not recipe.latent_families:
            return recipe
        fit = partial(Basis.fit, families=recipe.latent_families, options=recipe.options, seed=seed)
        return replace(recipe, basis=self.fit_to_sample([cutoff], recipe.options.sample_buyers, fit)[0])

    def gather(self, recipe: Recipe, tasks: Sequence[Task], pairs: pl.DataFrame) -> Piece:
        """All pieces as one, in the order of `pairs`, whose column `is_done` says which rows have their features.

        At the deadline it stops before the next cohort. The cohort that has just closed comes first, then its
        neighbours.
        """
        ages = np.array([(self.past.last_day - task.as_of).days for task in tasks])
        distance = np.abs(ages - recipe.horizon)[pairs["cohort"].to_numpy()]
        wanted = pairs.select(*PAIR, "cohort").with_row_index("row")[np.argsort(distance, kind="stable")]
        values = np.empty((len(pairs), len(recipe.features)), np.float32, order="F")
        is_done, sequences, cohort = np.zeros(len(pairs), bool), [], None
        for piece in self.pieces(recipe, tasks, wanted):
            if cohort not in (None, piece.pairs["cohort"][0]) and is_late():
                break
            rows, cohort = piece.pairs["row"].to_numpy(), piece.pairs["cohort"][0]
            values[rows], is_done[rows] = piece.values, True
            if piece.sequences is not None:
                sequences.append((rows, piece.sequences))
        joined = EventSequences.joined(sequences) if sequences else None
        return Piece(pairs.with_columns(is_done=is_done), values if is_done.all() else values[is_done], joined)
