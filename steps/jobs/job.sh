#!/usr/bin/env bash
# Usage: job.sh INDEX [watched]
# Run one job and keep its log. contract.py describes the job in the variables EIGENVOX_JOB_*.
# With `watched`, the job is stopped when standard input closes, which happens on any host once the launcher is gone.
# shellcheck disable=SC2153,SC1090
index=$1 watched=${2:-}
log=$EIGENVOX_JOB_LOG command=$EIGENVOX_JOB_COMMAND threads=$EIGENVOX_JOB_THREADS path_sh=$EIGENVOX_JOB_PATH_SH
if [ -n "$EIGENVOX_JOB_NAME" ]; then
  log=${log//$EIGENVOX_JOB_NAME/$index} command=${command//$EIGENVOX_JOB_NAME/$index}
fi
cd -- "$EIGENVOX_JOB_DIR" || exit 1
case $log in */*) [ -d "${log%/*}/" ] || mkdir -p -- "${log%/*}" ;; esac # NFS may not show it yet
exec 4>&1 >>"$log" || exit 1
exec 2>&1

stop_job() {
  kill -TERM -- "-$job"
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    kill -0 -- "-$job" || return
    sleep 0.1
  done
  kill -KILL -- "-$job"
} 2>/dev/null

newline=$'\n'
case $command in
  *"$newline"* | *"#"*) printf -v shown 'bash -c %q' "$command" ;;
  *) shown="( $command )" ;;
esac
printf '# cd %q && . %q && %s\n' "$PWD" "$path_sh" "$shown"
echo "# Started at $(date) on $HOSTNAME"
echo "#"

SECONDS=0 stopped=''
trap 'stopped=yes' INT TERM HUP
set -m # Process groups of their own, so that a whole pipeline can be stopped.
(
  export EIGENVOX_JOB=1
  set --
  . "$path_sh"
  export {OMP,OPENBLAS,MKL,BLIS}_NUM_THREADS="$threads" VECLIB_MAXIMUM_THREADS="$threads"
  exec bash --norc -c -- "$command"
) </dev/null 4>&- &
job=$! watcher=''
if [ -n "$watched" ]; then
  (
    read -r _
    kill -TERM $$
    stop_job
  ) <&0 >/dev/null 2>&1 4>&- &
  watcher=$!
  disown "$watcher"
fi
set +m

[ -n "$stopped" ] || wait "$job" 2>/dev/null
code=$?
if [ -n "$stopped" ]; then
  stop_job
  code=143
  echo "# Stopped from outside, by the launcher or the scheduler."
elif [ "$code" -eq 137 ]; then
  echo "# Killed by SIGKILL: probably out of memory."
elif [ "$code" -gt 128 ] && signal=$(kill -l "$code" 2>/dev/null); then
  echo "# Killed by SIG$signal."
fi
kill -KILL -- "-$job" ${watcher:+"-$watcher"} 2>/dev/null
echo "# Accounting: time=$SECONDS threads=$threads"
echo "# Ended (code $code) at $(date), elapsed time $SECONDS seconds"
printf '\nended %s %s\n' "$index" "$code" >&4
[ "$code" -eq 0 ]
