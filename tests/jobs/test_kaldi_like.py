"""The stand-in for Kaldi's launchers must show each of their habits, or tests that rely on it could not fail."""

import grid


def test_the_last_mem_counts_and_job_is_a_shell_variable(launcher_of):
    queue = launcher_of("kaldi_like")
    words = ["echo", "a.JOB", "$'\\xc3\\xa9.JOB'", "${INHERITED:-unset}", "$PYTHONUTF8"]
    assert queue("--mem", "4G", "--mem", "202M", "JOB=2:3", "log/j.JOB.log", *words, INHERITED="yes") == (0, "")
    assert queue.output("log/j.3.log") == ["a.3 é.${SLURM_ARRAY_TASK_ID} unset 1"]
    launch = grid.launches(queue.words[0])[-1]
    assert launch["options"] == {"--mem": "202M"} and launch["jobs"] == [2, 3]

    code, message = queue("JOB=1:2", "log/j.JOB.log", "test", "JOB", "=", "1")
    assert code == 1 and "1 / 2 failed, log is in log/j.*.log" in message


def test_two_launches_under_one_log_name_collide(launcher_of):
    queue = launcher_of("kaldi_like")
    (queue.recipe / "job").write_text("echo up; until [ -f go ]; do sleep 0.05; done")
    first = queue.start("JOB=1:1", "j.JOB.log", "bash", "job")
    grid.wait_until(lambda: queue.output("j.1.log"))
    code, message = queue("JOB=3:3", "j.JOB.log", "touch", "go")
    assert code == 1 and "submitted more than once" in message
    assert queue.read("j.3.log").endswith("with status 0\n")
    assert queue.finish(first) == (0, "")
    assert queue("JOB=3:3", "j.JOB.log", "true") == (0, "")
