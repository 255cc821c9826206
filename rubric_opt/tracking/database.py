"""Readying a SQLite store, which MLflow alone builds neither atomically nor under a lock."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy
from mlflow.store.db.utils import _all_tables_exist, _initialize_tables

from rubric_opt.data.files import locked
from rubric_opt.releases.workspace import Workspace

_ARTIFACTS = "/.rubric-opt/artifacts"


def artifact_root(workspace: Workspace) -> str:
    """Where artifacts go when no server keeps them."""
    return (workspace.state / "artifacts").as_uri()


def prepare(workspace: Workspace, uri: str) -> None:
    """Create or upgrade the store's tables, if it is a SQLite file."""
    file = sqlalchemy.make_url(uri).database if uri.startswith("sqlite:///") else None
    if not file or file.startswith((":memory:", "file:")):
        return
    path = Path(file).resolve()
    with locked(path), closing(sqlite3.connect(path)) as database:
        if not _all_tables_exist(_engine(database)):
            # Migrating a scratch copy waits on no disk, and copying it back is one transaction.
            with closing(sqlite3.connect("")) as draft:
                database.backup(draft)
                _initialize_tables(_engine(draft))
                draft.backup(database)
        if path.parent == workspace.state:
            _follow_move(database, artifact_root(workspace))


def _engine(connection: sqlite3.Connection) -> sqlalchemy.Engine:
    return sqlalchemy.create_engine(
        "sqlite://", creator=lambda: connection, poolclass=sqlalchemy.StaticPool
    )


def _follow_move(database: sqlite3.Connection, root: str) -> None:
    """MLflow stores absolute paths, so a moved or copied workspace would write to its old place."""
    locations = database.execute("SELECT DISTINCT artifact_location FROM experiments").fetchall()
    for (old,) in locations:
        if old and old != root and old.endswith(_ARTIFACTS):
            with database:
                for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                    change = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    database.execute(change, (old, root))
