"""The report's charts, each as SVG."""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from scipy.stats import binomtest

from rebuy.cohorts.history import History
from rebuy.cohorts.window import Window
from rebuy.evaluation.records import Metrics
from rebuy.report.style import ACCENT, GREY, WARM, chart, rendered


def new_buyers(history: History, window: Window) -> bytes:
    counts = history.daily.firsts
    days = np.datetime64(history.first_day) + np.arange(len(counts) + 1)
    with chart() as axes:
        axes.fill_between(
            days, np.append(counts, 0), step="post", color=ACCENT, linewidth=0.4, label="New buyers a day"
        )
        marked: Any = (window.start, window.end + timedelta(1))
        axes.axvspan(*marked, facecolor=WARM + "40", edgecolor=WARM, linewidth=0.8, label="The window")
        axes.set_ylim(0)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        return _finished(axes, dated=True)


def cohort_rates(cohorts: pl.DataFrame) -> bytes:
    with chart() as axes:
        for is_promotion, name, colour, marker in (
            (False, "Ordinary weeks", ACCENT, "o"),
            (True, "Promotions", WARM, "D"),
        ):
            if len(rows := cohorts.filter(is_promotion=is_promotion)):
                pairs, returned = rows["pairs"].to_numpy(), rows["returned"].to_numpy()
                rate = returned / pairs
                bounds = [binomtest(*each).proportion_ci(method="wilson") for each in zip(returned, pairs, strict=True)]
                errors = np.abs(np.transpose(bounds) - rate)
                axes.errorbar(
                    rows["day"].to_numpy(),
                    rate,
                    errors,
                    fmt=marker,
                    color=colour,
                    markersize=4,
                    elinewidth=1,
                    label=name,
                )
        _percent(axes)
        return _finished(axes, dated=True)


def time_to_return(curve: pl.DataFrame, marked_day: int) -> bytes:
    with chart() as axes:
        axes.step([0, *curve["day"]], [0, *curve["share"]], where="post", color=ACCENT, label="Have bought again")
        if marked_day <= curve["day"][-1]:
            axes.axvline(marked_day, color=GREY, linestyle="--", label=f"{marked_day} days")
        axes.set(xlabel="Days after the first purchase", xlim=0)
        _percent(axes)
        return _finished(axes)


def gains(metrics: Metrics) -> bytes:
    reached = np.linspace(0, 1, len(metrics["gains"]))
    with chart() as axes:
        axes.plot(reached, metrics["gains"], color=ACCENT, linewidth=2, label="Model")
        axes.plot(reached, metrics["baseline"]["gains"], color=WARM, linestyle="-.", label="Simple rule")
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="Chance")
        axes.set(xlabel="Buyers taken, from the top", ylabel="Repeaters reached", xlim=(0, 1))
        axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
        _percent(axes)
        return _finished(axes)


def deciles(metrics: Metrics) -> bytes:
    ours, theirs = pl.DataFrame(metrics["deciles"]), pl.DataFrame(metrics["baseline"]["deciles"])
    tenths = np.arange(len(ours)) + 1
    with chart() as axes:
        axes.bar(tenths, ours["actual"], color=ACCENT + "66", label="Actual")
        axes.plot(tenths, ours["predicted"], "o-", color=ACCENT, markersize=4, label="Predicted")
        axes.plot(tenths, theirs["actual"], "-.", color=WARM, label="Actual, simple rule")
        axes.set(xlabel="Tenths of buyers, the likeliest first", xticks=tenths)
        _percent(axes)
        return _finished(axes)


def _percent(axes: Axes) -> None:
    axes.set_ylim(0)
    axes.yaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 4):g}%")


def _finished(axes: Axes, dated: bool = False) -> bytes:
    if dated:
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.legend(
        loc="lower left", bbox_to_anchor=(-0.1, 1.02), ncols=3, columnspacing=1, handlelength=1.6, borderaxespad=0
    )
    return rendered(axes, "svg")
