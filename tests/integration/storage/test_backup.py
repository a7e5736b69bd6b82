from sqlalchemy import inspect

from storage.database import snapshot, transact
from storage.schema.migrate import upgrade
from storage.schema.tables import SCHEMA
from storage.upkeep.backup import restore_backup, write_backup
from tests.builders import conversation, disputed, post
from tests.sql import assert_stored_as_from_scratch, column, query


def everything(engine):
    tables = inspect(engine).get_table_names(SCHEMA)
    # A restore raises the messages' numbers.
    rows = "SELECT (to_jsonb(t) - 'n_messages')::text FROM rumorwatch.%s t ORDER BY 1"
    return {table: column(engine, rows % table) for table in tables}


def test_a_restore_gives_back_every_row_and_the_pipeline_goes_on(pipeline, command, tmp_path):
    engine, path = pipeline.engine, tmp_path / "backup.zip"
    posts = [*disputed("s"), post("odd", "s", text="tab\t new\nline \\. \\N 😀")]
    pipeline.feed(*posts)
    command("verdict", "s", "false")
    query(engine, "CREATE VIEW public.mine AS SELECT thread_id FROM analytics.threads")
    command("backup", str(path))
    saved = everything(engine)
    assert path.stat().st_mode & 0o777 == 0o600

    pipeline.feed(*conversation("lost", 3))
    transact(engine, restore_backup, path)
    assert everything(engine) == saved
    pipeline.restart_scorer()
    pipeline.feed(*conversation("t", 3))
    assert_stored_as_from_scratch(engine, pipeline.predictor, posts + conversation("t", 3))
    assert column(engine, "SELECT * FROM public.mine ORDER BY 1") == ["s", "t"]


def test_a_damaged_backup_changes_nothing(pipeline, command, tmp_path):
    pipeline.feed(*conversation("s", 30))
    path = tmp_path / "backup.zip"
    command("backup", str(path))
    whole = path.read_bytes()
    pipeline.feed(*conversation("t", 3))
    before, in_a_table = everything(pipeline.engine), whole.index(b"trajectory") + 200
    for damaged in (whole[:-50], whole[:in_a_table] + bytes(20) + whole[in_a_table + 20 :]):
        path.write_bytes(damaged)
        assert "is damaged" in command("restore", str(path), "--replace", expect=1)
    assert everything(pipeline.engine) == before


def test_a_backup_does_not_overwrite_another_kind_of_file(command, tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_text("precious")
    assert "not a backup" in command("backup", str(path), expect=1)
    assert path.read_text() == "precious"


def test_a_backup_of_an_earlier_schema_is_upgraded_with_its_deletes(empty_database, tmp_path):
    engine = empty_database
    transact(engine, upgrade, "0005")
    query(
        engine,
        """
        INSERT INTO rumorwatch.posts (id, platform, created_at, text, deleted, arrived,
                                      cuts_cycle, version, thread_id)
        SELECT id, 'x', now(), '', id = 'b', true, false, 1, 'a' FROM unnest(ARRAY['a', 'b']) id;
        INSERT INTO rumorwatch.threads (platform, thread_id) VALUES ('x', 'a');
        INSERT INTO rumorwatch.dead_letters
        VALUES ('t', 0, 1, 0, 'cut', '{"id": "a"'), ('t', 0, 2, 0, 'cut', '{"id": "b"')
        """,
    )
    with snapshot(engine) as connection:
        write_backup(connection, tmp_path / "backup.zip")
    transact(engine, upgrade)
    transact(engine, restore_backup, tmp_path / "backup.zip")
    assert column(engine, "SELECT n_held FROM rumorwatch.threads") == [2]
    sizes = 'SELECT n_bytes FROM analytics.dead_letters ORDER BY "offset"'
    assert column(engine, sizes) == [10, None]
