"""The recipe asks no more of a launcher than Kaldi's contract."""

import os
import subprocess

import numpy as np
import pytest

import grid
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.step.launcher import Launcher, bash_word
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.sizes import GIB, Cost, Shape, fa_iteration
from recipes import Tiny, assert_close
from support import ROOT


@pytest.fixture(scope="module")
def two_jobs(reference, tmp_path_factory):
    local = reference.at(tmp_path_factory.mktemp("local") / "exp")
    local.run("--nj", 2)
    return local


@pytest.mark.parametrize(
    "launcher",
    [grid.xargs, pytest.param(grid.ssh, marks=grid.needs_ssh), pytest.param(grid.slurm, marks=grid.needs_slurm)],
)
def test_every_launcher_gives_the_same_scores(launcher, two_jobs, tmp_path):
    other = two_jobs.at(tmp_path / "exp")
    with launcher() as (cmd, env):
        other.run("--nj", 2, "--cmd", cmd, env=env)
    assert_close(other.scores(), two_jobs.scores())  # a host may choose other BLAS kernels


def own_launcher(directory, script):
    path = directory / "queue.pl"
    path.write_text(f"#!/usr/bin/env bash\n{script}\n")
    path.chmod(0o755)
    return path


def test_every_step_goes_through_cmd_with_its_memory(reference, tmp_path):
    cmd = own_launcher(tmp_path, f'echo "$*" >>{tmp_path}/calls; exec steps/jobs/run.py "$@"')
    reference.at(tmp_path / "exp").run("--cmd", f"{cmd} --site-option 1", "--nj", 1)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert all(call.startswith("--site-option 1 --mem ") and "OPENBLAS_NUM_THREADS=1" in call for call in calls)
    for step in ("check_data", "init_ubm", "update_model", "train_backend", "score_trials", "evaluate_scores"):
        assert any(f"steps/{step}.py" in call for call in calls)


def test_an_output_that_appears_late_is_waited_for(reference, tiny, tmp_path):
    late = f"""steps/jobs/run.py "$@" || exit
for output in {tiny.exp}/scoring/ivector/scores; do
  [[ "$*" == *score_trials* ]] || break
  mv "$output" "$output.late"
  (sleep 2; mv "$output.late" "$output") >/dev/null 2>&1 &
done"""
    options = ["--stage", 5, "--stop-stage", 6, "--nj", 1, "--cmd", own_launcher(tmp_path, late)]
    tiny.run(*options, "--scorer", "cosine")
    assert tiny.text() != reference.text()
    assert "no output appeared" in tiny.refusal(*options, "--lda-dim", 3, "--output-wait", 0)


def test_a_failed_job_shows_its_log_and_only_it_runs_again(two_jobs, tmp_path):
    sabotage = 'exec steps/jobs/run.py "${@/steps\\/acc_subspace.py/$WRAPPER}"'
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(
        '#!/bin/sh\ncase $3 in */acc2.2) echo "the node caught fire"; exit 1;; esac\nexec steps/acc_subspace.py "$@"\n'
    )
    wrapper.chmod(0o755)
    failing = two_jobs.at(tmp_path / "exp")
    said = failing.refusal(
        "--nj", 2, "--cmd", own_launcher(tmp_path, sabotage), env=os.environ | {"WRAPPER": str(wrapper)}
    )
    assert "1 of 2 jobs of `acc2` failed" in said and "the node caught fire" in said
    finished = {log: log.read_text() for log in failing.exp.glob("subspaces/fa/log/acc*.1.log")}
    failing.run("--nj", 2)
    assert len(finished) == 2 and all(log.read_text().startswith(text) for log, text in finished.items())
    assert failing.text() == two_jobs.text()


def test_small_steps_share_one_launch_on_a_grid(reference, tmp_path):
    two = reference.at(tmp_path / "exp").extended("system other num_ceps=12")
    with grid.kaldi_like() as (cmd, env):
        two.run("--cmd", cmd, env=env)
        assert len(grid.launches(cmd)) == 12  # two for stage 0, and one for each other line of run.sh that has work
    assert_close(two.scores(), reference.scores())
    assert two.run("--stop-stage", 6).count("up to date") == 7


def test_stage_0_sizes_its_own_jobs_on_a_grid(tmp_path):
    (tmp_path / "data/train").mkdir(parents=True)
    (tmp_path / "data/train/wav.scp").write_text("".join(f"u{n} cat {n}.wav |\n" for n in range(120_000)))
    cmd = own_launcher(tmp_path, f'echo "$*" >{tmp_path}/call; exit 1')
    Tiny(tmp_path / "data", tmp_path / "exp").refusal("--cmd", cmd)
    _, memory, jobs, *_ = (tmp_path / "call").read_text().split()
    assert int(memory.removesuffix("M")) > 500 and jobs == "JOB=1:32"


def test_a_bundle_that_ends_after_its_run_was_stopped_blocks_no_later_run(tiny, tmp_path):
    stopped = own_launcher(tmp_path, 'steps/jobs/run.py "$@"; exit 1')
    tiny.refusal("--stage", 2, "--num-gauss", 4, "--cmd", stopped)
    assert list(tiny.exp.glob("plan/bundles/*/done"))
    working = own_launcher(tmp_path, 'exec steps/jobs/run.py "$@"')
    tiny.run("--stage", 2, "--stop-stage", 2, "--num-gauss", 6, "--cmd", working, "--output-wait", 1)
    assert len(np.load(tiny.exp / "ubm/pooled/final.npz")["weights"]) == 6


