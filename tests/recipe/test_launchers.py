"""The recipe asks no more of a launcher than Kaldi's contract."""

import os
import subprocess

import pytest

import grid
from eigenvox.recipe.launcher import Launcher, bash_word
from eigenvox.recipe.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.sizes import GIB, Cost, Shape, fa_iteration
from recipes import assert_close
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
    reference.at(tmp_path / "exp").run("--cmd", f"{cmd} --site-option 1")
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
    options = ["--stage", 5, "--stop-stage", 6, "--cmd", own_launcher(tmp_path, late)]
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
