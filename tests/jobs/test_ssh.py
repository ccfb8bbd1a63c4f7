import pytest

from grid import free_ports, needs_ssh, wait_until

pytestmark = needs_ssh


@pytest.fixture
def ssh(launcher_of):
    return launcher_of("ssh")


def test_jobs_spread_over_the_hosts_of_a_file_as_people_save_it(ssh):
    (ssh.recipe / "hosts").write_bytes(b"\xef\xbb\xbf# rack 1\r\n\r\n2/first  # big\r\nsecond")
    # ssh runs a LocalCommand after each login, with the name of the host.
    options = ["--ssh-option", "PermitLocalCommand=yes", "--ssh-option", "LocalCommand=echo %n >>logins"]
    assert ssh("--hosts", "hosts", *options, "JOB=1:2", "JOB.log", "printenv", "SSH_CLIENT") == (0, "")
    assert ssh.output("2.log")[0].startswith("127.0.0.1 ")
    assert sorted(ssh.read("logins").split()) == ["first", "second", "second"]  # one asks for the cores


def test_a_host_that_is_down_is_a_failure_with_a_reason(ssh):
    code, message = ssh("--ssh-option", f"Port={free_ports(1)[0]}", "JOB=1:2", "JOB.log", "true")
    assert code == 1 and "Connection refused" in message
    assert "could not reach the host" in ssh.read("2.log")


def test_a_killed_launcher_leaves_no_remote_job(ssh):
    process = ssh.start("JOB=1:2", "JOB.log", "echo", "up", ";", "sleep", "300")
    wait_until(lambda: ssh.output("1.log") and ssh.output("2.log"))
    process.kill()
    ssh.finish(process)
    wait_until(lambda: all("# Ended (code 143)" in ssh.read(log) for log in ("1.log", "2.log")))


@pytest.mark.parametrize(
    "content, message",
    [("# none\n", "names no host"), ("2/a\nx/b\n", "line 2: the cores"), ("a b\n", "line 1: expected")],
)
def test_bad_hosts_files(ssh, content, message):
    (ssh.recipe / "hosts").write_text(content)
    code, said = ssh("--hosts", "hosts", "a.log", "true")
    assert code == 1 and message in said
