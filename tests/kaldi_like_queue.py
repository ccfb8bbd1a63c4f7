#!/usr/bin/env python3
"""Runs jobs on this machine, with the habits of Kaldi's queue.pl and slurm.pl. See `kaldi_like` in grid.py.

- The last of a repeated option counts, and a long option that Kaldi's default config lacks is an error.
- JOB becomes ${SLURM_ARRAY_TASK_ID} in the text of the command, so it does not expand inside single quotes.
- Two launches at once under one log name die with "submitted more than once", although their jobs run.
- A job inherits only the PATH, and sources ./path.sh. The log's path is not quoted.
"""

import fcntl
import json
import os
import re
import subprocess
import sys
from pathlib import Path

KNOWN_OPTIONS = {"--config", "--gpu", "--max-jobs-run", "--mem", "--num-threads", "--time"}
SCRIPT = """\
. ./path.sh
echo "# Running on $HOSTNAME" >{log}
( {command} ) >>{log} 2>&1
status=$?
echo "# Finished at $(date) with status $status" >>{log}
exit $status
"""


def quote(word):
    return word if re.fullmatch(r"\S+", word) else f"'{word}'" if '"' in word else f'"{word}"'


def parse(words):
    options, name, jobs = {}, None, [1]
    while True:
        if words[0].startswith("-"):
            option, value, *words = words
            if option.startswith("--") and option not in KNOWN_OPTIONS:
                sys.exit(f"queue.pl: the option {option} is not described in the config")
            options[option] = value
        elif span := re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", words[0]):
            name, jobs, words = span[1], list(range(int(span[2]), int(span[3] or span[2]) + 1)), words[1:]
        else:
            return options, name, jobs, words[0], " ".join(map(quote, words[1:]))


def main():
    options, name, jobs, log, command = parse(sys.argv[1:])
    with Path(sys.argv[0]).with_name("launches").open("a") as record:
        record.write(json.dumps({"options": options, "jobs": jobs, "log": log, "command": command}) + "\n")

    queue_log = Path(log).parent / "q" / (re.sub(rf"\.?{name}", "", Path(log).name) if name else Path(log).name)
    queue_log.parent.mkdir(parents=True, exist_ok=True)
    script = SCRIPT.format(log=log, command=command)
    script = script.replace(name, "${SLURM_ARRAY_TASK_ID}") if name else script
    with queue_log.open("w") as claim:
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_alone = True
        except BlockingIOError:
            is_alone = False
        environments = [{"PATH": os.environ["PATH"], "SLURM_ARRAY_TASK_ID": str(job)} for job in jobs]
        codes = [subprocess.call(["bash", "-c", script], env=env, stdin=subprocess.DEVNULL) for env in environments]
    if not is_alone:
        sys.exit(f"Error: your job was submitted more than once (see {queue_log})")
    if failures := sum(code != 0 for code in codes):
        sys.exit(f"queue.pl: {failures} / {len(jobs)} failed, log is in {log.replace(name, '*') if name else log}")


if __name__ == "__main__":
    main()
