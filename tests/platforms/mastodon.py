"""Speaks Mastodon's API: the public stream and timeline, statuses and their contexts."""

import json
from collections import Counter
from urllib.parse import unquote

from tests.platforms.base import TOKEN, StandIn


def origin_of(status):
    return "remote" if "@" in status["account"].get("acct", "") else "local"


class Mastodon(StandIn):
    keep_alive = b":thump\n"

    def __init__(self, host=None):
        super().__init__()
        # In the links of its statuses. The default is the address that it listens on.
        self.host = host
        self.statuses = {}
        self.offer()

    def offer(self, live=("public", "public"), hashtags=("public", "public")):
        """Set who may read each kind of timeline: its local posts, and its remote ones."""
        kinds = {"live_feeds": live, "hashtag_feeds": hashtags}
        self.access = {kind: {"local": a, "remote": b} for kind, (a, b) in kinds.items()}

    def post(self, *statuses):
        for given in statuses:
            site = f"https://{self.host}" if self.host else self.url
            status = given | {"url": f"{site}/@a/{given['id']}"}
            self.statuses[status["id"]] = status
            # As on a real server, replies are not on the public stream.
            is_off = self.access["live_feeds"][origin_of(status)] == "disabled"
            if not (status["in_reply_to_id"] or is_off):
                event = "status.update" if status["edited_at"] else "update"
                self.push(f"event: {event}\ndata: {json.dumps(status)}\n\n".encode())

    def delete(self, id):
        if not self.statuses.pop(id)["in_reply_to_id"]:
            self.push(f"event: delete\ndata: {id}\n\n".encode())

    def ancestors(self, status):
        parent = self.statuses.get(status["in_reply_to_id"])
        return [*self.ancestors(parent), parent] if parent else []

    def answer(self, http, path, query, body):
        token = http.headers["authorization"]
        if token != f"Bearer {TOKEN}" and (token or "streaming" in path):
            return 401, {"error": "The access token is invalid"}
        if path == "/api/v2/instance":
            urls = {"streaming": self.url.replace("http", "ws")}
            return 200, {"configuration": {"urls": urls, "timelines_access": self.access}}
        if path == "/api/v1/streaming/public":
            return self.send_stream(http)
        statuses = sorted(self.statuses.values(), key=lambda status: int(status["id"]))
        if path.startswith("/api/v1/timelines/"):
            return self.timeline(statuses, unquote(path.partition("/tag/")[2]), query, token)
        id, _, part = path.removeprefix("/api/v1/statuses/").partition("/")
        status = self.statuses.get(id)
        if not status:
            return 404, {"error": "Record not found"}
        counts = Counter(s["in_reply_to_id"] for s in statuses if s["visibility"] != "private")
        if not part:
            return 200, status | {"replies_count": counts[id]}
        below = [other for other in statuses if status in self.ancestors(other)]
        if not token:
            # The limits come before the filter.
            below = [other for other in below if len(self.ancestors(other)) <= 20][:60]
            below = [other for other in below if other["visibility"] != "private"]
        below = [other | {"replies_count": counts[other["id"]]} for other in below]
        return 200, {"ancestors": self.ancestors(status), "descendants": below}

    def timeline(self, statuses, hashtag, query, token):
        levels = self.access["hashtag_feeds" if hashtag else "live_feeds"]
        origins = [origin for origin in levels if origin in query] or list(levels)
        if not token and any(levels[origin] != "public" for origin in origins):
            return 401, {"error": "This method requires an authenticated user"}
        newer = [
            status
            for status in statuses
            if int(status["id"]) > int(query.get("min_id", 0))
            and origin_of(status) in origins
            and levels[origin_of(status)] != "disabled"
            and (
                f"#{hashtag}" in status["content"].lower()
                if hashtag
                else not status["in_reply_to_id"]
            )
        ]
        limit = int(query["limit"])
        return 200, (newer[:limit] if "min_id" in query else newer[-limit:])[::-1]
