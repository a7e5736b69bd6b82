import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner

from rumorwatch.cli import main
from rumorwatch.cli.models import data
from rumorwatch.downloads import sha256
from rumorwatch.services.embedded.jars import Jar, maven_repository
from tests.builders import write_pheme_thread
from tests.servers import serving


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder = tmp_path / "site"
    write_pheme_thread(tmp_path / "pheme", "storm", 100, {"is_rumour": "rumour"})
    # As published: gzip, whatever its name says.
    shutil.make_archive(folder / "pheme", "gztar", tmp_path / "pheme")
    (folder / "page.html").write_text("<p>Please sign in</p>")
    (folder / "cut.tar.gz").write_bytes((folder / "pheme.tar.gz").read_bytes()[:-150])
    monkeypatch.setattr(data, "PHEME_SHA256", sha256(folder / "pheme.tar.gz"))
    with serving(partial(SimpleHTTPRequestHandler, directory=folder)) as url:
        yield url


def fetch(url, folder):
    return CliRunner().invoke(main, ["data", "fetch", "pheme", "--url", url, "--out", str(folder)])


def test_fetch_saves_the_archive_and_prints_its_path(site, tmp_path):
    result = fetch(f"{site}/pheme.tar.gz", tmp_path / "out")
    saved = tmp_path / "out" / "PHEME_veracity.tar.bz2"
    assert (result.exit_code, result.stdout) == (0, f"{saved}\n")
    assert saved.read_bytes() == (tmp_path / "site" / "pheme.tar.gz").read_bytes()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent", "HTTP 404"),
        ("page.html", "does not match its pinned checksum"),
        ("cut.tar.gz", "does not match its pinned checksum"),
    ],
)
def test_a_failed_fetch_says_why_and_leaves_nothing(site, tmp_path, name, cause):
    result = fetch(f"{site}/{name}", tmp_path / "out")
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]
    assert list((tmp_path / "out").iterdir()) == []


def test_jars_come_from_the_users_maven_mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2" / "settings.xml").write_text("""
        <settings xmlns="http://maven.apache.org/SETTINGS/1.2.0"><mirrors>
          <mirror><mirrorOf>*,!central</mirrorOf><url>https://other.example</url></mirror>
          <mirror><mirrorOf>central</mirrorOf><url>https://mirror.example/maven/</url></mirror>
        </mirrors></settings>""")
    url = Jar("org.example", "thing", "1.0", "").url(maven_repository())
    assert url == "https://mirror.example/maven/org/example/thing/1.0/thing-1.0.jar"
