"""What each value of a deciding column means: by the user's word, the export's own, or the usual words."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from rebuy.reading import words
from rebuy.reading.sources import Source
from rebuy.reading.table import simplified
from rebuy.support.errors import InputError, require_choice

SALE, CANCELLED, UNCONVERTED, GUEST = "sale", "cancelled", "amount left out", "guest"
FLAGS = ("marketing", "opted_out", "cancelled", "paid")
MEANINGS: dict[str, tuple[str, ...]] = {
    "status": (SALE, CANCELLED),
    "action": ("purchase", "view", "cart", "favourite", "refund", "other"),
    **dict.fromkeys(FLAGS, ("yes", "no")),
    "buyer_id": (GUEST, "buyer"),
    "currency": (),
}
_SYNONYMS = {
    "status": dict.fromkeys(("paid", "purchase"), SALE) | dict.fromkeys(("refunded", "unpaid", "failed"), CANCELLED),
    "action": {"ignore": "other"},
}
# For a value that nothing explains. No doubt lets a buyer be contacted, and none erases a sale.
_IF_UNKNOWN = {"status": SALE, "marketing": "no", "opted_out": "yes", "cancelled": "no", "paid": "yes"}
_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN")
_SIGNS = {"€": "EUR", "£": "GBP", "US$": "USD", "CA$": "CAD", "C$": "CAD", "A$": "AUD", "R$": "BRL", "₹": "INR"}
_SHARED_SIGNS = {"$": _DOLLARS, "¥": ("JPY", "CNY"), "KR": ("SEK", "NOK", "DKK", "ISK"), "ZŁ": ("PLN",)}


class Value(NamedTuple):
    field: str
    header: str
    text: str
    meaning: str
    is_guess: bool


@dataclass(frozen=True)
class Vocabulary:
    source: Source
    given: Mapping[str, Mapping[str, str]]
    """From `checked_values`."""
    unknown_action: str = "other"
    currency: str | None = None
    """The one in which amounts are added up."""

    def read(self, field: str, header: str, text: str) -> Value:
        known = self.given.get(field, {}).get(_key(field, text)) or self._usual(field, text)
        guess = {**_IF_UNKNOWN, "action": self.unknown_action, "currency": UNCONVERTED, "buyer_id": GUEST}[field]
        return Value(field, header, text, known or guess, known is None)

    def _usual(self, field: str, text: str) -> str | None:
        if field == "status":
            own = {simplified(name): meaning for name, meaning in self.source.statuses.items()}
            word = simplified(text.removeprefix("wc-"))
            return own.get(word) or self.source.other_statuses or status_of(text)
        if field == "action":
            word = simplified(_key(field, text))
            return self.source.actions.get(word) or words.ACTIONS.get(word) or self.source.other_actions
        if field == "currency":
            both = {currency_of(text), self.currency}
            is_same = len(both) == 1 or any(
                both == {sign, code} for sign in _SHARED_SIGNS for code in _SHARED_SIGNS[sign]
            )
            return "1" if is_same else None
        return flag_of(field, text) if field in FLAGS else None


def status_of(text: str) -> str | None:
    spaced = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:200])).casefold()
    phrase = " ".join(re.findall(r"[^\W_]+", "".join(c for c in spaced if not unicodedata.combining(c))))
    if not words.NO_SALE.search(phrase):
        return SALE if words.SALE.search(phrase) else None
    if words.PARTLY.search(phrase) or words.NOT_UNDONE.search(phrase):
        return SALE
    return None if words.UNSETTLED.search(phrase) else CANCELLED


def flag_of(field: str, text: str) -> str | None:
    key = _key(field, text)
    if field in ("cancelled", "paid") and (status := status_of(text)):
        return "yes" if (status == SALE) == (field == "paid") else "no"
    word = simplified(key)
    if field == "opted_out" and ("subscribed" in word or word.startswith("opt")):  # these speak for themselves
        return "no" if word in words.YES else "yes"
    return "yes" if key == "1" or word in words.YES else "no" if key == "0" or word in words.NO else None


def currency_of(text: str) -> str:
    code = text.strip().rstrip(".").upper()
    return _SIGNS.get(code, code)


def checked_values(given: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, str]]:
    """What `--value` says, by field and by the text in the form in which it is looked up."""
    checked: dict[str, dict[str, str]] = {}
    for name, meanings in given.items():
        field = "marketing" if name == "consent" else name
        require_choice("field in --value", field, MEANINGS)
        if not isinstance(meanings, Mapping):
            raise InputError(f'Give --value a table for each field, such as {{"{name}": {{"TEXT": "MEANING"}}}}.')
        for text, said in meanings.items():
            meaning = str(said).strip().lower()
            meaning = _SYNONYMS.get(field, {}).get(meaning, meaning)
            if field != "currency":
                require_choice(f"meaning in --value {name}:{text}", meaning, MEANINGS[field])
            elif meaning != UNCONVERTED and not 0 < _number(meaning) < inf:
                raise InputError(
                    f"The rate of {text} must be a number above 0. Write it as --value currency:{text}=0.9"
                )
            checked.setdefault(field, {})[_key(field, str(text))] = meaning
    return checked


def _key(field: str, text: str) -> str:
    return currency_of(text) if field == "currency" else re.sub(r"^(\d+)[.,]0+$", r"\1", text.strip().casefold())


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return 0.0
