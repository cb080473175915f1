"""--profile, on a program whose late ranks are known."""

import json
import re
import shutil

from harness import job, program, run

UNEVEN = program("jobs/mpi/uneven")


def test_the_table_and_the_json_tell_who_was_late(tmp_path):
    said = job(4, "--oversubscribe", "--profile", "run.json", UNEVEN, 2, cwd=tmp_path).stderr
    assert re.search(r"MPI_Allreduce +[\d.]+ +8 +8 kB +64 kB", said)
    assert "collectives sm: 8 calls, 64 kB" in said

    profile = json.loads((tmp_path / "run.json").read_text())
    assert profile["version"] == 1
    ranks = profile["ranks"]
    waits = [dict(rank["waited_for"]) for rank in ranks]
    assert max(waits[0], key=waits[0].get) == 3
    assert waits[2][1] > 0
    assert min(ranks, key=lambda rank: rank["seconds_in_mpi"]) is ranks[3]
    assert all(0 < rank["seconds_in_mpi"] < rank["seconds"] for rank in ranks)
    assert [1, 2, 1600] <= next(entry for entry in ranks[0]["sent"] if entry[0] == 1)


def test_a_name_stays_text_in_the_page(tmp_path):
    name = "<!--<script>\udcff&"
    shutil.copy(UNEVEN, tmp_path / name)
    env = {"WEFT_PROFILE": "run.html", "LD_LIBRARY_PATH": UNEVEN.parents[3] / "core/lib"}
    run(tmp_path / name, 0, env=env, cwd=tmp_path)
    page = (tmp_path / "run.html").read_text()
    data = re.search(r'id="data">([^<]*)</script>', page)[1]
    assert json.loads(data)["ranks"][0]["program"] == "<!--<script>\ufffd&"
    assert not re.search(r"src=|href=|https?:", page)


def test_a_file_that_will_not_do_is_refused_at_the_start():
    assert ".json or .html" in run(UNEVEN, 99, env={"WEFT_PROFILE": "run.txt"}, status=None).stderr
    said = job(2, "--profile=/no/such.json", UNEVEN, 99, status=None, timeout=30).stderr
    assert "cannot write the profile /no/such.json" in said


def test_a_rank_without_a_profile_holds_nobody_up():
    said = job(1, "-env", "WEFT_PROFILE", 1, UNEVEN, 0, ":", "-n", 1, UNEVEN, 0).stderr
    assert "the profile is lost" in said


def test_a_program_that_is_not_on_weft_gets_a_warning():
    assert "--replace-mpi" in job(1, "--profile", "true").stderr


def test_statistics_count_the_data_of_collectives():
    said = job(2, UNEVEN, 1, env={"WEFT_STATS": 1}).stderr
    assert "rank 0: the sm collectives took 1 calls, 8000 bytes" in said
