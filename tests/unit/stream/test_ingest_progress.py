from faust.types import TP

from stream.ingest.driver import Progress

PARTITION = TP("topic", 0)


def test_the_offset_to_commit_passes_markers_but_no_unacknowledged_record():
    progress, assignment, safe = Progress(), object(), []
    progress.note_fetch(assignment, {PARTITION: [3, 4, 9]}, {PARTITION: 11})
    for offset in (4, 3, 9):
        progress.acknowledge(PARTITION, offset)
        safe.append(progress.safe_offsets()[PARTITION])
    assert safe == [3, 9, 11]


def test_after_a_rebalance_only_what_is_fetched_again_holds_the_offset_back():
    progress = Progress()
    progress.note_fetch(object(), {PARTITION: [3]}, {PARTITION: 4, TP("topic", 1): 7})
    progress.note_fetch(object(), {PARTITION: [50]}, {PARTITION: 51})
    assert progress.safe_offsets() == {PARTITION: 50}
