"""Speaks Mastodon's API: the public stream and timeline, statuses and their contexts."""

import json

from tests.platforms.base import TOKEN, StandIn


class Mastodon(StandIn):
    keep_alive = b":thump\n"

    def __init__(self):
        super().__init__()
        self.statuses = {}

    def post(self, *statuses):
        for status in statuses:
            self.statuses[status["id"]] = status
            # As on a real server, replies are not on the public stream.
            if not status["in_reply_to_id"]:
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
        statuses = sorted(self.statuses.values(), key=lambda status: int(status["id"]))
        if path == "/api/v2/instance":
            return 200, {"configuration": {"urls": {"streaming": self.url.replace("http", "ws")}}}
        if path == "/api/v1/streaming/public":
            return self.send_stream(http)
        if path == "/api/v1/timelines/public":
            sources, limit = [s for s in statuses if not s["in_reply_to_id"]], int(query["limit"])
            newer = [
                status for status in sources if int(status["id"]) > int(query.get("min_id", 0))
            ]
            return 200, (newer[:limit] if "min_id" in query else newer[-limit:])[::-1]
        id, _, part = path.removeprefix("/api/v1/statuses/").partition("/")
        if not (status := self.statuses.get(id)):
            return 404, {"error": "Record not found"}
        below = [other for other in statuses if status in self.ancestors(other)]
        context = {
            "ancestors": self.ancestors(status),
            "descendants": below[: 4096 if token else 60],
        }
        return 200, context if part else status
