# shellcheck shell=bash
# The recipe's environment. Source it from bash or zsh; the first use sets up .venv.
EIGENVOX_ROOT=${BASH_SOURCE[0]:-$0}
case $EIGENVOX_ROOT in
  ./path.sh | path.sh) EIGENVOX_ROOT=$PWD ;;
  *) EIGENVOX_ROOT=$(CDPATH='' cd -- "$(dirname -- "$EIGENVOX_ROOT")" >/dev/null && pwd) ;;
esac

if [ -z "${EIGENVOX_JOB:-}" ]; then # Jobs never install anything.
  bash "$EIGENVOX_ROOT/steps/setup_env.sh" || return 1
fi

case $PATH in
  "$EIGENVOX_ROOT/.venv/bin":*) ;;
  *) export PATH="$EIGENVOX_ROOT/.venv/bin:$PATH" ;;
esac
case ${PYTHONPATH:-}: in
  "$EIGENVOX_ROOT/steps":*) ;;
  *) export PYTHONPATH="$EIGENVOX_ROOT/steps${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
export PYTHONUTF8=1
export PIP_CACHE_DIR="$EIGENVOX_ROOT/.venv/cache/pip"
# One BLAS thread for each job, also under launchers that set none.
export OMP_NUM_THREADS="${OMP_NUM_THREADS:-1}"
# Have glibc reuse freed arrays: pages that it gives back and takes anew cost a tenth of a job's time.
export MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=67108864
