"""Which post a link leads to."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from models.errors import RumorwatchError

X_HOST = re.compile(r"((www|mobile)\.)?(x|twitter)\.com")
X_PATH = re.compile(r"/(?:\w+|i/web)/status(?:es)?/(\d{1,19})(?:/.*)?")
BLUESKY_PATH = re.compile(
    r"/(?:profile/)?([\w.:%-]+)/(?:app\.bsky\.feed\.)?post/([\w.:~-]+)(?:/.*)?"
)
MASTODON_PATH = re.compile(
    r"(?:/deck)?/(?:@[^/]+|(?:ap/)?users/[^/]+/statuses|web/statuses)/(\w+)/?"
)


class Link(NamedTuple):
    platform: str
    # Its id or, on Bluesky, its author and key with a slash between.
    post: str
    # Only Mastodon has one.
    server: str = ""


def parse_link(url: str) -> Link:
    """Raise RumorwatchError unless the address is that of a post on X, Bluesky or Mastodon."""
    url = re.sub("^at://", "https://bsky.app/", url.strip().strip("<>"))
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        host, path = parts.hostname or "", unquote(parts.path)
    except ValueError:
        host = path = ""
    if X_HOST.fullmatch(host):
        if match := X_PATH.fullmatch(path):
            return Link("x", match[1])
    elif host == "bsky.app":
        if match := BLUESKY_PATH.fullmatch(path):
            return Link("bluesky", f"{match[1]}/{match[2]}")
    elif match := MASTODON_PATH.fullmatch(path):
        return Link("mastodon", match[1], server_address(parts.geturl()))
    raise RumorwatchError(
        "That is not a link to a post on X, Bluesky or Mastodon, such as https://x.com/NAME/status/ID,"
        " https://bsky.app/profile/NAME/post/KEY or https://SERVER/@NAME/ID."
    )


def server_address(text: str) -> str:
    """A server's scheme and host, from its name or any address on it."""
    match = re.match(r"(?:(https?)://)?([\w.-]{1,200}(?::\d{1,5})?)(?:/|$)", text.strip().lower())
    if not match:
        raise RumorwatchError("A Mastodon server's address must look like mastodon.social.")
    return f"{match[1] or 'https'}://{match[2]}"
