"""The contenders that merge files into a PostgreSQL table, which already has half of their keys."""

import os
from functools import partial

from agreement import require_same
from contenders import Contender, Run
from inputs import Input
from postgres import copy_csv, create_table, psql, server_url, start_afresh, timed_psql, verify
from setting import TABLE, Setting

UPSERT = "`\\copy` and `INSERT … ON CONFLICT`"
MERGE = "-o", "write=merge", "-o", "keys=id"


def run_landfall(setting: Setting, stored: Input, updates: Input, build: str) -> Run:
    start_afresh(setting)
    # An older file never replaces the rows of a newer one.
    os.utime(stored.path, (1_700_000_000, 1_700_000_000))
    setting.load(build, stored, server_url(), *MERGE)
    psql(server_url(), f"VACUUM ANALYZE {TABLE}", "CHECKPOINT")
    return setting.load(build, updates, server_url(), *MERGE)


def run_psql(setting: Setting, stored: Input, updates: Input) -> Run:
    """Each file has a transaction of its own, so that it lands whole or not at all."""
    start_afresh(setting, create_table(stored, "PRIMARY KEY (id)"), copy_csv(stored), f"VACUUM ANALYZE {TABLE}")
    changes = ", ".join(f"{name} = excluded.{name}" for name in updates.shape.types if name != "id")
    lines = [f"CREATE TEMPORARY TABLE staged (LIKE {TABLE});"]
    for file in updates.files:
        lines += [
            "BEGIN;",
            f"\\copy staged FROM '{file}' (FORMAT csv, HEADER)",
            f"INSERT INTO {TABLE} SELECT * FROM staged ON CONFLICT (id) DO UPDATE SET {changes};",
            "DELETE FROM staged;" if len(updates.files) > 1 else "",
            "COMMIT;",
        ]
    script = setting.output / "merge.sql"
    script.write_text("\n".join(lines))
    return timed_psql(server_url(), f"\\i '{script}'")


def verify_merged(setting: Setting, stored: Input, updates: Input, writer: str) -> int:
    """The updates have the even keys. So the odd rows must be as they were, and the rest must be the updates."""
    old = f"DELETE FROM {TABLE} WHERE id % 2 = 1 AND id < {stored.rows} AND quantity <= 50 RETURNING 1"
    untouched = psql(server_url(), f"WITH old AS ({old}) SELECT count(*) FROM old")
    require_same(f"{writer} left another number of rows untouched", int(untouched), stored.rows // 2)
    return verify(setting, updates, writer)


def contenders(setting: Setting, stored: Input, updates: Input) -> list[Contender]:
    check = partial(verify_merged, setting, stored, updates)
    ours = setting.landfall(partial(run_landfall, setting, stored, updates), check)
    theirs = Contender(UPSERT, partial(run_psql, setting, stored, updates), partial(check, UPSERT))
    return [*ours, theirs] if setting.chosen("psql") else ours
