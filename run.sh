#!/usr/bin/env bash
# Speaker verification, from audio to results. `./run.sh --help` lists the options.
#
#   ./run.sh                                        a demo on generated voices
#   ./run.sh --data DIR                             the most accurate system, on your data
#   ./run.sh --config conf/ivector.conf --data DIR --stage 3 --num-gauss 512
#
# A stage makes what the conf's systems need and is not yet there, so the same command goes on after a
# crash. The steps named below run through $cmd; each job's log opens with the command that reruns it.
set -euo pipefail
export EIGENVOX_CALLER=$PWD
cd -- "$(dirname -- "$0")"
# shellcheck source=path.sh
. ./path.sh
# shellcheck source=cmd.sh
. ./cmd.sh

for word in "$@"; do
  case $word in -h | --help) exec steps/read_options.py --help ;; esac
done
options=$(steps/read_options.py "$@")
read -r first_stage last_stage exp <<<"$options"
mkdir -p -- "$exp"
exec 9>>"$exp/.lock"
steps/begin_run.py "$@"

stage() {
  if [ "$first_stage" -le "$1" ] && [ "$1" -le "$last_stage" ]; then
    steps/run_stage.py -- "$exp" "${@:2}" 9>&- # a job that outlives the run must not hold its lock
  fi
}

# Every table and recording is checked, and all faults are reported at once.
#   check_audio.py, check_data.py
stage 0 checked

# MFCCs, deltas, speech detection and normalisation; phones, for systems that use the phone subspace.
#   compute_features.py or prepare_features.py; decode_phones.py
stage 1 features phones

# A diagonal UBM, grown by splitting and refined by EM.
#   init_ubm.py, acc_ubm.py, update_model.py
stage 2 ubm

# Baum-Welch statistics of each utterance, and of its phone classes.
#   compute_stats.py, compute_phone_stats.py
stage 3 stats

# One EM loop for the i-vector dictionary T, by FA or PPCA, and for JFA's V, U, P and D.
#   group_stats.py, init_subspace.py, acc_subspace.py, update_model.py
stage 4 subspaces

# I-vectors and their back end, or JFA's supervectors: a vector for each model, test and impostor.
#   extract_ivectors.py, train_backend.py, apply_backend.py; apply_jfa.py
stage 5 vectors

# Model times test, normalised against the cohort, then calibrated and fused into scores/final.
#   score_trials.py, train_calibration.py, apply_calibration.py
stage 6 scoring

# Error rates, the papers' analyses, the report and the model directory.
#   analyse_ivectors.py, measure_angles.py, evaluate_scores.py
stage 7 analysis
