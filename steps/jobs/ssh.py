#!/usr/bin/env python3
"""Run jobs with GNU parallel over SSH, on hosts that see this directory under the same name.

Usage: steps/jobs/ssh.py [options] [JOB=1:N] LOG COMMAND...

  --hosts FILE            a line for each host: [CORES/][user@]host[:port] (default: conf/hosts)
  --ssh-config FILE       use this file instead of ~/.ssh/config
  --ssh-option KEY=VALUE  passed to ssh as -o KEY=VALUE; may be repeated
  --num-threads N         cores and BLAS threads for each job (default: 1)
  --max-jobs-run N        run at most N jobs at once, on all hosts together
  --nfs-wait SECONDS      how long to wait for a finished job's log (default: 60)

Other options, such as --mem 4G, are ignored.
"""

import os
import subprocess

from contract import Batch, LaunchError, launch, positive
from fan_out import gnu_parallel, job_line, parallel_command, run_batch, single_command
from remote import await_logs, remote_command, take_nfs_wait

SSH_DEFAULTS = ["BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=30", "LogLevel=ERROR"]
LOGINS_AT_ONCE = 8  # sshd starts to drop connections at ten unfinished logins
WHY_LOST = "ssh could not reach the host or lost it, or the host does not see this directory."


def ssh_command(batch: Batch) -> list[str]:
    """The user's options come first, since ssh keeps the first value that it is given."""
    configs = [f"-F{path}" for path in batch.take("--ssh-config")]
    return ["ssh", "-T", *configs, *(f"-o{option}" for option in batch.take("--ssh-option") + SSH_DEFAULTS), "--"]


def count_cores(ssh: list[str], host: str, where: str) -> str:
    asked = subprocess.run([*ssh, host, "getconf _NPROCESSORS_ONLN"], stdin=subprocess.DEVNULL, capture_output=True)
    if asked.returncode or not asked.stdout.split():
        raise LaunchError(f"{where}: cannot log in to {host}: {os.fsdecode(asked.stderr).strip()}")
    return os.fsdecode(asked.stdout.split()[-1])


def read_hosts(path: str, ssh: list[str]) -> list[tuple[str, int]]:
    """Return each host, in the form that ssh takes, with its number of cores."""
    if not os.path.isfile(path):
        raise LaunchError(f"there is no hosts file {path}. Write one, with lines such as 8/node1.")
    hosts = []
    with open(path, encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not (entry := line.partition("#")[0].strip()):
                continue
            where = f"{path}, line {number}"
            cores, _, host = entry.rpartition("/")
            if not host or host[0] in "-:" or len(entry.split()) > 1 or not entry.isprintable():
                raise LaunchError(f"{where}: expected [CORES/][user@]host[:port], not {entry!r}")
            host = f"ssh://{host}" if host.count(":") == 1 else host
            hosts.append((host, positive(cores or count_cores(ssh, host, where), f"{where}: the cores")))
    if not hosts:
        raise LaunchError(f"{path} names no host")
    return hosts


def assign_slots(hosts: list[tuple[str, int]], batch: Batch) -> list[str]:
    """The host of each of GNU parallel's job slots. Hosts take turns, so that a few jobs spread out too."""
    turns = range(batch.most_at_once)
    slots = [host for turn in turns for host, cores in hosts if turn < max(1, cores // batch.threads)]
    return slots[: batch.most_at_once]


def run(batch: Batch) -> list[int]:
    ssh, nfs_wait = ssh_command(batch), take_nfs_wait(batch)
    slots = assign_slots(read_hosts(["conf/hosts", *batch.take("--hosts")][-1], ssh), batch)
    # The user's options are passed in variables, because GNU parallel would replace a {} in the command itself.
    words = {f"EIGENVOX_SSH_{place}": word for place, word in enumerate(ssh)}
    hosts = {f"EIGENVOX_HOST_{slot}": host for slot, host in enumerate(slots, 1)}
    login = " ".join(f'"${name}"' for name in words)
    line = job_line(login + ' "$EIGENVOX_HOST_{%}" "$EIGENVOX_REMOTE {} watched"')
    if len(batch.indices) == 1:
        command = single_command(batch, line)
    elif parallel := gnu_parallel():
        is_crowded = max(map(slots.count, slots)) > LOGINS_AT_ONCE
        pace = [f"--delay={0.1 / len(set(slots)):.3f}"] if is_crowded else []
        command = parallel_command(parallel, len(slots), line, *pace)
    else:
        raise LaunchError("GNU parallel was not found. To get it: apt install parallel, or brew install parallel.")
    reported = run_batch(batch, command, words | hosts | {"EIGENVOX_REMOTE": remote_command(batch)}, WHY_LOST)
    codes = await_logs(batch, reported, nfs_wait)
    return [index for index in batch.indices if codes.get(index) != 0]


if __name__ == "__main__":
    launch(run, __doc__)
