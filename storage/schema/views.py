"""Publishing the analytics views, with their comments and the role that may read them."""

import tomllib
from importlib.resources import files

from sqlalchemy import Connection, inspect

ANALYST_ROLE = "rumorwatch_analyst"


def publish_views(connection: Connection) -> None:
    for script in ("analytics.sql", "analyst_role.sql"):
        connection.exec_driver_sql(_read(script), execution_options={"no_parameters": True})
    comments = tomllib.loads(_read("analytics.toml"))
    shared = comments.pop("shared")
    for view, own in comments.items():
        connection.exec_driver_sql(f"COMMENT ON VIEW analytics.{view} IS %s", (own["view"],))
        for name in (
            column["name"] for column in inspect(connection).get_columns(view, "analytics")
        ):
            statement = f'COMMENT ON COLUMN analytics.{view}."{name}" IS %s'
            connection.exec_driver_sql(statement, ((shared | own)[name],))


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text()
