# shellcheck shell=bash
# Defines `stage` and `each` for run.sh, and sets $exp. Source it with run.sh's options.
# Both functions hand their line to the driver, which runs beside the shell, and wait until it has been carried out.

pipes=$(mktemp -d)
mkfifo "$pipes/requests" "$pipes/replies"
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1 \
  python3 -P -m eigenvox.recipe.driver.main "./${0##*/}" "$@" 8<"$pipes/requests" 9>"$pipes/replies" &
driver=$!
exec 8>"$pipes/requests" 9<"$pipes/replies"
rm -r "$pipes"

# The driver ends on an error, or when its pipe closes. It stops every job first.
await_reply() {
  IFS= read -r -d '' reply <&9 && return
  trap - EXIT
  wait "$driver" || exit
  exit 0
}

ask() {
  printf '%s\0' "$#" "$@" >&8
  is_waiting=yes
  await_reply
  is_waiting=''
}

finish() {
  if [ $? -eq 0 ] && [ -z "$is_waiting" ]; then ask end; fi
  exec 8>&-
  wait "$driver" || true
}

stage() {
  ask stage "$@"
  [ "$reply" = yes ]
}

each() {
  local name exported=()
  for name in $(compgen -e); do
    case $name in *_THREADS) ;; *) exported+=("$name=${!name-}") ;; esac
  done
  ask environment "${exported[@]}"
  ask each "$@"
}

is_waiting=yes
trap finish EXIT
await_reply
# shellcheck disable=SC2034
exp=$reply is_waiting=''
