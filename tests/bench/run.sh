#!/usr/bin/env bash
# Time each step beside its peer, and print the table. `tests/bench/run.sh --help` lists the options and rows.
set -euo pipefail
unset CDPATH
here=$(cd -- "$(dirname -- "$0")" && pwd)
# shellcheck source=path.sh
. "$here/../../path.sh"

unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE # they hold OpenBLAS to slower kernels
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1
exec python3 "$here/main.py" "$@"
