"""The database's clock, which all replicas share."""

from sqlalchemy import Connection

_SQLITE = "SELECT CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER)"
_POSTGRESQL = "SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint"


def database_time(connection: Connection) -> int:
    query = _SQLITE if connection.dialect.name == "sqlite" else _POSTGRESQL
    return int(connection.exec_driver_sql(query).scalar_one())
