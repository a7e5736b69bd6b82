import pytest

from storage.alerts import deliveries
from storage.database import transact
from stream.alerts.raising import Alerting
from stream.alerts.receivers import Receiver
from stream.alerts.rules import DEFAULT_RULES
from stream.relay.delivery import deliver_next
from stream.relay.worker import route
from tests.builders import delete, disputed, recently
from tests.servers import SECRET, receiving
from tests.sql import column, query


class Desk:
    """One receiver and its courier, with a clock that the test moves."""

    def __init__(self, pipeline, inbox):
        self.pipeline, self.engine, self.inbox = pipeline, pipeline.engine, inbox
        self.configure()

    def configure(self, **fields):
        self.receiver = Receiver(
            **{"name": "desk", "url": self.inbox.url, "secret": SECRET, "group_wait": "0s"} | fields
        )

    @property
    def receivers(self):
        return [self.receiver] if self.receiver else []

    def feed(self, *reports):
        self.pipeline.feed(*reports)
        transact(self.engine, route, self.receivers)

    def raise_alerts(self, *names):
        self.feed(*(post for name in names for post in disputed(name, 8, start=recently())))

    def deliver(self, after="0"):
        moved = "queued_at = queued_at - :by, next_attempt_at = next_attempt_at - :by"
        query(
            self.engine,
            f"UPDATE rumorwatch.deliveries SET {moved}".replace(":by", f"interval '{after}'"),
        )
        query(
            self.engine,
            f"UPDATE rumorwatch.receivers SET paused_until = paused_until - interval '{after}'",
        )
        while deliver_next(self.engine, self.receiver):
            pass

    def statuses(self):
        return column(self.engine, "SELECT status FROM analytics.deliveries ORDER BY queued_at")


@pytest.fixture
def desk(pipeline, monkeypatch):
    # The threads here all make one claim, and none is to wait as a follow-up.
    monkeypatch.setattr(deliveries, "_first_of_story", lambda *_: None)
    pipeline.alerting = Alerting(DEFAULT_RULES[:1])
    pipeline.restart_scorer()
    with receiving() as inbox:
        yield Desk(pipeline, inbox)


def test_alerts_that_come_close_together_share_a_request(desk):
    desk.configure(group_wait="10m")
    desk.raise_alerts("a")
    desk.deliver()
    desk.raise_alerts("b")
    desk.deliver(after="10 minutes")
    assert [len(request.body["data"]["alerts"]) for request in desk.inbox.requests] == [2]


def test_a_retry_has_the_same_id_and_body_and_the_resolved_notice_waits_for_it(desk):
    desk.inbox.answers = [500]
    desk.raise_alerts("a")
    desk.deliver()
    desk.feed(delete("a"))
    desk.deliver(after="1 minute")
    failed, retried, resolved = desk.inbox.requests
    # The source has been deleted since.
    failed.body["data"]["alerts"][0]["url"] = None
    assert (failed.id, failed.body) == (retried.id, retried.body)
    assert resolved.id != retried.id
    assert [alert["status"] for alert in desk.inbox.alerts] == ["firing", "resolved"]


def test_thirty_alerts_against_a_429_all_reach_slack_as_digests(desk):
    desk.configure(format="slack")
    desk.inbox.answers = [429, 429]
    desk.raise_alerts(*(f"t{i}" for i in range(30)))
    for _ in range(5):
        desk.deliver(after="1 minute")
    assert [request.status for request in desk.inbox.requests] == [429, 429, 200, 200, 200]
    assert {request.body["text"] for request in desk.inbox.accepted} == {
        "rumorwatch disputed-rumor: 10 firing"
    }
    assert all(
        str([r.body for r in desk.inbox.accepted]).count(f"show test/t{i}'") == 1 for i in range(30)
    )
    assert max(len(request.body["blocks"]) for request in desk.inbox.accepted) <= 50


def test_a_claim_deleted_before_delivery_does_not_reach_slack(desk):
    desk.configure(format="slack")
    desk.raise_alerts("a")
    desk.feed(delete("a"))
    desk.deliver()
    assert "gunman" not in str(desk.inbox.accepted[0].body)
    assert "Source on" not in str(desk.inbox.accepted[0].body)


def test_410_disables_a_receiver_until_its_deliveries_are_sent_again(desk, command):
    desk.inbox.answers = [410]
    for name in "ab":
        desk.raise_alerts(name)
        desk.deliver(after="1 hour")
    assert (len(desk.inbox.requests), desk.statuses()) == (1, ["failed", "failed"])
    assert command("alerts", "failed").count("HTTP 410") == 2

    command("alerts", "resend")
    desk.deliver()
    assert desk.statuses() == ["delivered", "delivered"]
    assert desk.inbox.requests[0].id == desk.inbox.requests[1].id


def test_a_disabled_receiver_works_again_under_a_new_url(desk):
    desk.inbox.answers = [410]
    desk.raise_alerts("a")
    desk.deliver()
    desk.configure(url=f"{desk.inbox.url}/new")
    desk.raise_alerts("b")
    desk.deliver()
    assert [alert["thread_id"] for alert in desk.inbox.alerts] == ["b"]


def test_a_delivery_is_given_up_after_three_days(desk):
    desk.inbox.answers = [503] * 3
    desk.raise_alerts("a")
    desk.deliver(after="2 days")
    assert desk.statuses() == ["pending"]
    desk.deliver(after="2 days")
    assert desk.statuses() == ["failed"]


def test_a_resolved_notice_waits_for_a_firing_one_that_was_given_up(desk, command):
    desk.inbox.answers = [503]
    desk.raise_alerts("a")
    desk.deliver(after="4 days")
    desk.feed(delete("a"))
    desk.deliver()
    command("alerts", "resend")
    desk.deliver()
    assert [alert["status"] for alert in desk.inbox.alerts] == ["firing", "resolved"]


def test_a_renamed_receiver_is_listed_as_missing_and_resumes_under_its_old_name(desk, command):
    desk.raise_alerts("a")
    desk.configure(name="other")
    desk.feed(delete("a"))
    desk.deliver()
    assert not desk.inbox.requests
    assert command("alerts", "failed").count("no receiver of this name") == 2
    desk.configure()
    desk.deliver()
    assert [alert["status"] for alert in desk.inbox.alerts] == ["firing", "resolved"]


def test_an_alert_that_no_receiver_wants_says_so(desk, command):
    desk.receiver = None
    desk.raise_alerts("a")
    assert "(not sent: no receiver)" in " ".join(command("alerts").split())
