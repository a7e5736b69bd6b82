import json
import os
import subprocess
import sys

import jsonschema
import pytest
from click.testing import CliRunner

from rumorwatch.cli import main
from rumorwatch.cli.alerts import sample_alert
from stream.formats.messages import Denial
from stream.formats.schemas import json_schema
from stream.relay.slack import slack_message
from tests.cookbook import DOCS
from tests.servers import SECRET, receiving


def send_sample(url, secret=SECRET):
    environment = {"RUMORWATCH_WEBHOOK_URL": url, "RUMORWATCH_WEBHOOK_SECRET": secret}
    return CliRunner().invoke(main, ["alerts", "test"], env=environment, catch_exceptions=False)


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
            assert send_sample(url, secret="whsec_b3RoZXI=").stdout == "default: HTTP 401\n"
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
