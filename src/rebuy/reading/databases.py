"""PostgreSQL, SQLite and DuckDB: reading a log once, in batches, and replacing a table of scores in one transaction."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import polars as pl

from rebuy.reading.table import BROKEN, LINE, Table, column_names, numbered
from rebuy.support.errors import InputError, listing
from rebuy.support.extras import require_extra
from rebuy.support.progress import track
from rebuy.support.spool import Spool

BATCH_ROWS, CONNECT_SECONDS = 100_000, 10
_DRIVERS = {"postgresql": "psycopg", "postgres": "psycopg", "sqlite": "sqlite3", "duckdb": "duckdb"}
_URL = re.compile(r"(\w\w+)(?:\+\w+)?://(.*)", re.DOTALL)
_PASSWORDS = re.compile(r"://[^:/]*:(.*)@|password=([^&]*)", re.DOTALL)
_TABLES = "select table_name from information_schema.tables where table_schema = current_schema()"
_SQLITE_TABLES = "select name from sqlite_master where type in ('table', 'view') and name not like 'sqlite_%'"
_SCORES_HAVE = {"buyer_id", "probability", "rank"}


def without_password(text: str) -> str:
    return _PASSWORDS.sub(lambda found: found[0].replace(found[1] or found[2] or "***", "***"), text)


@dataclass(frozen=True)
class Database:
    driver: str
    address: str = field(repr=False)
    """A URL for PostgreSQL, else a file's path."""

    @classmethod
    def at(cls, given: str | os.PathLike[str]) -> Self | None:
        """None if this is no URL and no database's file."""
        if url := _URL.fullmatch(text := os.fspath(given)):
            if (driver := _DRIVERS.get(url[1].lower())) is None:
                raise InputError(
                    f"rebuy cannot open {without_password(text)}. Give a file, or a postgresql://, sqlite:/// or "
                    "duckdb:/// URL. For cloud storage, use --engine spark."
                )
            return cls(driver, f"postgresql://{url[2]}" if driver == "psycopg" else url[2].removeprefix("/"))
        if not (path := Path(text).expanduser()).is_file() or not os.access(path, os.R_OK):
            return None
        with path.open("rb") as file:
            head = file.read(16)
        driver = (
            "sqlite3" if head == b"SQLite format 3\0" else "duckdb" if head[8:12] == b"DUCK" and b"\0" in head else None
        )
        return cls(driver, str(path)) if driver else None

    def __str__(self) -> str:
        return without_password(self.address)

    def read(self, query: str | None, table: str | None) -> Table:
        """The rows are kept on disk, since a log is read more than once."""
        spool, stored, kinds, count = Spool(on_disk=True), [], [], 0
        with self._connected(read_only=True) as connection:
            query = query or f"select * from {_quoted(table or self._only_table(connection))}"
            # Without a name, PostgreSQL's cursor would fetch all rows at once.
            with closing(connection.cursor(*["rebuy"] * (self.driver == "psycopg"))) as cursor:
                cursor.execute(query)
                headers = column_names(str(self), [each[0] for each in cursor.description or ()])
                for rows in track(iter(lambda: cursor.fetchmany(BATCH_ROWS), []), "Fetching"):
                    batch = pl.DataFrame(list(map(_series, headers, zip(*rows, strict=True))))
                    stored.append(spool.store(numbered(batch, count + 1)))
                    kinds.append(batch.clear())
                    count += len(batch)
        if not count:
            raise InputError(f"{self} gave no rows. Check --query or --from-table.")
        schema = pl.concat(kinds, how="vertical_relaxed").cast({pl.Null: pl.String}).schema

        def batches(chosen: Sequence[str]) -> Iterator[pl.DataFrame]:
            for fetch in stored:
                yield fetch().cast(schema).select(pl.selectors.by_name(*chosen, LINE, BROKEN))

        return Table(str(self), headers, count, batches, "database")

    def check(self) -> None:
        """Fail now, and not after the scoring, if nothing can be written here."""
        with self._connected(read_only=False):
            pass

    def replace_scores(self, table: str, scores: pl.LazyFrame) -> None:
        """A table with the same columns is emptied and filled, so that its views and grants stay."""
        name, schema = _quoted(table), scores.collect_schema()
        definition = ", ".join(f'"{column}" {_sql_type(kind)}' for column, kind in schema.items())
        with self._connected(read_only=False) as connection:
            if self.driver != "psycopg":
                connection.execute("begin")
            connection.execute(f"create table if not exists {name} ({definition})")
            present = [each[0] for each in connection.execute(f"select * from {name} limit 0").description]
            if not _SCORES_HAVE.issubset(present):
                raise InputError(f"{table} exists and holds no scores, so it is left alone. Choose another --to-table.")
            if present == schema.names():
                connection.execute(f"delete from {name}")
            else:
                connection.execute(f"drop table {name}")
                connection.execute(f"create table {name} ({definition})")
            self._insert(connection, name, scores)
            connection.commit()

    def _insert(self, connection: Any, name: str, scores: pl.LazyFrame) -> None:
        if self.driver == "duckdb":
            with tempfile.TemporaryDirectory() as folder:
                scores.sink_parquet(path := Path(folder, "scores.parquet"))
                connection.execute(f"insert into {name} select * from read_parquet(?)", [str(path)])
            return
        for batch in scores.cast({pl.Date: pl.String}).collect_batches(chunk_size=BATCH_ROWS):
            if self.driver == "sqlite3":
                connection.executemany(f"insert into {name} values ({','.join('?' * batch.width)})", batch.iter_rows())
            else:
                with connection.cursor().copy(f"copy {name} from stdin (format csv)") as copy:
                    copy.write(batch.write_csv(include_header=False))

    def _only_table(self, connection: Any) -> str:
        names = connection.execute(_SQLITE_TABLES if self.driver == "sqlite3" else _TABLES).fetchall()
        if len(names) != 1:
            tables = listing(sorted(name for (name,) in names)) or "none"
            raise InputError(f"Say where the orders are in {self}, with --from-table or --query. Its tables: {tables}.")
        return '"{}"'.format(names[0][0].replace('"', '""'))

    @contextmanager
    def _connected(self, read_only: bool) -> Iterator[Any]:
        """Closing undoes whatever was not committed."""
        require_extra("sql", self.driver)
        driver = import_module(self.driver)
        try:
            if self.driver == "psycopg":
                connection = driver.connect(self.address, connect_timeout=CONNECT_SECONDS)
                connection.read_only = read_only
            elif self.driver == "sqlite3":
                uri = Path(self.address).resolve().as_uri() + "?mode=ro" * read_only
                connection = sqlite3.connect(uri, uri=True, isolation_level=None)
            else:
                connection = driver.connect(self.address, read_only=read_only)
            with closing(connection):
                yield connection
        except driver.Error as error:
            mend = "Check the address, and --query or --from-table" if read_only else "No table was changed"
            raise InputError(f"{self}: {self._cause(error)}. {mend}.") from None

    def _cause(self, error: Exception) -> str:
        """Drivers quote pieces of an address that they cannot parse."""
        cause = str(error).strip().partition("\n")[0]
        for secret in filter(None, (each for found in _PASSWORDS.findall(self.address) for each in found)):
            for piece in (secret, unquote(secret), *re.findall(r"[^@/:?#&=]{3,}", secret)):
                cause = cause.replace(piece, "***")
        return " ".join(cause.split()).rstrip(".")


def _quoted(table: str) -> str:
    """A dot parts the schema from the table, unless the name is in double quotes."""
    if re.fullmatch(r'"(?:[^"]|"")+"', table):
        return table
    return ".".join('"{}"'.format(part.replace('"', '""')) for part in table.split(".", 1))


def _series(name: str, values: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {Decimal} and all(each is None or each.as_tuple().exponent == 0 for each in values):
        return pl.Series(name, [each if each is None else int(each) for each in values], pl.Int128)
    if kinds <= {int, float, Decimal} and kinds - {int}:
        return pl.Series(name, [each if each is None else float(each) for each in values], pl.Float64)
    if len(kinds) <= 1 and kinds <= {int, bool, str, date, datetime}:
        return pl.Series(name, values)
    return pl.Series(name, [each if each is None else str(each) for each in values], pl.String)


def _sql_type(kind: pl.DataType) -> str:
    if kind.is_numeric():
        return "bigint" if kind.is_integer() else "double precision"
    return "date" if kind == pl.Date else "text"
