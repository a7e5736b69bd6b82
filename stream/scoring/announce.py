"""Turns a rescore into the messages that announce it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from models.claims.story_context import StoryContext
from models.conversation.scores import Probabilities
from models.conversation.thread import Thread
from storage.threads.outbox import Outgoing
from storage.threads.rescores import Rescore
from stream.formats.messages import ErasureMessage, MergeMessage, Message, ScoreMessage
from stream.runtime.broker import SCORES_TOPIC

# Keeps a message far below Kafka's size limit.
MAX_IDS_PER_MESSAGE = 200


def announce(rescore: Rescore, thread: Thread, moved_to: Mapping[str, str]) -> None:
    """Add the rescore's messages: what left the thread, then the new score."""
    departures: dict[str | None, list[str]] = defaultdict(list)
    for post_id in rescore.dropped:
        departures[moved_to.get(post_id)].append(post_id)
    for destination, ids in departures.items():
        for start in range(0, len(ids), MAX_IDS_PER_MESSAGE):
            fields = {
                "post_ids": ids[start : start + MAX_IDS_PER_MESSAGE],
                "retired": not rescore.score,
            }
            if destination:
                add_message(
                    rescore, SCORES_TOPIC, MergeMessage, into_thread_id=destination, **fields
                )
            else:
                add_message(rescore, SCORES_TOPIC, ErasureMessage, **fields)

    # With no change of posts at all, a verdict, a label or a silence had it rescored.
    score = rescore.score
    if score and (rescore.entries or not rescore.dropped):
        add_message(
            rescore,
            SCORES_TOPIC,
            ScoreMessage,
            model=score.model,
            n_posts=score.latest.n_posts,
            assessment=score.latest.assessment,
            **score.latest.probabilities._asdict(),
            **_story_fields(rescore.context, score.latest.probabilities),
            evidence=[evidence.post_id for evidence in score.evidence],
            url=thread.timeline[0].url,
            trajectory_seq=rescore.n_points,
            event_time=score.latest.event_time,
            scored_at=rescore.scored_at,
        )


def _story_fields(context: StoryContext | None, own: Probabilities) -> dict[str, Any]:
    if not context:
        return {}
    return {
        "story_id": context.story.id,
        "verdict": context.verdict,
        "suggested_verdict": context.suggested_verdict,
        **{f"story_{name}": value for name, value in context.pooled(own)._asdict().items()},
    }


def add_message(
    rescore: Rescore, topic: str | None, kind: type[Message], **fields: Any
) -> dict[str, Any]:
    """Build the thread's next message and, given a topic, queue it."""
    ref, seq = rescore.head.ref, rescore.head.n_messages + len(rescore.messages) + bool(topic)
    # The id is drawn once: repeats are sent from the stored row.
    message = kind(id=f"msg_{uuid4().hex}", **ref._asdict(), seq=seq, **fields).model_dump(
        mode="json"
    )
    if topic:
        rescore.messages.append(Outgoing(topic, str(ref), message))
    return message
