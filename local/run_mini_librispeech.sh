#!/usr/bin/env bash
# Download Mini LibriSpeech (about 450 MB) into data/, prepare it, and run the recipe on it.
#
# Usage: local/run_mini_librispeech.sh [options of run.sh]
#
# MINI_LIBRISPEECH_URL names a mirror. MINI_LIBRISPEECH_TRAIN_MD5 and MINI_LIBRISPEECH_DEV_MD5 replace the sums.
set -euo pipefail

case ${1:-} in
  -h | --help)
    sed -n '2,6s/^# \{0,1\}//p' "$0"
    exit
    ;;
esac

CDPATH='' cd -- "$(dirname -- "$0")/.."
# shellcheck source=/dev/null
. ./path.sh

corpus=data/downloads
data=data/mini_librispeech

local/download_mini_librispeech.py "$corpus" \
  ${MINI_LIBRISPEECH_URL:+--url "$MINI_LIBRISPEECH_URL"} \
  ${MINI_LIBRISPEECH_TRAIN_MD5:+--train-md5 "$MINI_LIBRISPEECH_TRAIN_MD5"} \
  ${MINI_LIBRISPEECH_DEV_MD5:+--dev-md5 "$MINI_LIBRISPEECH_DEV_MD5"}

if [ ! -f "$data/trials" ]; then
  local/prepare_librispeech.py --train "$corpus/train-clean-5/LibriSpeech/train-clean-5" \
    --eval "$corpus/dev-clean-2/LibriSpeech/dev-clean-2" "$data"
fi

exec ./run.sh --data "$data" --exp exp/mini_librispeech "$@"
