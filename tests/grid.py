"""Places to run jobs, for as long as a `with` block lasts. sshd and Slurm are real, and listen on 127.0.0.1.

with grid.slurm() as (cmd, env):
    run("run.sh", "--cmd", cmd, env=env)
"""

import getpass
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from support import ROOT, needs

os.environ["PATH"] += f"{os.pathsep}/usr/sbin"  # where the daemons are

needs_ssh = needs("parallel", "ssh", "ssh-keygen", "sshd")
needs_slurm = needs("sbatch", "slurmctld", "slurmd")


class Grid(NamedTuple):
    cmd: str  # relative to the recipe directory; no word of it holds white space
    env: dict


def wait_until(condition, seconds=60, explain=lambda: "waited in vain"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)
    return result


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="grid", dir="/tmp", ignore_cleanup_errors=True) as directory:
        yield Path(directory)


@contextmanager
def daemon(command, log, env=None):
    with log.open("a") as stream:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream, env=env, start_new_session=True
        )
    try:
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def local():
    yield Grid("steps/jobs/run.py", dict(os.environ))


@contextmanager
def xargs():
    """The local launcher where `parallel` is a compiled program, as moreutils' is."""
    with scratch() as home:
        (home / "parallel").symlink_to(shutil.which("false"))
        yield Grid("steps/jobs/run.py", os.environ | {"PATH": f"{home}{os.pathsep}{os.environ['PATH']}"})


@contextmanager
def kaldi_like():
    """A launcher named queue.pl that behaves as Kaldi's do. kaldi_like_queue.py lists how."""
    with scratch() as home:
        (home / "queue.pl").symlink_to(ROOT / "tests/kaldi_like_queue.py")
        yield Grid(str(home / "queue.pl"), dict(os.environ))


def launches(cmd):
    """Each launch that `kaldi_like` has seen, as a dictionary of its options, jobs, log and command."""
    record = Path(cmd.split()[0]).with_name("launches")
    return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []


@contextmanager
def ssh(cores=2):
    with scratch() as home:
        [port] = free_ports(1)
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True)
        (home / "known_hosts").write_text(f"[127.0.0.1]:{port} {(home / 'host.pub').read_text()}")
        (home / "hosts").write_text(f"{cores}/node\n")
        (home / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n"
            "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"SetEnv HOME={home}\n"  # keeps the user's start-up files out
        )
        (home / "ssh_config").write_text(
            f"HostName 127.0.0.1\nPort {port}\nIdentityFile {home}/user\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {home}/known_hosts\nKexAlgorithms curve25519-sha256\n"
        )
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # sshd insists on it, and without systemd nothing makes it
        log = home / "sshd.log"
        with daemon([shutil.which("sshd"), "-D", "-e", "-f", home / "sshd_config"], log):
            wait_until(lambda: "Server listening" in log.read_text(), explain=log.read_text)
            yield Grid(f"steps/jobs/ssh.py --hosts {home}/hosts --ssh-config {home}/ssh_config", dict(os.environ))


SLURM_CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
StateSaveLocation={home}
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=2000
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs={cores} RealMemory=64000
PartitionName=main Nodes={host} Default=YES
PartitionName=other Nodes={host}
"""


@contextmanager
def slurm(cores=2):
    """A one-node Slurm that kills a job which exceeds its --mem. It has no authentication, so it is for tests only."""
    with scratch() as home:
        host, user = socket.gethostname().partition(".")[0], getpass.getuser()
        conf = SLURM_CONF.format(home=home, host=host, user=user, cores=cores, ports=free_ports(2))
        (home / "slurm.conf").write_text(conf)
        (home / "spool").mkdir()
        env = os.environ | {"SLURM_CONF": str(home / "slurm.conf")}
        log = home / "slurm.log"

        def ask(*command):
            return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()

        with daemon(["slurmctld", "-D", "-c"], log, env):
            wait_until(lambda: "Running as primary" in log.read_text(), explain=log.read_text)
            with daemon(["slurmd", "-D", "-N", host], log, env):
                wait_until(lambda: ask("sinfo", "--noheader", "--format=%t") == "idle", explain=log.read_text)
                try:
                    yield Grid("steps/jobs/slurm.py", env)
                finally:
                    ask("scancel", f"--user={user}")
                    wait_until(lambda: not ask("squeue", "--noheader"))
