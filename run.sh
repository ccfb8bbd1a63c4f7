#!/usr/bin/env bash
# Speaker verification, from audio to results. `./run.sh --help` lists the options.
#
#   ./run.sh                                        a demo on generated voices
#   ./run.sh --data DIR                             the most accurate system, on your data
#   ./run.sh --config conf/ivector.conf --data DIR --stage 3 --num-gauss 512
#
# A conf can ask for many systems, genders and calibration folds, so a stage makes many directories of one kind.
# `each KIND COMMAND...` runs the command once for each of them, several at a time. In the command:
#
#   @KIND      is the directory to write, such as exp/default/ubm/pooled
#   @options   are its settings from the conf, with --nj and --cmd
#   @list      lists its utterances, where they are only one gender or fold
#   @other     is an input; the word is left out where there is none, and repeated where there are several
#
# EXP/run.log shows each command with its paths filled in, and any of them runs by hand. A step does nothing if its
# settings and the files that it reads are unchanged, so the same command goes on after a crash.
# docs/experiments.md shows how to add a step of your own.
set -euo pipefail
export EIGENVOX_CALLER=$PWD
cd -- "$(dirname -- "$0")"
# shellcheck source=path.sh
. ./path.sh
# shellcheck source=cmd.sh
. ./cmd.sh
# shellcheck source=steps/stages.sh
. steps/stages.sh "$@"

if stage 0; then
  # Check every table and recording, report all faults at once, and write the tables sorted and clean.
  # From here on, @data is one of those clean directories: train, enroll or test.
  each checked steps/check_corpus.py @options --phone-map=@phone_maps @data @checked
fi

if stage 1; then
  # Data directories of copies for calibration: cut short (held_out), or through simulated channels (channel_*).
  each copies steps/make_copies.py @options --cache=@scratch @list @data @copies

  # Where the audio holds tones, music or pulsing noise.
  each nonspeech steps/make_nonspeech.py @options --cache=@scratch @data @nonspeech

  # MFCCs and deltas, speech detection, and normalisation.
  each features steps/make_features.py @options --nonspeech=@nonspeech --cache=@scratch @data @features

  # Phone alignments, for the phone subspace: the corpus's own, or else those of an open phone loop.
  each phones steps/make_phones.py @options @data @phones

  # Neural or other embeddings, in place of all that leads to i-vectors: from files that came with the data, from a
  # pretrained ONNX network, or from the user's own extractor. An extractor's probe is the embedding of a test signal,
  # by which a model recognises it.
  each imported steps/import_embeddings.py @options @source @data @imported
  each network steps/import_network.py @options @network
  each probe steps/make_probe.py @options @extractor @probe
  each embeddings steps/make_embeddings.py @options --utterances=@list --nonspeech=@nonspeech \
    --network=@network @extractor @probe @data @embeddings
fi

if stage 2; then
  # A diagonal UBM, grown by splitting and refined by EM.
  each ubm steps/train_ubm.py @options --utterances=@list @features @ubm
fi

if stage 3; then
  # Zeroth- and first-order Baum-Welch statistics of each utterance.
  each stats steps/make_stats.py @options --utterances=@list @ubm @features @stats

  # The same for each phone class within each training utterance.
  each phone_stats steps/make_phone_stats.py @options --utterances=@list @ubm @features @phones @phone_stats
fi

