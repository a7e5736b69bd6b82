"""Adds to a rescore the alerts that it fires and resolves."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from models.thread import Thread
from storage.alerts import AlertChange
from storage.rescores import Rescore
from stream.alerts.crowd import Crowd
from stream.alerts.rules import DEFAULT_RULE, Rule
from stream.alerts.watch import Transition, Watch
from stream.announce import add_message
from stream.broker import ALERTS_TOPIC
from stream.messages import AlertMessage, Denial


@dataclass(frozen=True)
class Alerting:
    rules: tuple[Rule, ...] = (DEFAULT_RULE,)
    # An alert on an event older than this is recorded, but pages nobody.
    max_age: timedelta = timedelta(days=1)

    def raise_alerts(self, rescore: Rescore, thread: Thread, crowd: Crowd) -> None:
        watch = Watch(self.rules, rescore.head.alert_state)
        for name in list(watch.state):
            if not rescore.score or name not in {rule.name for rule in self.rules}:
                reason = "its rule was removed" if rescore.score else "the source post is gone"
                for transition in watch.end(name, reason):
                    self._add(
                        rescore, transition, thread, rescore.head.n_points, rescore.scored_at, []
                    )
        for seq, entry in enumerate(rescore.entries, rescore.head.n_points + 1):
            for transition in watch.observe(crowd, entry.point):
                denials = crowd.best_denials(entry.point)
                self._add(rescore, transition, thread, seq, entry.point.event_time, denials)
        rescore.alert_state = watch.state

    def _add(
        self,
        rescore: Rescore,
        transition: Transition,
        thread: Thread,
        seq: int,
        event_time: datetime,
        denials: list[str],
    ) -> None:
        rule = next((rule for rule in self.rules if rule.name == transition.rule), None)
        message = add_message(
            rescore,
            ALERTS_TOPIC,
            AlertMessage,
            **vars(transition),
            summary=(rule and rule.summary) or transition.rule,
            window_seconds=rule.window.total_seconds() if rule else 0,
            denials=[Denial(post_id=id, url=thread.posts[id].url) for id in denials],
            url=thread.source and thread.source.url,
            trajectory_seq=seq,
            event_time=event_time,
        )
        rescore.alerts.append(AlertChange(message, rescore.scored_at - event_time <= self.max_age))
