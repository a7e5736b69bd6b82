"""The scorer's work on stories: placing new claims, and keeping the pooled figures current."""

from collections.abc import Mapping
from functools import partial

from sqlalchemy import Connection, Engine

from models.claims.claim import Claim, comparable
from models.claims.copies import fingerprint
from models.claims.grouping import ClaimIndex, Placed, place_claims
from models.claims.story_context import StoryContext
from models.serving.predictor import Predictor
from models.serving.state import ThreadState
from storage.database import transact, use_indexes
from storage.stories import claims, coverage, figures
from storage.stories.claims import Placement


class StoryKeeper:
    """Every step can be repeated, by this scorer or another."""

    def __init__(self, engine: Engine, predictor: Predictor) -> None:
        self.engine = engine
        self.predictor = predictor
        self.settings = predictor.models.stories
        # Only a way to find candidates. Postgres says where each stands, and whether it still does.
        self.index = ClaimIndex()
        self.indexed_seq = 0
        # The claims lately compared with, as new ones tend to have the same neighbors.
        self.known: dict[int, Claim] = {}

    def contexts(self, states: Mapping[int, ThreadState]) -> dict[int, StoryContext]:
        """Put each of these threads in its story, and return those stories, all by thread key."""
        with self.engine.begin() as connection:
            use_indexes(connection)
            held = claims.placements(connection, states)
            changed = {k: state for k, state in states.items() if _has_changed(state, held.get(k))}
            if changed:
                self._place(connection, changed)
                held = claims.placements(connection, states)
            story_ids = {placement.story_id for placement in held.values()}
            stories = figures.load_stories(connection, story_ids, self.settings)
            suggested = coverage.suggested_verdicts(connection, states)
        contexts = {}
        for key, placement in held.items():
            story = stories[placement.story_id]
            if key in story.by_key and states[key].thread.source:
                contexts[key] = StoryContext(story, story.by_key[key], suggested.get(key))
        return contexts

    def catch_up(self) -> None:
        """Bring the figures of changed stories up to date."""
        with self.engine.begin() as connection:
            if figures.has_changes(connection):
                use_indexes(connection)
                claims.lock_stories(connection)
                figures.refresh_stories(connection, figures.take_changes(connection), self.settings)

    def forget_dropped_claims(self) -> None:
        self.known.clear()
        self.index.keep_only(transact(self.engine, claims.latest_keys))

    def _place(self, connection: Connection, states: Mapping[int, ThreadState]) -> None:
        """Give each source that stands a story, and forget the claims of the deleted ones."""
        claims.lock_stories(connection)
        self._index_new_claims(connection)
        held = claims.placements(connection, states)
        versions = claims.source_versions(connection, states)
        # A source that has changed again is left to the next round.
        current = {
            key: state
            for key, state in states.items()
            if state.thread.source and versions.get(key) == state.thread.source.version
        }
        new = self._claims_of(current)
        prints = {key: fingerprint(state.thread.timeline[0].text) for key, state in current.items()}
        reworded = {key for key in new if key not in held or held[key].fingerprint != prints[key]}

        placed = {}
        for key, old in claims.placed_claims(connection, new.keys() & held.keys(), {}).items():
            # A judged thread stays with its verdict's story, whatever its author makes it say.
            if held[key].is_judged or new[key].restates(old.claim.vector, held[key].has_denial):
                wording = new[key].wording if key in reworded else old.wording
                placed[key] = Placed(old.story_id, new[key], wording)
        homeless = {key: claim for key, claim in new.items() if key not in placed}
        gone = [key for key in held if key in homeless or key not in versions]
        if gone:
            claims.drop_claims(connection, gone)
        placed |= self._group(connection, homeless)
        claims.store_claims(connection, [(k, versions[k], prints[k], placed[k]) for k in placed])
        coverage.cover_copies(connection, reworded)
        figures.queue_changes(connection, (held[key].story_id for key in gone))

    def _claims_of(self, states: Mapping[int, ThreadState]) -> dict[int, Claim]:
        """The claim of each thread's source, in the order in which they were posted."""
        vectors = self.predictor.claim_vectors([*states.values()]) if states else []
        found = {}
        for (key, state), vector in zip(states.items(), vectors, strict=True):
            source = state.thread.timeline[0]
            found[key] = Claim.of(source.text, source.created_at, comparable(source, vector))
        return dict(sorted(found.items(), key=lambda item: (item[1].time, item[0])))

    def _group(self, connection: Connection, new: Mapping[int, Claim]) -> dict[int, Placed]:
        wordings = {claim.wording for claim in new.values() if claim.wording}
        return place_claims(
            new,
            self.settings.grouping,
            new_story=partial(claims.new_story, connection),
            index=self.index,
            look_up=partial(claims.placed_claims, connection, known=self.known),
            stories_by_wording=claims.stories_by_wording(connection, wordings),
        )

    def _index_new_claims(self, connection: Connection) -> None:
        """Index the claims that any scorer has placed since the last call."""
        for seq, key, vector in claims.vectors_after(connection, self.indexed_seq):
            self.index.add(key, vector)
            self.indexed_seq = seq


def _has_changed(state: ThreadState, placement: Placement | None) -> bool:
    """Whether the source has come, changed or gone since its claim was stored."""
    source = state.thread.source
    return (source and source.version) != (placement and placement.source_version)