if stage 4; then
  # The i-vector dictionary T (Madikeri), by probabilistic PCA or by factor analysis. FA can start from PPCA's.
  each ppca steps/train_dictionary.py @options --utterances=@list @ubm @stats @ppca
  each fa steps/train_dictionary.py @options --utterances=@list --start=@start @ubm @stats @fa

  # Joint factor analysis (Kajarekar): m = m0 + Vy + Ux + Dz. One EM loop trains every part, and the parts differ
  # only in how the statistics are grouped. @remove are subspaces to take out of the statistics first.
  jfa=(steps/train_jfa.py @options --utterances=@list --remove=@remove)

  # P: how the phone classes of one session differ.
  each phone "${jfa[@]}" --part=phone @data @ubm @stats @phone
  # V: how speakers differ.
  each speaker "${jfa[@]}" --part=speaker @data @ubm @stats @speaker
  # U: how one speaker's sessions differ. An augmented copy counts as one more session.
  each channel "${jfa[@]}" --part=channel --augmented=@augmented @data @ubm @stats @channel
  # D: what the subspaces leave of each speaker.
  each diagonal "${jfa[@]}" --part=diagonal @data @ubm @stats @diagonal
fi

if stage 5; then
  # An i-vector for each utterance. A corpus too large to store statistics for has features in @stats, and an @ubm.
  each ivectors steps/make_ivectors.py @options --utterances=@list --ubm=@ubm @dictionary @stats @ivectors

  # Each enrolled speaker's mean i-vector. Only Kaldi's ivector-plda-scoring reads these.
  each speakers steps/make_speaker_ivectors.py @options @spk2utt @ivectors @speakers

  # The back end for i-vectors and embeddings: whitening, length normalisation, LDA, WCCN and PLDA.
  # A network's whitening learns from @examples what simulated channels do to a vector.
  each backend steps/make_backend.py @options --utterances=@list \
    --pairs=@pairs --examples=@examples @data @observations @backend

  # A vector for each model, each test and each impostor of the cohort, such that a score is model times test.
  # @observations are i-vectors or embeddings, with the back end as @parts; or statistics, with JFA's subspaces.
  each vectors steps/make_vectors.py @options --part=@parts \
    --utterances=@list --spk2utt=@spk2utt --cohort=@cohort @observations @vectors

  # The directions in which channels move a system's vectors, and those in which voices differ.
  each channel_space steps/make_channel_space.py @options --part=@parts @list @observations @cohort @channel_space
fi

if stage 6; then
  # Each system's scores, normalised against its cohort: on the evaluation trials, and on the held-out ones.
  # With a channel space, it also writes the evidence of a channel that each trial's two vectors give.
  each scores steps/make_scores.py @options --models=@models --tests=@tests \
    --cohort-models=@cohort_models --cohort-tests=@cohort_tests \
    --channel-space=@channel_space --backend=@backend @trials @scores

  # Calibration learns from the held-out trials how to fuse the systems' scores, that evidence and the amount of
  # speech on each side into a log-likelihood ratio.
  each speech steps/count_speech.py @options --enroll=@enroll --test=@test @spk2utt @list @speech
  each calibration steps/make_calibration.py @options --channels=@channels --copies=@copies \
    @trials @speech @scores @calibration
  each final steps/make_calibration.py @options --apply=@calibration @trials @speech @scores @final

  # Copy the trials to EXP/trials, and the scores to EXP/scores/SYSTEM and EXP/scores/final.
  each published steps/publish_scores.py @options --scores=@scores @trials @exp @published
fi

if stage 7; then
  # The papers' analyses: how alike FA's and PPCA's i-vectors are, and the angles between V, U and P.
  each correlations steps/make_analysis.py @options --utt2spk=@data/utt2spk --ivectors=@ivectors @correlations
  each angles steps/make_analysis.py @options --subspace=@speaker --subspace=@channel --subspace=@phone @angles

  # EXP/model, for `eigenvox enroll` and `verify`. It is published only if it gives scores/final from the audio.
  each model steps/export_model.py @options --part=@parts --calibration=@calibration --extractor=@extractors \
    @settings @checked @published @exp @model

  # Error rates, plots and the record of the run: EXP/RESULTS.md, results.json and report.html.
  each report steps/make_report.py @options --run=@run --history=@history --tables=@tables \
    --correlations=@correlations --angles=@angles --calibration=@calibration @checked @scores @exp @report
fi
