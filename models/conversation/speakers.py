"""Counting accounts and not posts, so that a flood weighs as much as its senders."""

from collections.abc import Hashable, Iterable

from models.conversation.post import Post


def speaker(author_id: str | None, post_id: str) -> str:
    """A key for who wrote a post: its author or, with none given, the post itself.

    No id holds a NUL, so the two kinds cannot clash.
    """
    return author_id or f"\0{post_id}"


def speaker_of(post: Post) -> str:
    return speaker(post.author_id, post.id)


class Speakers:
    """The positions in a thread at which each voice is first heard."""

    def __init__(self) -> None:
        self.positions: list[int] = []
        # In the same order.
        self.heard: dict[Hashable, None] = {}

    def hear(self, start: int, speakers: Iterable[Hashable]) -> int:
        """Record who speaks from position `start` on. Return how many spoke before it."""
        while self.positions and self.positions[-1] >= start:
            self.positions.pop()
            self.heard.popitem()
        n_earlier = len(self.positions)
        for position, voice in enumerate(speakers, start):
            if voice not in self.heard:
                self.heard[voice] = None
                self.positions.append(position)
        return n_earlier
