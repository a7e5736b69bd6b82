"""Apache Kafka's jars, fetched once from Maven Central and checked against pinned digests."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

from models.errors import RumorwatchError
from rumorwatch.downloads import download, sha256
from rumorwatch.settings import cache_folder
from rumorwatch.terminal.console import Bars

MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"


@dataclass(frozen=True)
class Jar:
    group: str
    artifact: str
    version: str
    digest: str

    @property
    def path(self) -> Path:
        return cache_folder() / "jars" / f"{self.artifact}-{self.version}.jar"

    def url(self, repository: str) -> str:
        return "/".join(
            [
                repository.rstrip("/"),
                *self.group.split("."),
                self.artifact,
                self.version,
                self.path.name,
            ]
        )


def kafka_jars(maven_url: str | None) -> list[Path]:
    """Return the jars' paths, after downloading any that is missing or damaged."""
    lines = files(__package__).joinpath("jars.txt").read_text().splitlines()
    jars = [Jar(*line.split()) for line in lines if not line.startswith("#")]
    missing = [jar for jar in jars if not jar.path.exists() or sha256(jar.path) != jar.digest]
    if missing:
        repository = maven_url or maven_repository()
        with Bars() as bars:
            for jar in bars.track(missing, "Downloading Apache Kafka"):
                download(jar.url(repository), jar.path, jar.digest)
    return [jar.path for jar in jars]


def maven_repository() -> str:
    """The mirror of Central that the user's Maven has, else Central."""
    settings = Path.home() / ".m2" / "settings.xml"
    try:
        mirrors = ElementTree.parse(settings).findall(".//{*}mirror") if settings.exists() else []
    except ElementTree.ParseError as error:
        raise RumorwatchError(
            f"Cannot read {settings} ({error}); set RUMORWATCH_MAVEN_URL."
        ) from error
    for mirror in mirrors:
        mirrored = {name.strip() for name in mirror.findtext("{*}mirrorOf", "").split(",")}
        if mirrored & {"central", "*", "external:*"} and "!central" not in mirrored:
            return mirror.findtext("{*}url", "").strip()
    return MAVEN_CENTRAL
