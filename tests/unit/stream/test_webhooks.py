import base64
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler

import jsonschema
import pytest
from click.testing import CliRunner

from rumorwatch.cli import main
from rumorwatch.cli.alerts import sample_alert
from storage.alerts.deliveries import LEASE
from stream.alerts.receivers import Receiver
from stream.formats.messages import Denial
from stream.formats.schemas import json_schema
from stream.relay.slack import slack_message
from stream.relay.webhooks import DEADLINE_S, send
from tests.cookbook import DOCS
from tests.servers import SECRET, receiving, serving


def send_sample(url, secret=SECRET):
    environment = {"RUMORWATCH_WEBHOOK_URL": url, "RUMORWATCH_WEBHOOK_SECRET": secret}
    return CliRunner().invoke(main, ["alerts", "test"], env=environment, catch_exceptions=False)


def secret_of(n_bytes):
    return "whsec_" + base64.b64encode(b"k" * n_bytes).decode()


@pytest.mark.parametrize("n_bytes", [0, 1, 23])
def test_a_short_secret_is_refused_before_anything_is_sent(n_bytes):
    with receiving() as inbox:
        result = send_sample(inbox.url, secret_of(n_bytes))
    assert (result.exit_code, inbox.requests) == (1, [])
    assert "the secret needs at least 24 bytes" in result.stderr


def test_a_secret_of_24_bytes_is_enough():
    assert Receiver(name="a", url="https://example.org", secret=secret_of(24)).signer


def test_a_receiver_that_drips_its_answer_is_cut_off_within_the_lease():
    is_cut_off = threading.Event()

    class Dripping(BaseHTTPRequestHandler):
        def do_POST(self):
            try:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                while not is_cut_off.wait(0.02):
                    self.wfile.write(b".")
            except ConnectionError:
                is_cut_off.set()

    with serving(Dripping) as url:
        receiver = Receiver(name="a", url=url, secret=SECRET)
        outcome = send(receiver, "id", [sample_alert()], {}, deadline_s=1)
        assert is_cut_off.wait(30)
    assert outcome.error == "no answer in 1 seconds"
    assert LEASE.total_seconds() > DEADLINE_S


def test_the_sample_is_signed_and_fits_the_schema():
    with receiving() as inbox:
        assert send_sample(inbox.url).stdout == "default: delivered\n"
    jsonschema.validate(inbox.accepted[0].body, json_schema("webhook"))


@pytest.mark.parametrize("status", [307, 500])
def test_only_2xx_succeeds_and_the_url_is_never_shown(status):
    with receiving() as inbox:
        inbox.answers = [status]
        result = send_sample(inbox.url)
    assert (result.exit_code, result.stdout, len(inbox.requests)) == (
        1,
        f"default: HTTP {status}\n",
        1,
    )
    assert "url-token" not in result.output


def test_the_example_receiver_takes_the_right_secret_only():
    command = [sys.executable, DOCS / "examples" / "receiver.py", "0"]
    environment = os.environ | {"RUMORWATCH_WEBHOOK_SECRET": SECRET}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as receiver:
        try:
            url = receiver.stdout.readline().split()[-1]
            assert send_sample(url, secret=secret_of(32)).stdout == "default: HTTP 401\n"
            assert send_sample(url).exit_code == 0
            assert receiver.stdout.readline().startswith("firing A test alert")
        finally:
            receiver.kill()


def texts(message, kind):
    parts = [
        part for block in message["blocks"] for part in block.get("elements") or [block["text"]]
    ]
    return [part["text"] for part in parts if part["type"] == kind]


def test_slack_gets_the_claim_its_growth_the_reasons_and_links():
    alert = sample_alert()
    message = slack_message([alert], {alert.alert_id: "The dam\nhas burst"})
    title, body = texts(message, "plain_text")
    assert title == "A test alert"
    assert body.splitlines()[:3] == [
        "“The dam has burst”",
        "12 posts. 9 accounts have replied, 6 of them new in the last 60 minutes, and 4 deny it.",
        "Why: someone ran `rumorwatch alerts test`.",
    ]
    assert texts(message, "mrkdwn") == [
        "<https://example.org/claim|Source on example.org>",
        "<https://example.org/denial|Denial 1 on example.org>",
    ]


def test_a_post_cannot_forge_a_mention_or_a_link_in_slack():
    urls = ["javascript:alert(1)", "https://x.com@evil.example/", "https://a.example/|x><!here>"]
    denials = [Denial(post_id="1", url=url) for url in urls]
    alert = sample_alert().model_copy(
        update={"thread_id": "<!everyone>", "url": "!channel", "denials": denials}
    )
    message = slack_message(
        [alert], {alert.alert_id: "<!channel> <https://evil.example|Read> " + "&" * 9000}
    )
    assert texts(message, "mrkdwn") == [
        "<https://a.example/%7Cx%3E%3C%21here%3E|Denial 3 on a.example>"
    ]
    assert json.dumps(message).count("<") == 1
    assert max(map(len, texts(message, "plain_text"))) <= 3000
