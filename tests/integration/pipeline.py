"""The two transactions of the pipeline, driven by hand."""

from storage.database import transact
from storage.threads.changes import due_threads
from storage.threads.ingest import store_reports
from stream.alerts.raising import Alerting
from stream.scoring.model_in_use import ModelInUse
from tests.builders import predictor_of
from tests.clocks import SkippingClock


class Pipeline:
    def __init__(self, engine, predictor):
        self.engine, self.predictor, self.alerting = engine, predictor, Alerting()
        self.clock = SkippingClock()
        self.restart_scorer()

    def restart_scorer(self):
        self.in_use = ModelInUse(self.engine, self._load, self.alerting, clock=self.clock)

    @property
    def updater(self):
        return self.in_use.updater

    def _load(self, version):
        return predictor_of(version) if version else self.predictor

    def store(self, *reports):
        return transact(self.engine, store_reports, reports)

    def score(self):
        self.in_use.keep_up()
        unfinished = []
        while due := [*dict.fromkeys(unfinished + transact(self.engine, due_threads))]:
            unfinished = self.updater.run_round(due)
            # Time that a thread would wait before its curve is mended.
            self.clock.sleep(0.5)
        self.updater.keeper.catch_up()

    def feed(self, *reports):
        self.store(*reports)
        self.score()
