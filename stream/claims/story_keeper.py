"""The scorer's work on stories: placing new claims, and keeping the pooled figures current."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, Engine

from models.claims.claim import Claim, comparable
from models.claims.grouping import MAX_INDEXED, ClaimIndex, affinities, choose_story
from models.claims.pooling import Array, precedents
from models.claims.story_context import StoryContext
from models.conversation.post import Post
from models.conversation.speakers import speaker_of
from models.conversation.thread import Thread
from models.serving.predictor import Predictor
from models.serving.state import ThreadState
from storage.database import transact, use_indexes
from storage.stories import claims
from storage.stories import figures as stories
from storage.stories.claims import Placed
from stream.claims.story_rows import story_row

CLAIMS_PER_BACKFILL = 64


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

    def story_contexts(self, states: Mapping[int, ThreadState]) -> dict[int, StoryContext]:
        """Given threads by key, put each in its story, and say what that adds to its score."""
        with self.engine.begin() as connection:
            use_indexes(connection)
            held = claims.placements(connection, states)
            seen = {key: row.source_version or -1 for key, row in held.items()}
            changed = {
                key: state
                for key, state in states.items()
                if seen.get(key) != (state.thread.source and state.thread.source.version)
            }
            if changed:
                self._place(connection, changed)
                held = claims.placements(connection, states)
            story_ids = {key: row.story_id for key, row in held.items() if row.story_id}
            threads = stories.scored_threads(connection, set(story_ids.values()))
            counts = stories.stored_precedents(connection, set(story_ids.values()))
            verdicts = stories.verdicts_in_force(connection, states)
        return {
            key: StoryContext(
                story_id,
                verdicts.get(key),
                speaker_of(source),
                [thread.member for thread in threads[story_id] if thread.key != key],
                counts[story_id],
                self.settings,
            )
            for key, story_id in story_ids.items()
            if (source := states[key].thread.source)
        }

    def catch_up(self) -> None:
        """Bring the figures of every changed story up to date."""
        with self.engine.begin() as connection:
            if stories.has_changes(connection):
                use_indexes(connection)
                claims.lock_stories(connection)
                self._refresh(connection)

    def forget_dropped_claims(self) -> None:
        self.known.clear()
        self.index.keep_only(transact(self.engine, claims.latest_keys))

    def backfill(self) -> bool:
        """Place some of the threads that were scored before there were stories, if any are left."""
        sources = transact(self.engine, claims.unplaced_sources, CLAIMS_PER_BACKFILL)
        states = {key: self.predictor.new_state(_alone(source)) for key, source in sources.items()}
        if states:
            self.predictor.catch_up([*states.values()])
            transact(self.engine, self._place, states)
        return bool(states)

    def _place(self, connection: Connection, states: Mapping[int, ThreadState]) -> None:
        """Give each standing source a story, and forget the others' claims."""
        claims.lock_stories(connection)
        self._follow(connection)
        held = claims.placements(connection, states)
        versions = claims.source_versions(connection, states)
        # A source that has changed again is left to the next round.
        new = self._claims_of(
            {
                key: state
                for key, state in states.items()
                if state.thread.source and versions.get(key) == state.thread.source.version
            }
        )
        before = claims.placed_claims(connection, held)
        kept = {
            key: Placed(old.story_id, claim)
            for key, claim in new.items()
            if (old := before.get(key)) and claim.restates(old.claim.vector, held[key].has_denial)
        }
        gone = [key for key in held if key not in kept and (key in new or key not in versions)]
        left = [held[key].story_id for key in gone]
        # What verdicts on the claims that are gone told other stories no longer holds.
        stories.queue_changes(connection, self._stories_near_verdicts(connection, left), "members")
        stories.queue_changes(connection, left, "verdict")
        claims.drop_claims(connection, gone)

        placed = kept | self._group(connection, {k: c for k, c in new.items() if k not in kept})
        claims.place_claims(connection, [(key, versions[key], placed[key]) for key in placed])
        if gone:
            claims.end_verdicts(connection, gone, left)
        joined = {place.story_id for place in placed.values()}
        stories.store_precedents(connection, self._precedents(connection, joined))
        stories.queue_changes(connection, joined, "score")

    def _claims_of(self, states: Mapping[int, ThreadState]) -> dict[int, Claim]:
        """Oldest first."""
        vectors = self.predictor.claim_vectors([*states.values()]) if states else []
        found = {}
        for (key, state), vector in zip(states.items(), vectors, strict=True):
            source = state.thread.timeline[0]
            found[key] = Claim.of(source.text, source.created_at, comparable(source, vector))
        return dict(sorted(found.items(), key=lambda item: (item[1].time, item[0])))

    def _group(self, connection: Connection, new: Mapping[int, Claim]) -> dict[int, Placed]:
        near, in_round = {}, ClaimIndex(len(new))
        indexed = self.index.near_each([claim.vector for claim in new.values()])
        for (key, claim), earlier in zip(new.items(), indexed, strict=True):
            near[key] = dict.fromkeys(earlier + in_round.near(claim.vector))
            in_round.add(key, claim.vector)
        candidates = {key for keys in near.values() for key in keys}
        placed = claims.placed_claims(connection, candidates, self.known)
        for key, claim in new.items():
            neighbors = [placed[other] for other in near[key] if other in placed]
            story_id = self._choose_story(claim, neighbors) or claims.new_story(connection)
            placed[key] = Placed(story_id, claim)
        return {key: placed[key] for key in new}

    def _choose_story(self, claim: Claim, neighbors: list[Placed]) -> int | None:
        grouping = self.settings.grouping
        alike = affinities(claim, (neighbor.claim for neighbor in neighbors), grouping)
        by_story = zip((neighbor.story_id for neighbor in neighbors), alike, strict=True)
        return choose_story(by_story, grouping.threshold)

    def _refresh(self, connection: Connection) -> None:
        changes = stories.take_changes(connection)
        # A story's lead carries its verdict, so these come before the stories that it reaches.
        self._pool(connection, changes["verdict"])
        reached = self._stories_near_verdicts(connection, changes["verdict"])
        weighed = changes["members"] | changes["verdict"] | reached
        stories.store_precedents(connection, self._precedents(connection, weighed))
        self._pool(connection, weighed | changes["score"])

    def _stories_near_verdicts(
        self, connection: Connection, story_ids: Collection[int]
    ) -> set[int]:
        if not (story_ids and (vectors := claims.vectors_of_judged(connection, story_ids))):
            return set()
        self._follow(connection)
        keys = {key for vector in vectors for key in self.index.near(vector, MAX_INDEXED)}
        return stories.stories_of(connection, keys)

    def _precedents(self, connection: Connection, story_ids: Collection[int]) -> dict[int, Array]:
        judged = claims.judged_claims(connection, self.known) if story_ids else []
        own = defaultdict(list)
        for story_id, claim in claims.latest_claims(connection, story_ids) if judged else ():
            own[story_id].append(claim)
        return {story_id: precedents(own[story_id], judged) for story_id in story_ids}

    def _pool(self, connection: Connection, story_ids: Collection[int]) -> None:
        if story_ids:
            threads = stories.scored_threads(connection, story_ids)
            counts = stories.stored_precedents(connection, story_ids)
            rows = [
                {"id": id} | story_row(threads[id], counts[id], self.settings) for id in story_ids
            ]
            stories.store_stories(connection, rows)

    def _follow(self, connection: Connection) -> None:
        """Index the claims that any scorer has placed since."""
        for seq, key, vector in claims.vectors_after(connection, self.indexed_seq):
            self.index.add(key, vector)
            self.indexed_seq = seq


def _alone(source: Post) -> Thread:
    return Thread(source.platform, source.id, [source])
