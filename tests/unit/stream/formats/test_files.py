import gzip
import io
import json
import sys
import tracemalloc
from datetime import UTC
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream.formats.events import format_event
from stream.formats.files import lines
from stream.formats.files.dates import read_time
from stream.formats.files.json_files import document_records
from stream.formats.files.tables import TableOptions
from stream.formats.inputs import Files
from tests.builders import NOON, conversation, post

POSTS = conversation("s", 3)
LINES = [format_event(post) for post in POSTS]
EVENTS = [json.loads(line) for line in LINES]
HEADER = "id,parent_id,created_at,text\n"
TABLE = f'{HEADER}1,,2026-03-01T12:00:00Z,"né, ""so""; it\nis"\n2,1,2026-03-01T12:01:00Z,@a no\n'
ROWS = [
    post("1", text='né, "so"; it\nis', platform="csv"),
    post("2", "1", minute=1, text="@a no", platform="csv"),
]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path, problems = tmp_path / "file", []
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        reports = list(Files([path], TableOptions(**options)).read(problems.append))
        return reports, [problem.removeprefix(str(path)) for problem in problems]

    return read


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(EVENTS),
        json.dumps([event | {"note": "date, author, id"} for event in EVENTS], indent=1),
        json.dumps(EVENTS, indent=2).replace("\n", "\r\n"),
        "\n".join(json.dumps(event, indent=1) for event in EVENTS),
        b"[\n" + b",\n".join(LINES) + b"\n]",
        b"\r".join(LINES),
        gzip.compress(b"\n".join(LINES)),
    ],
    ids=[
        "array",
        "with commas in a text",
        "indented",
        "as jq prints",
        "an element a line",
        "old Mac",
        "gzip",
    ],
)
def test_json_in_any_layout(read, content):
    assert read(content) == (POSTS, [])


@given(
    st.lists(st.dictionaries(st.text('a"\\{]', max_size=3), st.text('"\\[}\n'))), st.integers(1, 9)
)
def test_a_document_cut_into_any_pieces_gives_its_objects(objects, size):
    text = json.dumps(objects)
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    assert [json.loads(record) for _, record in document_records(pieces)] == objects


@pytest.mark.parametrize("suffix", ["", ".gz", ".zst"])
@pytest.mark.parametrize("layout", ["lines", "array"])
def test_a_large_file_is_streamed_and_a_cut_costs_only_its_end(
    tmp_path, monkeypatch, suffix, layout
):
    monkeypatch.setattr(lines, "MAX_PAYLOAD_BYTES", 50_000)
    monkeypatch.setattr("stream.formats.inputs.MAX_PAYLOAD_BYTES", 50_000)
    records = [format_event(post(str(i), text=f"{i**9} " * 100)) for i in range(2000)]
    path = tmp_path / f"file{suffix}"
    pack = {"": bytes, ".gz": gzip.compress, ".zst": lines.zstd.compress}[suffix]
    content = b"\n".join(records) if layout == "lines" else b"[%b]" % b",".join(records)
    path.write_bytes(pack(content)[:-20])
    problems = []
    tracemalloc.start()
    n_read = sum(1 for _ in Files([path]).read(problems.append))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # zstd gives nothing of a block, 128 kB, until it has all of it.
    assert 2000 > n_read >= (1950 if suffix == ".zst" else 1999)
    assert problems
    assert peak < sum(map(len, records)) / 3


