"""How a feature is declared."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from rebuy.features.tallies import Tally
from rebuy.features.view import CohortView
from rebuy.support.arrays import Array


@dataclass(frozen=True)
class Category:
    """What a feature stands for, where a reason should name a value and not give a number."""

    words: str
    values: Callable[[CohortView], pl.Series]


@dataclass(frozen=True)
class Feature:
    name: str
    family: str
    description: str
    tallies: tuple[Tally, ...]
    """What it is made from. A log that cannot supply these does not get the feature."""
    compute: Callable[[CohortView], Array]
    is_share: bool = False
    definition: int = 1
    """Raised whenever the values change. Saved models record it, and keep the definition that they were trained on."""
    own_column: str = ""
    category: Category | None = None


@dataclass(frozen=True)
class Series:
    """A quantity with a row for each span (or each statistic of a spread), from which features are derived."""

    name: str
    description: str
    tallies: tuple[Tally, ...]
    formula: Callable[..., Array] = lambda values: values
    """From the tallies' values, in their order."""
    is_share: bool = False
    basket_statistic: str = ""

    def feature(
        self,
        family: str,
        pick: Callable[[Array], Array],
        suffix: str = "",
        wording: str = "{}",
        is_share: bool | None = None,
    ) -> Feature:
        def compute(view: CohortView) -> Array:
            over_basket = bool(self.basket_statistic)
            values = view.once(
                (self.name, self.tallies, over_basket),
                lambda: self.formula(*(view.series(tally, over_basket) for tally in self.tallies)),
            )
            return view.over_baskets(pick(values), self.basket_statistic) if over_basket else pick(values)

        name, description = self.name + suffix, wording.format(self.description)
        if self.basket_statistic:
            word = {"mean": "average", "max": "highest"}[self.basket_statistic]
            name, description = (
                f"{name}_basket_{self.basket_statistic}",
                f"{description}, {word} over the basket".replace("the main item", "an item"),
            )
        return Feature(
            name, family, description, self.tallies, compute, self.is_share if is_share is None else is_share
        )

    def over_basket(self) -> list["Series"]:
        return [replace(self, basket_statistic=statistic) for statistic in ("mean", "max")]