@pytest.mark.parametrize(("option", "threads"), [("", 1), ("--num-threads 3 --num-threads 2", 2)])
def test_a_job_gets_the_blas_threads_of_cmd(tmp_path, option, threads):
    with grid.kaldi_like() as (kaldi_like, _):
        for cmd in (ROOT / "steps/jobs/run.py", kaldi_like):
            launcher, log = Launcher(JobSettings(cmd=f"{cmd} {option}")), tmp_path / "job.log"
            assert launcher.launch(["printenv", "OPENBLAS_NUM_THREADS"], "", [(range(1, 2), str(log))], GIB)[0]
            assert str(threads) in log.read_text().splitlines()


def test_kaldis_launchers_keep_the_users_memory_and_resume_scattered_jobs_under_any_name(reference, tmp_path):
    tiny, options = reference.at(tmp_path / "josé"), ["--nj", 3, "--stop-stage", 2]
    failing = 'case "$*" in *acc1.JOB*) "$QUEUE" "$@" && rm {0}/ubm/pooled/split3*/acc1.[13]; '
    failing += 'echo "lost two nodes"; exit 1;; esac'
    with grid.kaldi_like() as (cmd, env):
        sabotage = own_launcher(tmp_path, f'{failing.format(tiny.exp)}\nexec "$QUEUE" "$@"')
        said = tiny.refusal(*options, "--cmd", f"{sabotage} --mem 4G", env=env | {"QUEUE": cmd})
        assert "2 of 3 jobs of `acc1` failed" in said and "lost two nodes" in said
        before = len(grid.launches(cmd))
        tiny.run(*options, "--cmd", f"{cmd} --mem 4G", env=env)
        launches = grid.launches(cmd)
    assert all(launch["options"] == {"--mem": "4G"} for launch in launches)
    assert sorted(launch["jobs"] for launch in launches[before : before + 2]) == [[1], [3]]
    assert {path.name for path in tiny.exp.glob("ubm/pooled/log/acc*")} == {f"acc1.{job}.log" for job in (1, 2, 3)}


@pytest.mark.parametrize("own", ["--mem 0", "--mem=4G", "--mem-per-cpu 1G", "-l mem_free=4G,ram_free=4G"])
def test_no_estimate_is_added_to_the_users_own_memory_option(tmp_path, own):
    cmd = own_launcher(tmp_path, 'echo "$@"')
    assert (
        Launcher(JobSettings(cmd=f"{cmd} {own}"))
        .launch(["true"], "", [(range(1, 2), "log")], GIB)[1]
        .startswith(f"{own} log ")
    )


def test_a_refusal_gives_small_amounts_in_their_own_unit():
    with pytest.raises(EigenvoxError, match="needs about 200 MiB in one job, and 10 MiB are available"):
        Launcher(JobSettings(memory=0.01)).require_memory(Cost(), "it")


def test_a_log_reruns_its_job(tiny):
    tiny.run("--stage", 5, "--scorer", "cosine")
    scores = tiny.exp / "scoring/ivector/scores"
    scores.unlink()
    command = (tiny.exp / "scoring/ivector/log/score_trials.log").read_text().splitlines()[0]
    subprocess.run(["bash", "-c", command.removeprefix("# ")], cwd="/", check=True)
    assert scores.read_text() == tiny.text()


@pytest.mark.parametrize("word", ["plain/path.ark", "a b", "$HOME `x` \"q\" 'r' \\", "é\n|;&{}*", ""])
def test_a_word_survives_any_launchers_quoting(word):
    quoted = bash_word(word)
    assert quoted.split() == [quoted]
    assert (
        subprocess.run(["bash", "-c", f"printf %s {quoted}"], capture_output=True, text=True, cwd=ROOT).stdout == word
    )


def test_large_accumulators_cap_the_jobs():
    launcher = Launcher(JobSettings(nj=200, cmd="queue.pl"))
    assert launcher.job_count(Cost(1000)) == 200
    assert 5 < launcher.job_count(fa_iteration(Shape(1024, 44), 500, 100_000)) < 20


def test_memory_lowers_the_jobs_that_run_at_once(tmp_path):
    cmd = own_launcher(tmp_path, 'echo "$@"').rename(tmp_path / "run.pl")
    launcher = Launcher(JobSettings(nj=8, cmd=str(cmd), memory=3))
    assert (
        "--mem 2048M --max-jobs-run 1 JOB=1:8" in launcher.launch(["true"], "", [(range(1, 9), "\0.log")], 2 * GIB)[1]
    )


def test_jobs_get_equal_durations(tmp_path):
    seconds = {f"long{n}": 100 for n in range(8)} | {f"short{n}": 1 for n in range(800)}
    split = Workspace(tmp_path, Launcher(JobSettings(nj=4))).split(seconds, Cost())
    assert [sum(seconds[key] for key in share) for share in split.shares] == [400] * 4