def test_standard_input_plain_or_compressed(monkeypatch):
    for content, expected in ((TABLE.encode(), ROWS), (gzip.compress(b"\n".join(LINES)), POSTS)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
        assert list(Files([Path("-")]).read(pytest.fail)) == expected


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        f"\ufeff{TABLE}\r\n\r\n,,,\r\n",
        "sep=;\nID;Parent ID;Created-At;TEXT\n"
        '1;NULL;1 March 2026 12:00 UTC;"né, ""so""; it\nis"\n2;1.0;1772366460;\'@a no',
        f"Replies, by id\n\n{TABLE}{HEADER}",
        'text\textra\tpost_id\tparent_id\tcreated_at\n"né, ""so""; it\nis"\t\t="1"\tNA\t'
        "Sun Mar 01 13:00:00 +0100 2026\n@a no\t\t'2\t1\t2026/03/01 2:01 PM GMT+2\n",
        'id, parent_id, created_at, text\n1, , 2026-03-01 12:00Z, "né, ""so""; it\nis"\n'
        "2, 1, 01.03.2026 12:01 +00:00, @a no",
    ],
    ids=["clean", "BOM and blanks", "semicolons", "title and repeat", "tabs", "typed"],
)
def test_a_table_as_people_save_it(read, content):
    assert read(content) == (ROWS, [])


def test_columns_can_be_mapped(read):
    table = "n,In reply to,when,body,text\n1,,03/01/26 7:00,hello,other\n"
    columns = {"id": "n", "parent_id": "in reply to", "created_at": "when", "text": "Body"}
    options = {"platform": "x", "timezone": ZoneInfo("America/New_York"), "date_order": "mdy"}
    assert read(table, columns=columns, **options) == ([post("1", text="hello", platform="x")], [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("5.8E+17,1,2026-03-01T12:00Z,a", "id was rounded"),
        ('3,"5,52783E+17",2026-03-01T12:00Z,a', "parent_id was rounded"),
        ("3,1,2026-03-01 12:00,a", "has no time zone; name one with --timezone"),
        ("3,1,01/03/2026 12:00 UTC,a", "two ways; say which with --date-order"),
        ("3,1,2026-03-01,a", "needs a year, a month, a day and a time of day"),
        ("3,1,1 Mar 2026 12:00 CST,a", "the zone CST"),
        ("3,1,202603011004,a", "has no time zone"),
        ("3,1,46082.5,a", "created_at '46082.5'"),
        ("3,1,2026-03-01T12:00Z,a, b", "the row has 5 cells where the header has 4"),
        ("3,1,2026-03", "the row has 3 cells"),
        ('3,1,2026-03-01T12:00Z,"cut o', "broken CSV"),
        (b"3,1,2026-03-01T12:00Z,caf\xe9", "text is not UTF-8"),
    ],
)
def test_a_bad_row_is_named_with_its_cause_and_costs_only_itself(read, row, cause):
    reports, [problem] = read(TABLE.encode() + (row.encode() if isinstance(row, str) else row))
    assert (reports, problem[:3]) == (ROWS, ":5:")
    assert cause in problem


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,reply_to,created_at,text\n", "no column for parent_id; name one with --column"),
        (f"text,{HEADER}", "two columns for text"),
        ('{"posts": [{"id": 1}]}', "the field 'did' is missing"),
        ('{"errors": [{"title": "Unauthorized"}]}', "an error message in place of posts"),
        (TABLE.encode("utf-16"), "not UTF-8 text"),
        (
            HEADER + "".join(f"55278323841526{i}000,,2026-03-01T12:00Z,a\n" for i in range(3)),
            "rounded the ids to 15 digits",
        ),
        ('{\n "data": [\n', "the file ends inside the value that starts on line 1"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_once(read, content, cause):
    reports, [problem] = read(content)
    assert (reports, cause in problem) == ([], True)


def test_dates_that_only_one_order_fits_need_no_option():
    assert read_time("13/03/2026 12:00", UTC, None) == NOON.replace(day=13)
    assert read_time("3/13/2026 12:00", UTC, None) == NOON.replace(day=13)
    for text in ("1 Mar 2026 12:00", "March 1st, 2026 12:00 PM", "01-Mar-2026 12:00"):
        assert read_time(text, UTC, None) == NOON
    assert read_time("1772366400000", None, None) == NOON
    with pytest.raises(ValueError, match="came twice"):
        read_time("2026-10-25 02:30", ZoneInfo("Europe/Paris"), None)
    with pytest.raises(ValueError, match="does not fit --date-order"):
        read_time("3/13/2026 12:00", UTC, "dmy")
