import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import psycopg
import pytest
from logs import random_log, rebuy, snapshot
from polars.testing import assert_frame_equal
from postgres import PASSWORD, load_orders

from rebuy import InputError, read_events
from rebuy.reading.databases import Database

ORDERS = random_log(rows=1500, merchants=1, actions=["purchase"]).select("buyer_id", "time", "amount")
AWKWARD = 'my "scores"; drop table orders'


def execute(url, statement):
    if url.startswith("postgres"):
        connection = psycopg.connect(url)
    else:
        connection = (sqlite3 if url.startswith("sqlite") else duckdb).connect(url.split("///")[1])
    with closing(connection):
        cursor = connection.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
    return rows


@pytest.fixture(params=["postgresql", "sqlite", "duckdb"])
def url(request, monkeypatch):
    monkeypatch.setattr("rebuy.reading.databases.BATCH_ROWS", 700)
    if request.param == "postgresql":
        load_orders(address := request.getfixturevalue("postgres"), ORDERS)
        return address
    address = f"{request.param}:///shop.db"
    execute(address, "create table orders (buyer_id text, time timestamp, amount decimal(10, 3))")
    execute(address, "insert into orders values " + ",".join(f"('{b}','{t}',{a})" for b, t, a in ORDERS.rows()))
    return address


def test_a_database_gives_the_rows_of_the_file(url):
    expected = read_events(ORDERS).to_polars()
    assert_frame_equal(read_events(url, from_table="orders").to_polars(), expected)
    assert len(read_events(url, query="select * from orders where buyer_id like 'b1%'")) < len(ORDERS) / 2
    if "///" in url:
        assert_frame_equal(read_events("shop.db").to_polars(), expected)
    for query, cause in (("select * from nothing_here", "nothing_here"), ("delete from orders", "")):
        said = rebuy("inspect", url, "--query", query, status=2).stderr
        assert cause in said and said.count("\n") == 1 and PASSWORD not in said
    assert execute(url, "select count(*) from orders") == [(len(ORDERS),)]


def test_scores_replace_a_table_whole_or_not_at_all(url, monkeypatch):
    database, quoted = Database.at(url), '"my ""scores""; drop table orders"'
    scores = pl.LazyFrame({"buyer_id": ["007", 'it\'s, "x"'], "probability": [0.5, None], "rank": [1, 2]})
    database.replace_scores(AWKWARD, scores.head(1))
    execute(url, f"create view best as select * from {quoted}")
    database.replace_scores(AWKWARD, scores)
    assert execute(url, "select * from best") == scores.collect().rows()
    execute(url, "drop view best")
    with pytest.raises(InputError, match="left alone"):
        database.replace_scores("orders", scores)
    monkeypatch.setattr(Database, "_insert", lambda self, connection, *_: connection.execute("select 1 from nowhere"))
    for changed in (scores, scores.with_columns(stage=pl.lit("new"))):
        with pytest.raises(InputError, match="No table was changed"):
            database.replace_scores(AWKWARD, changed)
    assert execute(url, f"select * from {quoted}") == scores.collect().rows()


def test_a_job_from_postgresql_to_postgresql_keeps_no_password(postgres):
    load_orders(postgres, ORDERS)
    to = ["--to", postgres, "--to-table", "public.outlook"]
    said = rebuy("forecast", postgres, "--from-table", "orders", "--horizon", 30, "--out", "out", *to).stderr
    said += rebuy("score", "out", postgres, *to).stderr
    expected = pl.read_csv("out/scores.csv", try_parse_dates=True).select("buyer_id", "probability", "last_order")
    assert execute(postgres, "select buyer_id, probability, last_order from outlook order by rank") == expected.rows()
    for wrong in (PASSWORD + "x", "a%zz" + PASSWORD):
        said += rebuy("inspect", postgres.replace(PASSWORD, wrong), status=2).stderr
    said += rebuy("inspect", postgres.replace("postgresql", "mysql"), status=2).stderr
    assert "authentication failed" in said and "Retrain" not in said and PASSWORD not in said
    assert not any(PASSWORD.encode() in content for content in snapshot(Path("out")).values())


def test_a_missing_extra_and_a_missing_file_are_named(monkeypatch):
    assert (
        "unable to open" in rebuy("inspect", "sqlite:///absent.db", status=2).stderr and not Path("absent.db").exists()
    )
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert "[sql]" in rebuy("inspect", "duckdb:///shop.duckdb", status=2).stderr
