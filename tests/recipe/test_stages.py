"""Nothing lost, nothing stale."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from eigenvox.tables.archives import read_arrays
from grid import wait_until
from recipes import assert_close
from support import ROOT, default_signals

KILLS = 20


def start(tiny, *options):
    command = [ROOT / "run.sh", *tiny.words(*options)]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=default_signals,
    )


def processes_of(exp):
    return subprocess.run(["pgrep", "-f", str(exp)], capture_output=True, text=True).stdout.split()


def children_of(process):
    return list(map(int, subprocess.run(["pgrep", "-P", str(process)], capture_output=True).stdout.split()))


def test_scores_follow_the_trials_and_beat_chance(reference):
    trials = [line.split()[:2] for line in (reference.data / "trials").read_text().splitlines()]
    assert [line.split()[:2] for line in reference.text().splitlines()] == trials
    assert reference.text() == reference.text("ivector")
    assert 0 < reference.results()["systems"]["final"]["eer"] < 30
    assert "synthetic" in (reference.exp / "RESULTS.md").read_text()


def test_starting_at_stage_3_gives_the_same_scores(reference, tiny):
    shutil.rmtree(tiny.exp / "stats")
    said = tiny.run("--stage", 3)
    assert said.startswith("Stage 3") and (tiny.exp / "stats/train/stats.scp").exists()
    assert tiny.text() == reference.text()


def test_one_job_and_seven_agree(reference, tmp_path):
    one, seven = reference.at(tmp_path / "one"), reference.at(tmp_path / "seven")
    one.run("--nj", 1)
    seven.run("--nj", 7)
    assert one.text() == reference.text()
    assert_close(seven.scores(), one.scores())
    for logs in ("features/train/log/compute_features", "ubm/pooled/log/acc1", "stats/test/log/compute_stats"):
        assert (seven.exp / f"{logs}.7.log").exists()
    assert (seven.exp / "subspaces/fa/log/acc2.7.log").exists()
    assert (seven.exp / "vectors/ivectors_test/log/extract_ivectors.7.log").exists()
    assert not list(seven.exp.glob("*/*/split*/acc*"))


def test_a_changed_setting_names_the_stage_to_start_from(reference, tiny):
    said = tiny.refusal("--stage", 4, "--num-gauss", 4)
    assert "--stage 2" in said and "--num-gauss was 8 and is now 4" in said
    assert tiny.text() == reference.text()
    assert tiny.run("--num-gauss", 4).count("up to date") == 2
    assert tiny.text() != reference.text()
    assert tiny.names("ubm") == {"pooled"}


def test_a_changed_input_names_stage_0_and_keeps_the_models(tiny):
    lines = (tiny.data / "trials").read_text().splitlines(keepends=True)
    (tiny.data / "trials").write_text("".join(reversed(lines)))
    assert "--stage 0" in tiny.refusal("--stage", 6)
    before = tiny.scores()
    assert tiny.run().count("up to date") == 5
    assert_close(tiny.scores(), before[::-1])


def test_systems_that_are_gone_are_not_reported(tiny):
    (tiny.exp / "scores/mine").write_text("the user's own\n")
    tiny.extended("system cosine scorer=cosine").run("--stage", 5)
    assert set(tiny.results()["systems"]) == {"ivector", "cosine", "final"}
    tiny.run("--stage", 6)
    assert set(tiny.results()["systems"]) == {"ivector", "final"}
    assert tiny.names("scores") == {"final", "ivector", "mine"}


def test_a_variant_shares_what_it_does_not_change(reference, tmp_path):
    def state():
        return {path: path.stat().st_mtime_ns for path in reference.exp.rglob("*")}

    before, variant = state(), reference.at(tmp_path / "variant")
    assert variant.run("--share", reference.exp, "--dictionary", "ppca").count("up to date") == 4
    assert state() == before
    assert all(path.is_symlink() for path in variant.exp.glob("stats/*"))
    assert variant.text() != reference.text()


def test_a_moved_experiment_goes_on(reference, tiny):
    tiny.run("--stop-stage", 0)
    moved = tiny.at(tiny.exp.rename(tiny.exp.with_name("moved")))
    moved.run("--stage", 4, "--ivector-dim", 9)
    assert str(moved.exp) in (moved.exp / "stats/train/stats.scp").read_text()


def test_twenty_kills_change_no_score(reference, tmp_path):
    unbroken, broken = reference.at(tmp_path / "unbroken"), reference.at(tmp_path / "broken")
    unbroken.run("--nj", 2)
    lots, kills = random.Random(0), [0] * 8
    for stage in sorted(kill % 8 for kill in range(KILLS)):
        process = start(broken, "--nj", 2)
        said = []
        assert any(said.append(line) or line.startswith(f"Stage {stage}") for line in process.stdout), said
        time.sleep(lots.uniform(0, 0.3) * (1 + kills[stage]))
        with suppress(ProcessLookupError):
            # Every other time only the driver dies, and its jobs outlive it.
            for target in [-process.pid] if sum(kills) % 2 else [process.pid, *children_of(process.pid)]:
                os.kill(target, signal.SIGKILL)
        process.wait()
        process.stdout.close()
        kills[stage] += 1
    broken.run("--nj", 2)
    assert broken.text() == unbroken.text()


def test_a_full_disk_loses_nothing(reference, tmp_path):
    def fill_at_500_kb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    full = reference.at(tmp_path / "exp")
    assert "File too large" in full.refusal(preexec_fn=fill_at_500_kb)
    assert not (full.exp / "features/train/feats.scp").exists()
    full.run()
    assert full.text() == reference.text()


@pytest.fixture
def stuck(reference, tmp_path):
    """A run whose first job never ends."""
    tiny = reference.copy(tmp_path)
    key = next(iter(tiny.table("train/wav.scp")))
    started = tmp_path / "started"
    tiny.change("train/wav.scp", {key: f"mkdir {started}; sleep 600; : {tiny.exp} |"})
    process = start(tiny)
    wait_until(started.exists)
    yield tiny, process
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    process.stdout.close()


def test_a_second_run_is_refused_until_the_first_is_killed(reference, stuck):
    tiny, process = stuck
    second = reference.at(tiny.exp)
    assert "another run is using" in second.refusal()
    process.kill()
    process.wait()
    wait_until(lambda: not processes_of(tiny.exp))
    second.run()
    assert second.text() == reference.text()


def test_ctrl_c_leaves_no_job_running(stuck):
    tiny, process = stuck
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[0]
    assert process.returncode != 0
    wait_until(lambda: not processes_of(tiny.exp), 10)


def test_the_jobs_of_a_killed_step_stop(stuck):
    tiny, process = stuck
    (driver,) = children_of(process.pid)
    (worker,) = children_of(driver)
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not processes_of(tiny.exp), 10)
    assert "its step was killed" in process.communicate()[0]


def test_a_progress_line_names_its_step(stuck):
    lines = iter(stuck[1].stdout)
    assert next(lines).startswith("Stage 0")
    assert next(lines).startswith("  check_corpus.py: 0% after")


def test_a_large_corpus_stores_no_statistics_but_for_its_subspaces(reference, tiny):
    tiny.run("--max-stats-gib", 0, "--max-subspace-utts", 144, "--exp", tiny.exp / "all")
    assert_close(tiny.at(tiny.exp / "all").scores(), reference.scores())
    tiny.run("--max-stats-gib", 0, "--max-subspace-utts", 40, "--exp", tiny.exp / "some")
    assert tiny.names("some/stats") == {"train"}
    assert len(list(read_arrays(f"scp:{tiny.exp / 'some/stats/train/stats.scp'}"))) == 40


def test_what_cannot_fit_is_refused_before_any_training(reference, tmp_path):
    large = reference.at(tmp_path / "exp")
    assert "GiB in one job" in large.refusal("--num-gauss", 16384, "--memory", 1)
    assert not (large.exp / "features/train").exists()
