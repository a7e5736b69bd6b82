"""The two transactions of the pipeline, driven by hand."""

from storage.changes import due_threads
from storage.database import transact
from storage.ingest import store_reports
from stream.alerts.raising import Alerting
from stream.model_in_use import ModelInUse
from tests.builders import scorer_of


class Pipeline:
    def __init__(self, engine, scorer):
        self.engine, self.scorer, self.alerting = engine, scorer, Alerting()
        self.restart_scorer()

    def restart_scorer(self):
        self.in_use = ModelInUse(self.engine, self._load, self.alerting)

    @property
    def rescorer(self):
        return self.in_use.rescorer

    def _load(self, version):
        return scorer_of(version) if version else self.scorer

    def store(self, *reports):
        return transact(self.engine, store_reports, reports)

    def score(self):
        self.in_use.keep_up()
        unfinished = []
        while due := [*dict.fromkeys(unfinished + transact(self.engine, due_threads))]:
            unfinished = self.rescorer.run_round(due)
        self.rescorer.keeper.catch_up()

    def feed(self, *reports):
        self.store(*reports)
        self.score()
