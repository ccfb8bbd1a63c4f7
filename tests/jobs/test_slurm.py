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
    options = ["--mem", "1.5G", "--partition", "other", "--requeue", "--mem", "200M", "--num-threads", "2"]
    names = ["SLURM_MEM_PER_NODE", "SLURM_CPUS_PER_TASK", "SLURM_JOB_PARTITION"]
    assert slurm(*options, "TASK_NO=5000", "j.log", "printenv", *names) == (0, "")
    assert slurm.output("j.log") == ["1536", "2", "other"]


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
    (tmp_path / "squeue").write_text("#!/bin/sh\necho '0|TIMEOUT|TimeLimit'\n")
    (tmp_path / "squeue").chmod(0o755)
    assert slurm("--hold", "--time=1", "j.log", "true", PATH=f"{tmp_path}:{slurm.env['PATH']}")[0] == 1
    run("scancel", "--name=j", env=slurm.env)
    assert "passed its time limit" in slurm.read("j.log")
