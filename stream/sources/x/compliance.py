"""Learning of deletions on X, whose stream does not report them, from a batch compliance job."""

from datetime import datetime, timedelta

from storage.sources import following
from stream.formats.files.lines import MAX_PAYLOAD_BYTES
from stream.formats.platforms.common import utc
from stream.formats.records import read_record
from stream.sources import http
from stream.sources.failures import Interrupted, Refused
from stream.sources.feed import Feed, usable
from stream.sources.x.client import XClient

# X wants deletions followed within 24 hours.
PERIOD = timedelta(hours=12)


class ComplianceCheck:
    """Asks X which posts of the watched and tracked conversations are gone, and deletes those."""

    INTERVAL_S = 60.0

    def __init__(self, feed: Feed, client: XClient) -> None:
        self.feed = feed
        self.client = client

    def step(self) -> None:
        """Start a job if one is due, or collect the one that is under way."""
        now, position = self.feed.clock.now(), self.feed.position
        if "checked_at" not in position:
            self.feed.advance(at_once=True, checked_at=now.isoformat())
        checked_at = utc(position["checked_at"])
        try:
            if job_id := position.get("job_id"):
                self._collect(job_id)
            elif now - checked_at >= PERIOD:
                self._start(now)
        except Refused as error:
            reason = f"X refused the check for deleted posts (HTTP {error.status})"
            self.feed.gap(checked_at, now, reason)
            self.feed.advance(at_once=True, job_id=None)
            raise Interrupted(reason, asked_wait_s=3600) from error

    def _start(self, now: datetime) -> None:
        if ids := self.feed.query(following.undeleted_posts, "x"):
            job = self.client.call(self.client.rest.create_compliance_job, "tweets")["data"]
            # These addresses are signed, and on another host, which must not get the token.
            upload = http.Api("X", job["upload_url"])
            upload.request("PUT", data="\n".join(ids), headers={"Content-Type": "text/plain"})
            self.feed.advance(at_once=True, job_id=job["id"])
        else:
            self.feed.advance(at_once=True, checked_at=now.isoformat())

    def _collect(self, job_id: str) -> None:
        job = self.client.call(self.client.rest.get_compliance_job, job_id).get("data", {})
        if job.get("status") == "complete":
            lines = http.Api("X", job["download_url"]).request("GET").content.splitlines()
            findings = (f for line in lines if line for f in read_record(line, MAX_PAYLOAD_BYTES))
            self.feed.publish(usable(findings))
            self.feed.advance(at_once=True, job_id=None, checked_at=job["created_at"])
        elif job.get("status") not in ("created", "in_progress"):
            self.feed.advance(at_once=True, job_id=None)
            raise Interrupted("X's check for deleted posts failed", first_wait_s=60)
