#!/usr/bin/env bash
# Usage: steps/setup_env.sh [network] [phones] [test]
#        steps/setup_env.sh all
# Install the recipe's packages from locks/ into .venv. `network` adds ONNX Runtime, `phones` the phone loop, and `test`
# the test tools. Installed parts are skipped. PYTHON=/path/to/python chooses the interpreter of a new .venv.
set -euo pipefail
unset CDPATH
case $0 in */*) cd -- "${0%/*}/.." ;; *) cd .. ;; esac

die() {
  echo "setup_env.sh: $*" >&2
  exit 1
}

parts=(recipe)
for part in "$@"; do
  case $part in
    network | phones | test) parts+=("$part") ;;
    all) parts+=(network phones test) ;;
    -h | --help) sed -n '2,5s/^# //p' steps/setup_env.sh && exit ;;
    *) die "unknown part '$part': choose from network, phones, test and all." ;;
  esac
done
case $PWD in *:*) die "PATH cannot hold a directory with a colon in its name. Rename $PWD." ;; esac

# A part is ready when .venv holds a copy of its lock file. The installer writes that copy last.
is_ready() {
  local wanted='' installed=''
  [ -x .venv/bin/python3 ] && [ -f ".venv/locks/$1.txt" ] || return 1
  [ ! -f "locks/$1.txt" ] || IFS= read -r -d '' wanted <"locks/$1.txt" || true
  IFS= read -r -d '' installed <".venv/locks/$1.txt" || true
  [ "$wanted" = "$installed" ]
}

missing=''
for part in "${parts[@]}"; do is_ready "$part" || missing=yes; done
[ -n "$missing" ] || exit 0

if [ -f .installed-python ]; then # written by `eigenvox init`
  candidates=("$(<.installed-python)")
elif [ -n "${PYTHON:-}" ]; then
  candidates=("$PYTHON")
else
  candidates=(.venv/bin/python3 python3.14 python3 python3.15 python) # ONNX Runtime has no build for 3.15 yet.
fi
for python in "${candidates[@]}"; do
  if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null; then
    exec "$python" -B steps/jobs/install.py "$@"
  fi
done
[ ! -f .installed-python ] || die "cannot run ${candidates[0]}. Write the path of a Python that has eigenvox in $PWD/.installed-python."
die "found no Python 3.14 or newer (tried ${candidates[*]}). Install one, or name it: PYTHON=/path/to/python steps/setup_env.sh"
