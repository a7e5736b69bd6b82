import zipfile

import pytest
import requests

from rumorwatch.web.access.links import sign_in_link
from storage.database import transact
from storage.reading.health import record_heartbeat
from tests.integration.desk import serving, signed_in
from tests.sql import query

TOKEN = "0123456789abcdef"
CLOSED_PATHS = ("/", "/health", "/metrics", "/api/stories", "/api/health", "/api/openapi.json")


@pytest.fixture
def desk(engine):
    with serving(engine) as url:
        yield url


@pytest.mark.parametrize("token", [None, TOKEN])
def test_nothing_is_served_or_changed_without_signing_in(engine, token):
    offers = [{}, {"Authorization": "Bearer "}, {"Cookie": "rumorwatch-1=guess; rumorwatch-2="}]
    with serving(engine, token) as desk:
        for headers in offers:
            answers = [requests.get(desk + path, headers=headers) for path in CLOSED_PATHS]
            answers.append(requests.post(f"{desk}/api/verdicts", json={}, headers=headers))
            assert {answer.status_code for answer in answers} == {401}
        for guess in ("", "guess"):
            assert requests.post(f"{desk}/api/session", json={"token": guess}).status_code == 401
        assert ('name="token"' in requests.get(desk).text) == bool(token)


def test_the_token_is_good_as_a_bearer_and_in_the_form(engine):
    with serving(engine, TOKEN) as desk, requests.Session() as browser:
        for path in CLOSED_PATHS:
            assert requests.get(desk + path, headers={"Authorization": f"Bearer {TOKEN}"}).ok
        assert browser.post(f"{desk}/api/session", json={"token": TOKEN}).ok
        assert browser.get(desk).ok


def test_the_command_prints_a_link_that_works_once(engine, desk, command):
    assert "No desk is running" in command("desk", expect=1)
    transact(engine, record_heartbeat, "web", desk, "")
    link, browser = command("desk").split()[-1], requests.Session()
    assert requests.get(desk, cookies={"rumorwatch-1": link.split("=")[1]}).status_code == 401
    for _ in range(2):
        answer = browser.get(link)
        assert (answer.status_code, answer.url) == (200, f"{desk}/")
    second = requests.get(link)
    assert second.status_code == 401
    assert "rumorwatch desk" in second.text


@pytest.mark.parametrize(
    ("method", "headers"),
    [
        ("HEAD", {}),
        ("GET", {"Sec-Purpose": "prefetch;prerender"}),
        ("GET", {"User-Agent": "Slackbot-LinkExpanding 1.0"}),
    ],
)
def test_a_preview_is_not_signed_in_and_leaves_the_link_good(engine, desk, method, headers):
    link = sign_in_link(engine, desk)
    preview = requests.request(method, link, headers=headers)
    assert (preview.status_code, preview.history, len(preview.cookies)) == (200, [], 0)
    # The button on the preview's page, for a person who was taken for one.
    assert requests.Session().post(link, headers=headers).url == f"{desk}/"


def test_links_and_sessions_expire(engine, desk):
    link, browser = sign_in_link(engine, desk), signed_in(engine, desk)
    query(engine, "UPDATE rumorwatch.sign_ins SET expires_at = expires_at - interval '1 day'")
    assert (requests.get(link).status_code, browser.get(desk).status_code) == (401, 200)
    query(engine, "UPDATE rumorwatch.sign_ins SET expires_at = expires_at - interval '29 days'")
    assert browser.get(desk).status_code == 401


def test_signing_out_ends_one_persons_session_for_good(engine, desk):
    leaving, staying = signed_in(engine, desk), signed_in(engine, desk)
    copied = leaving.cookies.get_dict()
    assert leaving.post(f"{desk}/api/sign-out").ok
    assert requests.get(desk, cookies=copied).status_code == 401
    assert staying.get(desk).ok


def test_a_session_survives_a_restart_but_not_a_new_token(engine):
    with serving(engine) as desk:
        browser = signed_in(engine, desk)
    with serving(engine) as desk:
        assert browser.get(desk).ok
    with serving(engine, TOKEN) as desk:
        assert browser.get(desk).status_code == 401


def test_two_desks_on_one_host_do_not_clash(engine, desk):
    browser = signed_in(engine, desk)
    with serving(engine, TOKEN) as other:
        assert browser.get(other).status_code == 401
        assert browser.get(sign_in_link(engine, other)).ok
        assert browser.get(desk).ok
        assert browser.post(f"{other}/api/sign-out").ok
        assert browser.get(desk).ok


def test_sign_ins_are_in_no_backup(engine, desk, command, tmp_path):
    signed_in(engine, desk)
    command("backup", str(tmp_path / "backup.zip"))
    with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
        assert any("posts" in name for name in backup.namelist())
        assert not any("sign_ins" in name for name in backup.namelist())
