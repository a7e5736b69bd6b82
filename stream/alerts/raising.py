"""Adds to a rescore the alerts that it fires and resolves."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from models.conversation.scores import Point
from models.conversation.thread import Thread
from storage.alerts.records import AlertChange, Mute
from storage.threads.rescores import Rescore
from stream.alerts.crowd import Crowd
from stream.alerts.rule_state import RuleState, Transition
from stream.alerts.rules import DEFAULT_RULE, Rule
from stream.formats.messages import AlertMessage, Denial, thread_path
from stream.runtime.broker import ALERTS_TOPIC
from stream.scoring.announce import add_message


@dataclass(frozen=True)
class Alerting:
    rules: tuple[Rule, ...] = (DEFAULT_RULE,)
    # An alert on an event older than this is recorded, but pages nobody.
    max_age: timedelta = timedelta(days=1)
    web_url: str | None = None


@dataclass(frozen=True)
class AlertRaiser:
    alerting: Alerting
    mutes: Sequence[Mute]
    rescore: Rescore
    thread: Thread
    crowd: Crowd

    def raise_alerts(self) -> None:
        rules = {rule.name: rule for rule in self.alerting.rules}
        states = self.rescore.head.alert_state
        for name, state in states.items():
            if "alert_id" in state and not (self.rescore.score and name in rules):
                reason = "its rule was removed" if self.rescore.score else "the source post is gone"
                ended = Transition(
                    "resolved", state["alert_id"], [reason], {}, withheld=state["withheld"]
                )
                self._add(name, rules.get(name), ended)
        if not self.rescore.score:
            return

        start = n_earlier = len(self.crowd.points) - self.rescore.n_appended
        if self.rescore.revised_from is not None and not self.rescore.needs_mending:
            start = min(self.rescore.revised_from, n_earlier - 1)
        elif self.rescore.n_appended < len(self.rescore.entries):
            start = n_earlier - 1
        believed = self.rescore.story.believed if self.rescore.story else lambda point: point
        for name, rule in rules.items():
            watch = RuleState(
                rule, states.get(name, {}), partial(self._withholding, name), believed
            )
            for transition in watch.run(self.crowd, start, n_revised=n_earlier):
                self._add(name, rule, transition, n_earlier)
            if watch.state:
                self.rescore.alert_state[name] = watch.state

    def _is_muted(self, rule: str) -> bool:
        return any(mute.covers(rule, self.rescore.head.ref) for mute in self.mutes)

    def _withholding(self, rule: str, point: Point) -> str | None:
        if self._is_muted(rule):
            return "muted"
        if self.rescore.story and self.rescore.story.verdict:
            return "verdict"
        return "old" if self.rescore.scored_at - point.event_time > self.alerting.max_age else None

    def _add(
        self, name: str, rule: Rule | None, transition: Transition, n_earlier: int = 0
    ) -> None:
        point, source, story = transition.point, self.thread.source, self.rescore.story
        web_url = self.alerting.web_url
        denials = self.crowd.best_denials(point) if point else []
        # Appended posts have the last points of the trajectory, and revisions those just before.
        n_later = len(self.crowd.points) - max(point.n_posts, n_earlier) if point else 0
        message = add_message(
            self.rescore,
            None if transition.is_release else ALERTS_TOPIC,
            AlertMessage,
            alert_id=transition.alert_id,
            story_id=story and story.story_id,
            verdict=story and story.verdict,
            status=transition.status,
            rule=name,
            summary=(rule and rule.summary.strip()) or name,
            reasons=transition.reasons,
            metrics=transition.metrics,
            window_seconds=rule.window.total_seconds() if rule else 0,
            denials=[Denial(post_id=id, url=self.thread.posts[id].url) for id in denials],
            url=source and source.url,
            page_url=web_url and web_url + thread_path(self.rescore.head.ref),
            trajectory_seq=self.rescore.n_points - n_later,
            event_time=point.event_time if point else self.rescore.scored_at,
        )
        withheld = transition.withheld or ("muted" if self._is_muted(name) else None)
        self.rescore.alerts.append(AlertChange(message, withheld))
