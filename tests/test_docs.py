"""The `sh`, `python` and `toml` examples of each page run, in order, on a simulated shop."""

import doctest
import inspect
import re
import shlex
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from logs import rebuy

import rebuy as package
from rebuy.cli import app
from rebuy.simulation.shops import simulate_shops

pytestmark = pytest.mark.usefixtures("ten_cohorts")
ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def write_orders():
    log = simulate_shops(is_marketplace=False, scale=0.25, seed=0).events.filter(action="purchase").drop("category_id")
    log.filter(pl.col("time") < datetime(2024, 11, 28)).write_csv("orders.csv")
    log.write_csv("later-orders.csv")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, request):
    if "<!-- needs: spark -->" in page.read_text():
        request.getfixturevalue("spark")
    write_orders()
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("example.toml").write_text(code)
            assert "lightgbm" in rebuy("run", "orders.csv", "--config", "example.toml").stderr
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "rebuy"
                rebuy(*arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_docstrings_list_their_arguments_and_their_examples_run():
    write_orders()
    window, events = "2024-11-24..2024-11-27", package.read_events("orders.csv")
    package.run(events, "november", window=window, model=package.RepeatBuyerModel(90, features={"families": ["money"]}))
    for name in set(package.__all__) - {"Events", "__version__"}:
        thing = getattr(package, name)
        if name != "InputError":
            assert [each for each in inspect.signature(thing).parameters if f" {each}: " not in thing.__doc__] == []
        test = doctest.DocTestParser().get_doctest(
            thing.__doc__, {"rebuy": package, "events": events, name: thing}, name, None, 0
        )
        failed, tried = doctest.DocTestRunner().run(test)
        assert tried and not failed, name


def test_the_help_and_the_manual_list_every_command():
    page, shown = (ROOT / "docs/command-line.md").read_text(), rebuy("--help").stdout
    for each in app.registered_commands:
        assert f"\n  {each.name} " in shown and f"`{each.name} " in page
