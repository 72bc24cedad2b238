"""The connection to `project.db`: durability, transactions, migrations and settings."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewlabel.core.errors import FewlabelError
from fewlabel.store import schema

FILE_NAME = "project.db"
LOCK_WAIT_SECONDS = 60

Parameters = Sequence[Any] | Mapping[str, Any]


class Database:
    """Safe to share between threads: each gets its own connection."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self._local = threading.local()
        missing = FewlabelError(f"{folder} is not a fewlabel project; make one with `fewlabel init`.")
        if not create and not self.path.is_file():
            raise missing
        # A kill during `init` leaves an empty database, which `init` may then use.
        if not create and self._format() == 0:
            raise missing
        if not create and self._format() < schema.FORMAT:
            with self.transaction():
                self.migrate()

    def migrate(self) -> None:
        """Bring the format up to date, inside the caller's transaction."""
        for statements in schema.MIGRATIONS[self._format() :]:
            for statement in statements:
                self.run(statement)
        self.run(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        self.run(f"PRAGMA user_version = {schema.FORMAT}")

    def _format(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if self.value("PRAGMA application_id") != schema.APPLICATION_ID and self.value("PRAGMA schema_version"):
            raise FewlabelError(f"{self.path} belongs to another program; choose another folder.")
        if version > schema.FORMAT:
            raise FewlabelError(
                f"{self.folder} has format {version}, and this fewlabel reads up to {schema.FORMAT}; upgrade fewlabel."
            )
        return version

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            connection = sqlite3.connect(self.path, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
            connection.execute("PRAGMA journal_mode = WAL")  # readers and the writer do not wait for each other
            connection.execute("PRAGMA synchronous = FULL")  # a commit returns once it is on disk
            connection.execute("PRAGMA fullfsync = ON")  # which on macOS takes this too
            connection.execute("PRAGMA foreign_keys = ON")
            self._local.connection = connection
        return self._local.connection

    def close(self) -> None:
        """Close this thread's connection."""
        if hasattr(self._local, "connection"):
            self._local.connection.close()
            del self._local.connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise FewlabelError(f"{self.path}: {error}; nothing was changed.") from error

    def run(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def run_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        with self._explained():
            self._connection.executemany(sql, rows)

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        rows = self.run(sql, parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        return [row[0] for row in self.run(sql, parameters)]

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """All or nothing; without `write`, a steady view for several reads. An inner one joins the outer."""
        with self._explained():
            connection = self._connection
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with connection:
                yield

    def setting(self, name: str) -> Any:
        return json.loads(self.value("SELECT json FROM settings WHERE name = ?", [name]) or "null")

    def set_setting(self, name: str, value: Any) -> None:
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value, ensure_ascii=False)])
