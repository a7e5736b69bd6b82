"""Adds to a rescore the alerts that it fires and resolves."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from models.conversation.scores import Point
from models.conversation.thread import Thread
from storage.alerts.records import AlertChange, Mute, RaisedAlert
from storage.threads.rescores import Rescore
from stream.alerts.crowd import Crowd
from stream.alerts.rule_state import RuleState, Surroundings, Transition
from stream.alerts.rules import DEFAULT_RULES, DEFAULT_SILENCE, Rule
from stream.formats.messages import AlertMessage, Denial, thread_path
from stream.runtime.broker import ALERTS_TOPIC
from stream.scoring.announce import add_message

# Given a rule's name and a subject, its alerts so far. Those that a round raises are added to it.
type AlertsOn = Callable[[str, str], list[RaisedAlert]]


@dataclass(frozen=True)
class Alerting:
    rules: tuple[Rule, ...] = DEFAULT_RULES
    # An alert on an event older than this is recorded, but pages nobody.
    max_age: timedelta = timedelta(days=1)
    web_url: str | None = None

    def silence_of(self, rule: Rule | None) -> timedelta:
        """How long a thread may be silent before the rule's alert on it resolves."""
        return (rule and rule.silence) or max(DEFAULT_SILENCE, self.max_age)


@dataclass(frozen=True)
class AlertRaiser(Surroundings):
    alerting: Alerting
    mutes: Sequence[Mute]
    alerts_on: AlertsOn
    rescore: Rescore
    thread: Thread
    crowd: Crowd

    def raise_alerts(self) -> None:
        rules = {rule.name: rule for rule in self.alerting.rules}
        stored = self.rescore.head.alert_state
        for name, state in stored.items():
            if name not in rules and "alert_id" in state:
                reasons, now = ["its rule was removed"], self.rescore.scored_at
                ended = Transition(
                    "resolved", state["alert_id"], now, reasons, withheld=state["withheld"]
                )
                self._add(name, None, ended)
        for name, rule in rules.items():
            state = RuleState(rule, stored.get(name, {}), self.alerting.silence_of(rule), self)
            for transition in self._transitions(state):
                self._add(name, rule, transition)
            if state.state and self.rescore.score:
                self.rescore.alert_state[name] = state.state

    def believed(self, point: Point) -> Point:
        return self.rescore.context.believed(point) if self.rescore.context else point

    def story_metrics(self, rule: Rule, point: Point) -> Mapping[str, int]:
        context = self.rescore.context
        return context.metrics(rule.window, point.event_time) if context else {}

    def withholding(self, rule: Rule, point: Point) -> str | None:
        if self._is_muted(rule.name):
            return "muted"
        return None if self.is_recent(point, self.alerting.max_age) else "old"

    def take_turn(self, rule: Rule, point: Point, withheld: str | None) -> bool:
        """A rule on stories alone holds for every thread of one, and only the first raises it."""
        subject = self._subject(rule)
        if not subject:
            return True
        raised, silence = self.alerts_on(rule.name, subject), self.alerting.silence_of(rule)
        for alert in raised:
            is_same = alert.is_firing or abs(point.event_time - alert.fired_at) <= silence
            if is_same and (withheld or not alert.was_withheld):
                return False
        raised.append(RaisedAlert(point.event_time, False, bool(withheld)))
        return True

    def is_recent(self, point: Point, period: timedelta) -> bool:
        return self.rescore.scored_at - point.event_time <= period

    @property
    def _n_earlier(self) -> int:
        """How many points the curve has besides those that this rescore appends."""
        return len(self.crowd.points) - self.rescore.n_appended

    def _transitions(self, state: RuleState) -> Iterator[Transition]:
        rule, context, source = state.rule, self.rescore.context, self.thread.source
        now = self.rescore.scored_at
        if not source:
            yield from state.resolve("the source post is gone", now)
        elif context and context.verdict and not rule.is_on_comebacks:
            yield from state.resolve(f"it has been judged {context.verdict}", now)
        elif not rule.applies_to(source):
            yield from state.resolve("the rule no longer applies to it", now)
        # With no story its source has changed again, and it is scored again at once.
        elif context or not rule.story_metrics:
            yield from state.run(self.crowd, self._first_to_examine(rule), self._n_earlier)
            yield from state.resolve_if_silent(self.crowd.points[-1])

    def _first_to_examine(self, rule: Rule) -> int:
        if rule.is_on_stories_alone:
            # Its metrics are the story's as it stands now.
            return len(self.crowd.points) - 1
        rescore, n_earlier = self.rescore, self._n_earlier
        if rescore.revised_from is not None and not rescore.needs_mending:
            return min(rescore.revised_from, n_earlier - 1)
        only_appends = 0 < rescore.n_appended == len(rescore.entries)
        return n_earlier if only_appends else n_earlier - 1

    def _is_muted(self, rule: str) -> bool:
        return any(mute.covers(rule, self.rescore.head.ref) for mute in self.mutes)

    def _subject(self, rule: Rule | None) -> str | None:
        context = self.rescore.context
        is_on_story = rule and rule.is_on_stories_alone
        return context.subject(rule.story_metrics) if rule and context and is_on_story else None

    def _add(self, name: str, rule: Rule | None, transition: Transition) -> None:
        point, source, context = transition.point, self.thread.source, self.rescore.context
        web_url = self.alerting.web_url
        denials = self.crowd.best_denials(point) if point else []
        # Appended posts have the last points of the trajectory, and revisions those just before.
        n_later = len(self.crowd.points) - max(point.n_posts, self._n_earlier) if point else 0
        message = add_message(
            self.rescore,
            None if transition.is_release else ALERTS_TOPIC,
            AlertMessage,
            alert_id=transition.alert_id,
            story_id=context and context.story.id,
            verdict=context and context.verdict,
            suggested_verdict=context and context.suggested_verdict,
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
            event_time=transition.event_time,
        )
        withheld = transition.withheld or ("muted" if self._is_muted(name) else None)
        self.rescore.alerts.append(AlertChange(message, withheld, self._subject(rule)))
