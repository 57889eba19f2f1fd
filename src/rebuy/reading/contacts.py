"""Who may be contacted, and under which email and first name: from a log's rows and from profiles."""

from collections import Counter
from datetime import datetime

import polars as pl

from rebuy.reading.account import Account
from rebuy.reading.columns import CONTACT_FIELDS, consent_columns, contact_columns, named_headers
from rebuy.reading.ids import parse_buyers, parse_ids
from rebuy.reading.meanings import Vocabulary, checked_values
from rebuy.reading.options import ReadOptions
from rebuy.reading.sources import ANY_TABLE


def contacts_of(rows: pl.DataFrame) -> pl.DataFrame | None:
    """From `buyer_id`, `time` and any of `email` and `first_name`."""
    found = [
        rows.select("buyer_id", "time", field=pl.lit(name), value=parse(rows[name]))
        for name, parse in (("email", parse_buyers), ("first_name", parse_ids))
        if name in rows.columns
    ]
    if not found:
        return None
    return pl.concat(found).drop_nulls().group_by("buyer_id", "field", "value").agg(pl.max("time"))


def consent_of(rows: pl.DataFrame) -> pl.DataFrame | None:
    """From `buyer_id`, `time` and the meanings of the consent columns. A blank answer says nothing."""
    refusals = [
        pl.col(name) == ("no" if name.startswith("marketing") else "yes")
        for name in rows.columns
        if name.split()[0] in ("marketing", "opted_out")
    ]
    if not refusals:
        return None
    is_asked = [pl.col(name).is_not_null() for name in rows.columns if name.startswith("marketing ")]
    refused = pl.any_horizontal(each.fill_null(False) for each in refusals)
    has_answered = refused | pl.any_horizontal(is_asked or [pl.lit(True)])
    return rows.select("buyer_id", "time", refused=pl.when(has_answered).then(refused)).drop_nulls()


def hear_consent(profiles: pl.DataFrame, options: ReadOptions, account: Account) -> None:
    """A profile's no outweighs whatever the log says, and its yes counts where the log says nothing."""
    vocabulary, rows = Vocabulary(ANY_TABLE, checked_values(options.values)), profiles.select("buyer_id", time=0)
    found = consent_columns(profiles.columns)
    for field in ("marketing", "opted_out"):
        named = options.columns.get(field)
        headers = [] if named == "" else (named and named_headers(profiles.columns, named)) or found.get(field, [])
        for number, header in enumerate(headers):
            cells = parse_ids(profiles[header])
            values = {text: vocabulary.read(field, header, text) for text in cells.drop_nulls().unique()}
            account.values += Counter(values[text] for text in cells.drop_nulls())
            meanings = [values[text].meaning if text else None for text in cells]
            rows = rows.with_columns(pl.Series(f"{field} {number}", meanings, pl.String))
    if (words := consent_of(rows)) is not None:
        account.hear_consent(words.with_columns(time=pl.when("refused").then(datetime.max).otherwise(datetime.min)))
        account.report_unknown_values()


def hear_contacts(profiles: pl.DataFrame, options: ReadOptions, account: Account) -> None:
    """A profile's email and first name outweigh the log's."""
    named = {field: named_headers(profiles.columns, options.columns.get(field, "")) for field in CONTACT_FIELDS}
    found = contact_columns(profiles.columns) | {field: headers for field, headers in named.items() if headers}
    cells = [profiles[headers[0]].alias(field) for field, headers in found.items()]
    account.hear_contacts(contacts_of(profiles.select("buyer_id", *cells, time=datetime.max)))
