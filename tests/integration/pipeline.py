"""The two transactions of the pipeline, driven by hand."""

from storage.changes import due_threads
from storage.database import transact
from storage.ingest import store_reports
from stream.alerts.raising import Alerting
from stream.rescorer import Rescorer


class Pipeline:
    def __init__(self, engine, scorer):
        self.engine, self.scorer, self.alerting = engine, scorer, Alerting()
        self.restart_scorer()

    def restart_scorer(self):
        self.rescorer = Rescorer(self.engine, self.scorer, self.alerting)

    def store(self, *reports):
        return transact(self.engine, store_reports, reports)

    def score(self):
        while due := transact(self.engine, due_threads):
            self.rescorer.run_round(due)

    def feed(self, *reports):
        self.store(*reports)
        self.score()
