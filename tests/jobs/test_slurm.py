import os
import shutil
import signal
import time

import pytest

from grid import needs_slurm, wait_until
from support import run

pytestmark = needs_slurm


@pytest.fixture
def slurm(launcher_of):
    return launcher_of("slurm")


def start_sleeper(slurm, *options):
    """Return the launcher and the Slurm id of its first job, which sleeps unless it has been requeued."""
    (slurm.recipe / "job").write_text('echo $SLURM_ARRAY_JOB_ID; [ -n "$SLURM_RESTART_COUNT" ] || sleep 300')
    process = slurm.start(*options, "j.JOB.log", "bash", "job")
    return process, wait_until(lambda: slurm.output("j.1.log"))[0]


def test_options_reach_slurm(slurm):
    options = ["--mem", "4G", "--partition", "other", "--requeue", "--mem", "1.5G", "--num-threads", "2"]
    names = ["SLURM_MEM_PER_NODE", "SLURM_CPUS_PER_TASK", "SLURM_JOB_PARTITION"]
    assert slurm(*options, "TASK_NO=5000", "j.log", "printenv", *names) == (0, "")
    assert slurm.output("j.log") == ["1536", "2", "other"]


def test_mem_0_asks_for_the_whole_node(slurm):
    assert slurm("--mem", "200M", "--mem", "0", "j.log", "scontrol", "-d", "show", "job", "$SLURM_JOB_ID") == (0, "")
    assert "Mem=64000" in slurm.read("j.log")


def test_the_users_options_win(slurm, tmp_path):
    options = ["--mem-per-cpu", "300M", "--cpus-per-task", "2", "--job-name", "mine", "--output", tmp_path / "out"]
    names = ["SLURM_MEM_PER_CPU", "SLURM_CPUS_PER_TASK", "SLURM_JOB_NAME"]
    assert slurm(*options, "--mem", "200M", "--num-threads", "1", "j.log", "printenv", *names) == (0, "")
    assert slurm.output("j.log") == ["300", "2", "mine"]
    assert (tmp_path / "out").exists()
    assert "--array cannot be given" in slurm("--array", "1-4", "j.log", "true")[1]


def intercept(slurm, directory, **scripts):
    """Put shell scripts in front of Slurm's programs. In a script, $real is the real program."""
    for name, script in scripts.items():
        (directory / name).write_text(f"#!/bin/bash\nreal={shutil.which(name)}\n{script}\n")
        (directory / name).chmod(0o755)
    slurm.env = slurm.env | {"PATH": f"{directory}:{slurm.env['PATH']}"}


def test_squeue_is_called_rarely_and_the_end_is_seen_promptly(slurm, tmp_path):
    intercept(slurm, tmp_path, squeue=f'echo >>{tmp_path}/calls; exec $real "$@"')
    assert slurm("JOB=1:2", "j.JOB.log", "sleep", "6") == (0, "")
    assert time.time() - (slurm.recipe / "j.2.log").stat().st_mtime < 8  # The next regular call is at 20 s.
    assert (tmp_path / "calls").read_text().count("\n") <= 5


def test_jobs_on_another_cluster_are_followed_and_cancelled_there(slurm, tmp_path):
    """--clusters needs an accounting database, so scripts make the real Slurm look like the cluster `far`."""
    on_far = '[[ " $* " = *" --clusters=far "* ]] || { echo Invalid job id specified >&2; exit 1; }\n'
    others = 'for word; do shift; [[ $word = --clusters=* ]] || set -- "$@" "$word"; done\n'
    intercept(
        slurm,
        tmp_path,
        sbatch=others + 'echo "$($real "$@");far"',
        squeue=on_far + others + 'echo "CLUSTER: far"; exec $real "$@"',
        scancel=on_far + others + 'exec $real "$@"',
    )
    assert slurm("--clusters=near,far", "--nfs-wait", "1", "slow.log", "sleep", "6") == (0, "")
    process, _ = start_sleeper(slurm, "--clusters=near,far", "JOB=1")
    os.killpg(process.pid, signal.SIGINT)
    assert "all jobs have been stopped" in slurm.finish(process)[1]
    assert "# Ended (code 143)" in slurm.read("j.1.log")


def test_a_refusal_is_passed_on(slurm):
    code, message = slurm("--partition", "nowhere", "j.log", "true")
    assert code == 1 and "invalid partition" in message.lower()


def test_cancelled_jobs_fail_with_the_reason_whether_or_not_they_started(slurm):
    process, array = start_sleeper(slurm, "--max-jobs-run", "1", "JOB=1:3")
    run("scancel", array, env=slurm.env)
    code, message = slurm.finish(process)
    assert code == 1 and "3 / 3 failed" in message
    assert all("was cancelled" in slurm.read(f"j.{index}.log") for index in (1, 2, 3))


def test_a_job_over_its_memory_fails_with_the_reason(slurm):
    hog = "import time; held = b'x' * 200_000_000; time.sleep(100)"
    assert slurm("--mem", "50M", "j.log", "python3", "-c", hog)[0] == 1
    assert "memory limit" in slurm.read("j.log").splitlines()[-1]


def test_a_requeued_job_counts_by_its_last_run(slurm):
    process, array = start_sleeper(slurm, "JOB=1")
    run("scontrol", "requeue", f"{array}_0", env=slurm.env)
    wait_until(lambda: run("squeue", "--noheader", "--format=%T", env=slurm.env).stdout == "PENDING\n")
    # Slurm would wait two minutes. It refuses to start a job in the second in which it was killed.
    run("scontrol", "update", f"JobId={array}_0", "StartTime=now+2", env=slurm.env)
    assert slurm.finish(process) == (0, "")
    assert slurm.output("j.1.log") == [array, array]


def test_a_late_log_is_awaited_for_a_bounded_time(slurm):
    process = slurm.start("late.log", "mv", "late.log", "hidden")
    wait_until(lambda: "# Ended" in slurm.read("hidden") and not run("squeue", "-h", env=slurm.env).stdout)
    assert process.poll() is None
    (slurm.recipe / "hidden").rename(slurm.recipe / "late.log")
    assert slurm.finish(process) == (0, "")

    assert slurm("--nfs-wait", "1", "lost.log", "rm", "lost.log")[0] == 1
    assert "did not appear within 1 s" in slurm.read("lost.log")


def test_a_time_limit_is_named(slurm, tmp_path):
    """Slurm's shortest limit is a minute, so squeue is played by a script."""
    intercept(slurm, tmp_path, squeue="echo '0|TIMEOUT|TimeLimit'")
    assert slurm("--hold", "--time=1", "j.log", "true")[0] == 1
    run("scancel", "--name=j", env=slurm.env)
    assert "passed its time limit" in slurm.read("j.log")
