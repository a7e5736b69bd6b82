"""Time the other commands and the desk, on a small input and a large one.

python -m tests.benchmarks.commands FOLDER_WITH_THE_PUBLIC_DATA_SETS
"""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from rumorwatch.bench.workload import Writer, in_time_order, made_up_threads
from storage.threads.ingest import store_reports
from stream.ingest.agent import BATCH_SIZE
from tests.acceptance.running import App
from tests.builders import conversation, write_events


def timed(name, work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    print(f"{name:<52} {time.perf_counter() - start:6.2f} s", flush=True)


def without_services(app, data):
    tiny = write_events(app.folder / "tiny.jsonl", conversation("s", 3))
    for path in (tiny, data / "rumoureval2017.tar.xz"):
        timed(f"score {path.name}", app.run, "score", "--json", path)
    for path in (data / "covid19-rumor.tar.xz", data / "twitter15-16-plan.tar.xz"):
        training = "--arch", "plan", "--epochs", "1", "--data", path, "--out", path.name
        timed(f"train plan for an epoch, {path.name}", app.run, "train", *training)


def running(app):
    posts = in_time_order(made_up_threads(10_000))
    path = write_events(app.folder / "a.jsonl", posts + Writer(posts).thread("long", 10_000))
    timed("score, 20,000 posts", app.run, "score", "--json", path)
    timed("replay --wait, the same", app.run, "replay", "--wait", path)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        url = app.status()["web_url"]
        page.goto(app.sign_in_link())
        for place in ("/", "/thread?id=bench/t0", "/thread?id=bench/long"):
            timed(f"Chromium, {place}", page.goto, url + place)
    timed("show, 10,000 posts", app.run, "show", "long")
    timed("export posts", app.run, "export", "posts", "--out", "posts.csv")
    timed("backup", app.run, "backup", "backup.zip")
    for id in ("t0", "long"):
        timed(f"erase --thread {id}", app.run, "erase", "--platform=bench", "--yes", "--thread", id)

    def store_under_the_lock():
        more = Writer(posts).thread("more", 10_000)
        with app.engine.connect() as connection:
            for start in range(0, len(more), BATCH_SIZE):
                store_reports(connection, more[start : start + BATCH_SIZE])

    timed("ingest's transaction, 10,000 posts", store_under_the_lock)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        app = App(Path(folder))
        without_services(app, Path(sys.argv[1]).resolve())
        with app.running():
            running(app)
