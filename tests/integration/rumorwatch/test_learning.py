import re

from tests.builders import claim_thread, edit, post, predictor_of, scored_from_scratch
from tests.sql import column, query

# Slang that the shipped model does not take for a denial.
SLANG = ["cap", "big cap bro", "thats cap", "all cap fr"]


def test_a_label_outranks_the_model_until_the_post_is_edited(pipeline, command):
    stances = "SELECT stance, model_stance FROM analytics.posts WHERE post_id = 's-1'"
    pipeline.feed(*claim_thread("s", "The dam has burst"))
    command("label", "s-1", "deny", "--why", "sarcasm")
    pipeline.feed(post("late", "s", "s", 0.5))
    assert query(pipeline.engine, stances) == [("deny", "query")]
    pipeline.feed(edit("s-1", "Any source?"))
    assert query(pipeline.engine, stances) == [("query", "query")]


def test_an_adapted_version_learns_and_can_be_switched_to_and_rolled_back(pipeline, command):
    def state_of(thread):
        pipeline.score()
        said = f"""
            SELECT model, stance FROM analytics.threads JOIN analytics.posts USING (thread_id)
            WHERE post_id = '{thread}-1'
        """
        return tuple(query(pipeline.engine, said)[0])

    assert "nothing to learn" in command("train", "--adapt", expect=1)
    for n, place in enumerate(["school", "airport", "bank", "zoo"]):
        pipeline.feed(*claim_thread(f"t{n}", f"The {place} is closing", [SLANG[n], "Stay safe"]))
        command("label", f"t{n}-1", "deny")
        command("label", f"t{n}-2", "comment")
    command("verdict", "t0", "false")
    pipeline.feed(*claim_thread("new", "The mayor has fled", ["nah that is cap"]))
    shipped, stance = state_of("new")
    assert stance != "deny"

    printed = command("train", "--adapt")
    before, after = re.search(r"\(8\): accuracy (\S+) before, (\S+) after", printed).groups()
    assert float(after) > float(before)
    version = re.search(r"Saved (\S+),", printed)[1]
    assert state_of("new")[0] == shipped
    command("models", "use", version)
    assert state_of("new") == (version, "deny")
    assert f"* {version}" in command("models")
    assert "is in use" in command("models", "remove", version, expect=1)

    command("models", "rollback")
    assert state_of("new") == (shipped, stance)
    assert "no earlier version" in command("models", "rollback", expect=1)
    history = "SELECT model FROM analytics.trajectory WHERE thread_id = 'new' ORDER BY seq"
    assert column(pipeline.engine, history) == [shipped, shipped, version, shipped]

    command("models", "remove", version)
    assert command("models") == "* shipped\n"
    assert "no stored version" in command("models", "remove", version, expect=1)


def test_a_folder_that_is_no_model_is_not_switched_to(command, tmp_path):
    assert "Cannot read the model file" in command("models", "use", str(tmp_path), expect=1)
    assert command("models") == "* shipped\n"


def test_one_judged_story_does_not_decide_its_topic(pipeline, command, tmp_path):
    pipeline.feed(*(p for n in range(5) for p in claim_thread(f"t{n}", "The Harlow dam has burst")))
    command("verdict", "t0", "false", "--story")
    command("train", "--adapt", "--out", str(tmp_path / "adapted"))
    others = [
        post("same", text="The Harlow dam has burst"),
        post("near", text="The dam reopens today"),
    ]
    before, after = (
        {id: state.score().latest.probabilities.p_false for id, state in states.items()}
        for predictor in (pipeline.predictor, predictor_of(tmp_path / "adapted"))
        for states in [scored_from_scratch(predictor, others)]
    )
    assert after["same"] > before["same"] + 0.05
    assert after["near"] < before["near"] + 0.15
