"""What a campaign must achieve to pay, and what its holdout can show."""

import math
from dataclasses import dataclass

from scipy.optimize import brentq
from scipy.stats import norm

_Z_SIGNIFICANCE, _Z_POWER = norm.ppf([0.975, 0.8])  # 5% two-sided, 80%


@dataclass(frozen=True)
class Economics:
    """A coupon costs either when it is sent or only when it is used; both count those who would have come anyway."""

    assumed_uplift: float
    break_even_if_paid_when_sent: float | None
    break_even_if_paid_when_used: float | None
    """None where no possible uplift would pay."""
    profit_if_paid_when_sent: float
    profit_if_paid_when_used: float


def economics(contacts: int, rate: float, cost: float, margin: float, uplift: float) -> Economics:
    """`rate` is the share of contacts who would return with no coupon."""
    gain = min(uplift, 1 - rate)
    sent, used = cost / margin, rate * cost / (margin - cost) if margin > cost else math.inf
    return Economics(
        assumed_uplift=gain,
        break_even_if_paid_when_sent=sent if sent <= 1 - rate else None,
        break_even_if_paid_when_used=used if used <= 1 - rate else None,
        profit_if_paid_when_sent=contacts * (gain * margin - cost),
        profit_if_paid_when_used=contacts * (gain * margin - (rate + gain) * cost),
    )


def smallest_detectable_effect(rate: float, contacted: int, held_out: int) -> float | None:
    """The uplift that four experiments in five would show at the 5% level; None if none would."""

    def shortfall(uplift: float) -> float:
        variance = max(0.0, (rate + uplift) * (1 - rate - uplift)) / contacted + rate * (1 - rate) / held_out
        return float(_Z_SIGNIFICANCE + _Z_POWER) * math.sqrt(variance) - uplift

    if min(contacted, held_out) < 10 or shortfall(1 - rate) >= 0:
        return None
    return float(brentq(shortfall, 0, 1 - rate))
