"""Writing a feature table as Parquet."""

from pathlib import Path

import polars as pl

from rebuy.features.engine import Table
from rebuy.support.errors import InputError
from rebuy.support.outputs import replacing


def write_features(table: Table, out: str, rows: int) -> None:
    """Write one file if `out` ends in `.parquet`, else a folder of parts."""
    if "://" in out:
        table.write_parts(out)
        return
    check_feature_path(Path(out))
    with replacing(Path(out)) as staged:
        folder = staged.with_name("parts") if is_single_file(Path(out)) else staged
        table.write_parts(str(folder))
        for marker in set(folder.iterdir()) - set(parts := list(folder.glob("part-*"))):
            marker.unlink()
        if (
            found := sum(pl.scan_parquet(part, glob=False).select(pl.len()).collect().item() for part in parts)
        ) != rows:
            raise InputError(
                f"Only {found:,} of {rows:,} rows reached {out}: the executors do not all share that folder with this "
                "machine. Give --out a path such as s3a://..."
            )
        if folder != staged:
            join_parts(folder, staged)


def is_single_file(out: Path) -> bool:
    return out.suffix.lower() in (".parquet", ".pq")


def check_feature_path(out: Path) -> None:
    if out.suffix.lower() in (".csv", ".tsv", ".xlsx", ".json"):
        raise InputError(f"Features are written as Parquet, not {out.suffix}. End --out in .parquet, or name a folder.")
    if out.is_dir() and not all(entry.name.startswith("part-") for entry in out.iterdir()):
        raise InputError(f"{out} holds other files than feature parts, so it is left alone. Choose another --out.")


def join_parts(folder: Path, path: Path) -> None:
    parts = sorted(folder.glob("part-*"))
    if len(parts) == 1:
        parts[0].replace(path)
    else:
        pl.scan_parquet(parts, glob=False).sink_parquet(
            path, compression="lz4", statistics=False, row_group_size=20_000
        )
    for part in folder.iterdir():
        part.unlink()
    folder.rmdir()
