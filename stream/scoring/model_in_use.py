"""A scorer's rescorer, which is replaced when an analyst switches the model's version."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Engine

from models.serving.predictor import Predictor
from storage.database import transact
from storage.threads.changes import rescore_latest
from storage.upkeep.model_versions import unpacked, version_in_use, was_ever_switched
from stream.alerts.raising import Alerting
from stream.runtime.loop import Periodic
from stream.scoring.updater import ScoreUpdater

# After a switch so many threads are rescored at once, and any other when it next changes.
N_RESCORED_AFTER_SWITCH = 1000
FORGETTING_INTERVAL_S = 30


class ModelInUse:
    """`load` is given a version's folder, or None for the default. A pinned scorer keeps that."""

    def __init__(
        self,
        engine: Engine,
        load: Callable[[Path | None], Predictor],
        alerting: Alerting,
        is_pinned: bool = False,
    ) -> None:
        self.engine = engine
        self.load = load
        self.alerting = alerting
        self.is_pinned = is_pinned
        self.version = self._wanted()
        self.updater = self._updater_of(self.version)
        self.may_lack_stories = True
        self.forgetting = Periodic(FORGETTING_INTERVAL_S)
        # The switch may have come while no scorer ran.
        self.is_rescore_owed = not is_pinned and transact(engine, was_ever_switched)

    def keep_up(self) -> None:
        """Follow what analysts have done since the last call."""
        if (wanted := self._wanted()) != self.version:
            self.updater = self._updater_of(wanted)
            self.version, self.is_rescore_owed = wanted, True
        if self.is_rescore_owed:
            name = self.updater.predictor.models.name
            transact(self.engine, rescore_latest, name, N_RESCORED_AFTER_SWITCH)
            self.is_rescore_owed = False
        self.may_lack_stories = self.may_lack_stories and self.updater.keeper.backfill()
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
        return ScoreUpdater(self.engine, predictor, self.alerting)
