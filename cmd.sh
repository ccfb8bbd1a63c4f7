# shellcheck shell=bash
# Where jobs run. docs/grid.md explains each choice.
export cmd="steps/jobs/run.py"                       # this machine
# export cmd="steps/jobs/ssh.py --hosts conf/hosts"  # hosts over SSH that share this directory
# export cmd="steps/jobs/slurm.py --partition cpu"   # Slurm; other options go to sbatch
# export cmd="utils/queue.pl"                        # your own run.pl, queue.pl or slurm.pl

# GNU parallel is a script; the program of the same name from moreutils is not.
if [ "$cmd" = steps/jobs/run.py ] && [ "$(head -c 2 "$(command -v parallel)" 2>/dev/null)" != '#!' ]; then
  echo "GNU parallel was not found, so xargs runs the jobs. To get it: apt install parallel, or brew install parallel." >&2
fi
