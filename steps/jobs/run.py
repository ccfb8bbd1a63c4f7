#!/usr/bin/env python3
"""Run jobs on this machine, with GNU parallel, or with xargs if that is not installed.

Usage: steps/jobs/run.py [options] [JOB=1:N] LOG COMMAND...

  --num-threads N   cores and BLAS threads for each job (default: 1)
  --max-jobs-run N  run at most N jobs at once (default: as many as fit on the usable cores)

Other options, such as --mem 4G, are ignored.
"""

from contract import Batch, launch
from cores import usable_cores
from fan_out import gnu_parallel, job_line, parallel_command, run_batch, single_command


def run(batch: Batch) -> list[int]:
    slots = min(batch.most_at_once, max(1, usable_cores() // batch.threads))
    line = job_line('bash "$EIGENVOX_JOB_WRAPPER" {} watched')
    if len(batch.indices) == 1:
        command = single_command(batch, line)
    elif parallel := gnu_parallel():
        command = parallel_command(parallel, slots, line)
    else:
        command = ["xargs", "-n", "1", "-P", str(slots), "bash", "-c", line.replace("{}", '"$0"')]
    codes = run_batch(batch, command, {}, "the job's wrapper was killed, or could not start.")
    return [index for index in batch.indices if codes.get(index) != 0]


if __name__ == "__main__":
    launch(run, __doc__)
