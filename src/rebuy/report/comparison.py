"""The charts of comparisons, backtests and uplift."""

import polars as pl

from rebuy.report.style import ACCENT, GREY, chart, rendered


def comparison_chart(summary: pl.DataFrame) -> bytes:
    """Each model's held-out AUC, with the 95% interval of its gap to the best, as PNG."""
    names = [
        model + ("" if balance == "none" else f", {balance}") for model, balance in summary["model", "balance"].rows()
    ]
    errors, caption = None, "AUC"
    if "auc_against_best" in summary.columns:
        gap, caption = summary["auc_against_best"], "AUC; bars are 95% intervals of the gap to the best"
        errors = [gap - summary["against_best_low"], summary["against_best_high"] - gap]
    with chart(7, 1.4 + 0.33 * len(summary)) as axes:
        axes.errorbar(summary["test_auc"], names, xerr=errors, fmt="o", color=ACCENT, label="held out")
        axes.plot(summary["train_auc"], names, "x", color=GREY, label="training rows")
        axes.invert_yaxis()
        axes.set_xlabel(caption)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
        return rendered(axes, "png")


def backtest_chart(table: pl.DataFrame) -> bytes:
    """Each model's AUC by origin, with its 95% interval."""
    with chart(8, 4) as axes:
        for (model,), rows in table.drop_nulls("auc").group_by("model", maintain_order=True):
            days = rows["origin"].to_numpy()
            (line,) = axes.plot(days, rows["auc"], "o-", label=model)
            axes.fill_between(days, rows["auc_low"], rows["auc_high"], color=line.get_color(), alpha=0.12)
        axes.axhline(0.5, color=GREY, linestyle=":", label="chance")
        axes.set(xlabel="Trained on what was known on", ylabel="AUC on what followed")
        axes.tick_params("x", rotation=30)
        axes.legend()
        return rendered(axes, "png")


def qini_chart(curve: pl.DataFrame) -> bytes:
    with chart(7, 4) as axes:
        axes.plot(100 * curve["share"], 1000 * curve["estimate"], color=ACCENT)
        axes.fill_between(100 * curve["share"], 1000 * curve["low"], 1000 * curve["high"], color=ACCENT, alpha=0.15)
        axes.axhline(0, color=GREY, linestyle=":")
        axes.set(xlabel="Percent contacted, the highest uplift first", ylabel="Gain over random, per 1,000")
        return rendered(axes, "png")


def line_chart(table: pl.DataFrame) -> bytes:
    """Each further column against the first."""
    with chart(7, 4) as axes:
        for name in table.columns[1:]:
            axes.plot(table[:, 0], table[name].cast(pl.Float64).to_numpy(), "o-", label=name.replace("_", " "))
        axes.set(xlabel=table.columns[0].capitalize())
        axes.legend()
        return rendered(axes, "png")
