"""Looking up Mastodon posts by the ids that servers gave them."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from models.conversation.mastodon_ids import MASTODON, id_from_link
from models.errors import RumorwatchError
from storage.bulk import among
from storage.schema.tables import aliases


def alias_pairs(connection: Connection, names: Collection[str]) -> list[tuple[str, str]]:
    """Each of these that is an alias, with the id of each post that it stands for."""
    query = select(aliases.c.alias, aliases.c.post_id).where(among(aliases.c.alias, names))
    return [(alias, id) for alias, id in connection.execute(query)]


def with_aliases(connection: Connection, platform: str, ids: Collection[str]) -> set[str]:
    """These ids, and all others by which a record can name the same posts."""
    if platform != MASTODON or not ids:
        return set(ids)
    query = select(aliases.c.alias).where(among(aliases.c.post_id, ids))
    return {*ids, *connection.scalars(query)}


def without_aliases(connection: Connection, platform: str, names: Collection[str]) -> set[str]:
    """These ids, with each alias replaced by the ids of all the posts that it stands for."""
    pairs = alias_pairs(connection, names) if platform == MASTODON else []
    return set(names).difference(alias for alias, _ in pairs).union(id for _, id in pairs)


def mastodon_id(connection: Connection, name: str) -> str | None:
    """The id of the post with this alias or link. Raises `RumorwatchError` if several have it."""
    ids = sorted(id for _, id in alias_pairs(connection, [id_from_link(name) or name]))
    if len(ids) > 1 and name not in ids:
        raise RumorwatchError(f"Several servers have a post {name}; name one of {', '.join(ids)}.")
    return name if name in ids else next(iter(ids), None)
