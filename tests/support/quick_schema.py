"""Give a new state the schema that the migrations end with, in a tenth of their time.

The tests make many thousands of states. Each still gets its schema in one transaction.
"""

import sqlite3
from contextlib import closing
from functools import cache

from envoy_daemon.store import database

_convert = database.Database._convert


@cache
def _schema(*scripts):
    with closing(sqlite3.connect(":memory:")) as db:
        for script in scripts:
            for statement in database._statements(script):
                db.execute(statement)
        parts = db.execute("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'")
        rows = (line for line in db.iterdump() if line.startswith("INSERT"))
        return [*(sql for (sql,) in parts), *rows]


def convert(db, scripts):
    """It stands in for `Database._convert`."""
    with db.transaction():
        if db.value("PRAGMA user_version"):
            _convert(db, scripts)
            return
        for statement in _schema(*scripts):
            db.run(statement)
        db.run(f"PRAGMA user_version = {len(scripts)}")
