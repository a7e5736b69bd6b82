"""Speaks X's API v2: rules, the filtered stream, recent search, lookup and compliance jobs."""

import json
import re
from datetime import datetime, timedelta
from itertools import count

from tests.payloads import X_USER
from tests.platforms.base import TOKEN, StandIn

PAGE_SIZE = 10


def matches(query, post):
    is_reply = "referenced_tweets" in post
    return not ("-is:reply" in query and is_reply) and (
        post["conversation_id"] in re.findall(r"conversation_id:(\d+)", query)
        or any(term in post["text"] for term in re.findall(r'"(.+?)"', query))
    )


class X(StandIn):
    # At this speed, a post takes a second to be searchable.
    clock_speed = 40

    def __init__(self):
        super().__init__()
        self.posts, self.deleted, self.uploaded = {}, set(), []
        self.rule_ids = map(str, count(1))
        self.rules = [{"id": next(self.rule_ids), "value": '"cats"', "tag": "the user's own"}]
        # In posts. A user has twice the price.
        self.n_billed = 0

    def post(self, *posts, hours_ago=0):
        created_at = self.clock.now() - timedelta(hours=hours_ago)
        for post in (post | {"created_at": created_at.isoformat()} for post in posts):
            self.posts[post["id"]] = post
            rules = [rule for rule in self.rules if matches(rule["value"], post)]
            if rules and self.stream:
                matching = [{"id": rule["id"], "tag": rule["tag"]} for rule in rules]
                self.push(
                    json.dumps(self.page(post) | {"matching_rules": matching}).encode() + b"\r\n"
                )

    def page(self, data):
        posts = data if isinstance(data, list) else [data]
        users = [X_USER | {"id": id} for id in {post["author_id"] for post in posts}]
        self.n_billed += len(posts) + 2 * len(users)
        return {"data": data, "includes": {"users": users}} if data else {}

    def answer(self, http, path, query, body):
        if path == "/upload":
            self.uploaded = body.decode().split()
            return 200, {}
        if path == "/download":
            gone = [{"id": id, "action": "delete", "reason": "deleted"} for id in self.deleted]
            return 200, "\n".join(map(json.dumps, gone)).encode()
        if http.headers["authorization"] != f"Bearer {TOKEN}":
            return 401, {"title": "Unauthorized"}
        if path.endswith("/rules"):
            return 200, self.change_rules(json.loads(body)) if body else {"data": self.rules}
        if path.endswith("/stream"):
            return self.send_stream(http)
        if path.endswith("/recent"):
            return self.search(query)
        if "/compliance/jobs" in path:
            addresses = {f"{name}_url": f"{self.url}/{name}" for name in ("upload", "download")}
            return 200, {
                "data": {
                    "id": "1",
                    "status": "complete",
                    "created_at": self.clock.now().isoformat(),
                    **addresses,
                }
            }
        post = self.posts.get(path.rpartition("/")[2])
        return 200, self.page(post) if post else {"errors": [{"title": "Not Found Error"}]}

    def change_rules(self, change):
        added = [{"id": next(self.rule_ids), **rule} for rule in change.get("add", [])]
        assert all(len(rule["value"]) <= 1024 for rule in added)
        gone = change.get("delete", {}).get("ids", [])
        self.rules = [rule for rule in self.rules if rule["id"] not in gone] + added
        return {"data": added}

    def search(self, query):
        if len(query["query"]) > 512 or not 10 <= int(query["max_results"]) <= 100:
            return 400, {}
        start = datetime.fromisoformat(query.get("start_time", "2000-01-01T00:00Z"))
        end = datetime.fromisoformat(query.get("end_time", self.clock.now().isoformat()))
        found = [
            post
            for post in reversed(self.posts.values())
            if matches(query["query"], post)
            and start <= datetime.fromisoformat(post["created_at"]) < end
        ]
        first = int(query.get("next_token", 0))
        meta = {"next_token": str(first + PAGE_SIZE)} if len(found) > first + PAGE_SIZE else {}
        return 200, self.page(found[first : first + PAGE_SIZE]) | {"meta": meta}
