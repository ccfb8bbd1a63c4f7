"""What every launcher promises."""

import os
import re
import signal
import subprocess

import pytest

from grid import wait_until
from support import needs, refusal, run


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def start_stubborn_jobs(launcher, count):
    """Pipelines that shrug off SIGTERM."""
    (launcher.recipe / "stubborn").write_text("trap '' TERM; echo $$ >pid.$1; exec sleep 300")
    process = launcher.start(f"JOB=1:{count}", "log/s.JOB.log", "bash", "stubborn", "JOB", "|", "cat")
    return process, int(wait_until(lambda: launcher.read("pid.1")))


def test_words_paths_threads_and_logs(launcher):
    log = "log N/it's $x {} %a.N.log"
    words = ["printf", "'%s\\n'", "a-N-N", "two  words", 'say "it\'s" $HOME', "", "$'\\x24{}\\x20\\''", '"$PWD"']
    words += ["$(<shown)", "|", "cat", ";", "echo", "err", ">&2"]
    (launcher.recipe / "shown").write_text("file")
    assert launcher("--mem", "100M", "--gpu", "0", "N=9:10", "--max-jobs-run", "2", log, *words) == (0, "")
    for index in (9, 10):
        name = log.replace("N", str(index))
        expected = [f"a-{index}-{index}", "two  words", 'say "it\'s" $HOME', "", "${} '", str(launcher.recipe), "file"]
        assert launcher.output(name) == [*expected, "err"]
        first, *_, last = launcher.read(name).splitlines()
        assert re.fullmatch(r"# Ended \(code 0\) at .*, elapsed time \d+ seconds", last)
        assert (
            run("bash", "-c", first.removeprefix("# "), env=os.environ | {"EIGENVOX_JOB": "1"}).stdout.splitlines()
            == expected
        )
        assert list((launcher.recipe / name).parent.iterdir()) == [launcher.recipe / name]


def test_a_job_without_a_range_has_the_recipes_environment(launcher):
    show = [
        "printenv",
        "OPENBLAS_NUM_THREADS",
        "EIGENVOX_JOB",
        "PYTHONUTF8",
        ";",
        "command",
        "-v",
        "python3",
        ";",
        "cat",
    ]
    assert launcher("--num-threads", "2", "one.log", *show) == (0, "")
    assert launcher.output("one.log") == ["2", "1", "1", f"{launcher.recipe}/.venv/bin/python3"]


def test_every_job_runs_when_some_fail(launcher):
    (launcher.recipe / "job").write_text("case $1 in 1) exit 255;; 2) kill -KILL $$;; esac; echo $OMP_NUM_THREADS")
    (launcher.recipe / "j.3.log").write_text("from an earlier run\n")
    code, message = launcher("JOB=1:3", "j.JOB.log", "bash", "job", "JOB", OMP_NUM_THREADS="7")
    assert code == 1 and "2 / 3 failed, log is in j.1.log" in message
    assert "# Ended (code 255)" in launcher.read("j.1.log")
    assert "SIGKILL: probably out of memory" in launcher.read("j.2.log")
    assert launcher.output("j.3.log") == ["1"]


def test_max_jobs_run(launcher):
    alone = ["mkdir", "busy", "&&", "sleep", "0.2", "&&", "rmdir", "busy"]
    assert launcher("--max-jobs-run", "1", "--max-jobs-run", "5", "JOB=1:2", "j.JOB.log", *alone) == (0, "")


def test_ctrl_c_leaves_no_job(launcher):
    process, _ = start_stubborn_jobs(launcher, 6)
    os.killpg(process.pid, signal.SIGINT)
    code, message = launcher.finish(process)
    assert code == 1 and "all jobs have been stopped" in message
    assert not any(is_alive(path.read_text().strip() or 0) for path in launcher.recipe.glob("pid.*"))
    assert "# Ended (code 143)" in launcher.read("log/s.1.log")


@pytest.mark.parametrize("number, count", [(signal.SIGTERM, 1), (signal.SIGHUP, 2), (signal.SIGKILL, 2)])
def test_other_signals_leave_no_job(launcher_of, number, count):
    launcher = launcher_of("local")
    process, pid = start_stubborn_jobs(launcher, count)
    process.send_signal(number)
    assert launcher.finish(process)[0] != 0
    wait_until(lambda: not is_alive(pid), seconds=20 if number == signal.SIGKILL else 0)


def test_jobs_under_nohup_survive_a_hangup(launcher_of):
    launcher = launcher_of("local")
    launcher.words.insert(0, "nohup")
    (launcher.recipe / "job").write_text("echo up; until [ -f go ]; do sleep 0.05; done")
    process = launcher.start("j.log", "bash", "job")
    wait_until(lambda: launcher.output("j.log"))
    process.send_signal(signal.SIGHUP)
    (launcher.recipe / "go").touch()
    assert launcher.finish(process)[0] == 0


@needs("taskset")
def test_no_more_jobs_than_usable_cores(tmp_path):
    core, busy = min(os.sched_getaffinity(0)), tmp_path / "busy"
    alone = ["mkdir", busy, "&&", "sleep", "0.2", "&&", "rmdir", busy]
    run("taskset", "-c", core, "steps/jobs/run.py", "JOB=1:2", tmp_path / "JOB.log", *alone)


@needs("parallel")
def test_gnu_parallel_runs_the_jobs_and_leaves_the_users_things_alone(launcher_of, tmp_path):
    launcher, home = launcher_of("local"), tmp_path / "home"
    home.mkdir()
    variables = {"HOME": str(home), "TMPDIR": str(home), "PARALLEL": "--dry-run"}
    assert launcher("JOB=1:2", "JOB.log", "printenv", "PARALLEL_SEQ", "TMPDIR", **variables) == (0, "")
    assert launcher.output("2.log") == ["2", str(home)]
    assert not list(home.iterdir())


def test_cmd_sh_says_how_to_get_gnu_parallel(grids):
    done = run("bash", "-c", ". ./cmd.sh; printenv cmd", env=grids("xargs").env)
    assert done.stdout == "steps/jobs/run.py\n"
    assert done.stderr.count("\n") == 1 and "apt install parallel" in done.stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("only.log", "expected [options]"),
        ("JOB=0:2 JOB.log true", "invalid range JOB=0:2"),
        ("JOB=3:2 JOB.log true", "invalid range JOB=3:2"),
        ("JOB=1:99999999999 JOB.log true", "invalid range"),
        ("JOB=1:2 same.log true", "would share the log same.log"),
        ("--num-threads many a.log true", "--num-threads must be a whole number"),
        ("--max-jobs-run 0 a.log true", "--max-jobs-run must be a whole number"),
    ],
)
def test_bad_command_lines(tmp_path, arguments, message):
    assert message in refusal("steps/jobs/run.py", *arguments.split(), cwd=tmp_path)
