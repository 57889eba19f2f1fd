"""A programme: campaigns, sent one after another, that share one holdout."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from rebuy.campaigns.choosing import FACTS
from rebuy.campaigns.run_folder import FORMAT_VERSION, damaged, read_json
from rebuy.reading.events import PAIR
from rebuy.support.errors import InputError
from rebuy.support.keys import joint_keys, text_keys
from rebuy.support.outputs import recover, write_json

RECORD, CHOICES = "programme.json", "choices.parquet"
_SCHEMA = pl.Schema(
    {
        "send": pl.Int64(),
        "sent": pl.Date(),
        **dict.fromkeys((*PAIR, "group"), pl.String()),
        "at_random": pl.Boolean(),
        **dict.fromkeys(FACTS, pl.Float64()),
    }
)


@dataclass(frozen=True)
class Programme:
    holdout: float
    seed: int
    horizon: int
    read_options: dict[str, Any]
    sends: list[dict[str, Any]] = field(default_factory=list)
    """Each has its day `sent`, its `run`, its number `chosen`, the `options` of `target`, and perhaps `withdrawn`."""
    choices: pl.DataFrame = field(default_factory=_SCHEMA.to_frame)
    """Who was chosen, on either side, with the position of the `send` and what was known before it."""

    @staticmethod
    def is_in(folder: Path) -> bool:
        recover(folder)
        return (folder / RECORD).exists() or (folder / CHOICES).exists()

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not cls.is_in(folder):
            raise InputError(f"{folder} is no programme: it has no {RECORD}. Start one with rebuy target --programme.")
        try:
            choices = pl.read_parquet((folder / CHOICES).read_bytes()).select(_SCHEMA.names())
            programme = cls(**read_json(folder / RECORD), choices=choices)
            if len(choices) != sum(send["chosen"] for send in programme.sends):
                raise KeyError("its two files do not agree")
        except (OSError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
            raise damaged(folder, error) from None
        return programme

    def write(self, folder: Path) -> None:
        record = {name: value for name, value in vars(self).items() if name != "choices"}
        write_json(folder / RECORD, {"format_version": FORMAT_VERSION, **record})
        self.choices.write_parquet(folder / CHOICES)

    @property
    def standing(self) -> pl.DataFrame:
        """The choices of the sends that were not withdrawn, the earliest first."""
        withdrawn = [number for number, send in enumerate(self.sends) if send.get("withdrawn")]
        return self.choices.filter(~pl.col("send").is_in(withdrawn)).sort("sent", "send", "buyer_id")

    def sides(self, buyers: pl.Series) -> pl.Series:
        """By a fixed hash of the id, so a buyer's side depends neither on when they are chosen nor on who else is."""
        keys = joint_keys([text_keys(buyers), np.full(len(buyers), self.seed + 1, np.uint64)], len(buyers))
        return pl.Series("group", np.where(keys % 2**32 < self.holdout * 2**32, "holdout", "contact"))

    def resting(self, day: date, rest: int) -> list[str]:
        return self.standing.filter(pl.col("sent") > day - timedelta(rest))["buyer_id"].unique().to_list()

    def before(self, day: date, run: str, force: bool) -> Self:
        """Ready for a send on that day. With `force`, one from the same run on the same day is withdrawn."""
        if (latest := self.standing["sent"].max()) and day < latest:  # type: ignore[operator]
            raise InputError(f"The programme's last send was on {latest!s}, after {day}. Give a later --sent.")
        is_same = [not send.get("withdrawn") and (send["sent"], send["run"]) == (str(day), run) for send in self.sends]
        if any(is_same) and not force:
            raise InputError(
                f"The programme already has a list from this run for {day}. Give another --sent for a further list, "
                "or add --force if that one was never sent."
            )
        return replace(
            self,
            sends=[
                send | {"withdrawn": True} if same else send for send, same in zip(self.sends, is_same, strict=True)
            ],
        )

    def with_send(self, chosen: pl.DataFrame, day: date, run: str, options: dict[str, Any]) -> Self:
        rows = chosen.with_columns(send=len(self.sends), sent=day).select(_SCHEMA.names()).cast(_SCHEMA)
        send = {"sent": str(day), "run": run, "chosen": len(chosen), "options": options}
        return replace(self, sends=[*self.sends, send], choices=pl.concat([self.choices, rows]))
