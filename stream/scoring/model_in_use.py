"""A scorer's ScoreUpdater, which is replaced when an analyst switches the model's version."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Engine

from models.serving.predictor import Predictor
from storage.alerts.records import rescore_silent
from storage.database import transact
from storage.threads.changes import rescore_latest
from storage.upkeep.model_versions import unpacked, version_in_use, was_ever_switched
from stream.alerts.raising import Alerting
from stream.runtime.clock import SYSTEM_CLOCK, Clock
from stream.runtime.loop import Periodic
from stream.scoring.updater import ScoreUpdater

# After a switch so many threads are rescored at once, and any other when it next changes.
N_RESCORED_AFTER_SWITCH = 1000
FORGETTING_INTERVAL_S = 30
SILENCE_INTERVAL_S = 5


class ModelInUse:
    """`load` is given a version's folder, or None for the default. A pinned scorer keeps that."""

    def __init__(
        self,
        engine: Engine,
        load: Callable[[Path | None], Predictor],
        alerting: Alerting,
        is_pinned: bool = False,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.clock = clock
        self.engine = engine
        self.load = load
        self.alerting = alerting
        self.is_pinned = is_pinned
        self.version = self._wanted()
        self.updater = self._updater_of(self.version)
        self.silence_check = Periodic(SILENCE_INTERVAL_S, clock)
        self.forgetting = Periodic(FORGETTING_INTERVAL_S, clock)
        # The switch may have come while no scorer ran.
        self.is_rescore_owed = not is_pinned and transact(engine, was_ever_switched)

    def keep_up(self) -> None:
        """Follow a switch of model, pool changed stories, and do whatever other upkeep is due."""
        wanted = self._wanted()
        if wanted != self.version:
            self.updater = self._updater_of(wanted)
            self.version, self.is_rescore_owed = wanted, True
        if self.is_rescore_owed:
            name = self.updater.predictor.models.name
            transact(self.engine, rescore_latest, name, N_RESCORED_AFTER_SWITCH)
            self.is_rescore_owed = False
        if self.silence_check.is_due():
            silences = {rule.name: self.alerting.silence_of(rule) for rule in self.alerting.rules}
            transact(self.engine, rescore_silent, silences, self.alerting.silence_of(None))
        self.updater.keeper.catch_up()
        self.updater.isolation.clear_the_blameless()
        if self.forgetting.is_due():
            self.updater.keeper.forget_dropped_claims()
            self.updater.cache.drop_idle()

    def _wanted(self) -> str | None:
        return None if self.is_pinned else transact(self.engine, version_in_use)

    def _updater_of(self, version: str | None) -> ScoreUpdater:
        with unpacked(self.engine, version) as folder:
            predictor = self.load(folder)
        predictor.warm_up()
        return ScoreUpdater(self.engine, predictor, self.alerting, self.clock)
