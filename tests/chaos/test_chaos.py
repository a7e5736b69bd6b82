import pytest

from rumorwatch.bench.parts import threads_from
from rumorwatch.bench.workload import in_time_order, made_up_threads
from tests.chaos import faults
from tests.chaos.run import check, inflict
from tests.chaos.stage import staging
from tests.environment import TEST_DATA

SHORT_SCHEDULE = [
    faults.kill_ingest_before_its_commit,
    faults.crash_postgres,
    faults.crash_parser,
    faults.drop_connections,
    faults.kill_scorer,
    faults.kill_broker,
]


@pytest.fixture(scope="module")
def posts(request):
    if not TEST_DATA:
        return in_time_order(made_up_threads(2000))
    data = request.getfixturevalue("public_data") / "rumoureval2017.tar.xz"
    return in_time_order(threads_from([data], None))


def test_a_short_schedule_of_faults_loses_and_doubles_nothing(tmp_path, posts, predictor):
    with staging(tmp_path, posts, seed=0) as stage:
        list(inflict(stage, SHORT_SCHEDULE))
        check(stage, predictor)


def test_the_check_fails_if_records_are_acknowledged_before_the_commit(tmp_path, posts, predictor):
    with staging(tmp_path, posts, seed=0, acknowledge_early=True) as stage:
        list(inflict(stage, SHORT_SCHEDULE[:1]))
        with pytest.raises(AssertionError, match="the posts differ"):
            check(stage, predictor)
