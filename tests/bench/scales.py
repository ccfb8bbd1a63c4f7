"""How much work each row is given."""

from typing import NamedTuple


class Scale(NamedTuple):
    gaussians: int
    dim: int
    rank: int
    frames: int  # of an utterance
    distinct: int  # utterances with frames of their own
    utterances: int  # keys, which share those frames; a multiple of `distinct`
    ubm_utterances: int
    growth_utterances: int  # and ten times as many; two batches, so that the buffers are full at both sizes
    growth_frames: int
    speaker_rank: int
    channel_rank: int
    bob_utterances: tuple[int, int]
    bob_trials: int
    jfa_trials: tuple[int, int]  # models, tests
    vector_dim: int
    plda_trials: tuple[int, int]
    many_trials: tuple[int, int]
    sparse_models: int
    voices: int  # training speakers in the generated audio
    recording_seconds: int
    audio_seconds: int  # a multiple of `recording_seconds`
    two_job_segments: int
    stage0_lines: int
    many_hours: float  # of training audio, made from --data
    long_hours: float  # of one recording
    enrolments: int
    data_stride: int  # one utterance of --data in this many
    recipe_sizes: tuple[int, int, int]  # Gaussians, rank, LDA dimensions


SCALES = {
    "full": Scale(
        gaussians=1024, dim=44, rank=500, frames=12_000, distinct=500, utterances=2000, ubm_utterances=100,
        growth_utterances=512, growth_frames=500,
        speaker_rank=300, channel_rank=100, bob_utterances=(16, 48), bob_trials=100, jfa_trials=(200, 1000),
        vector_dim=200, plda_trials=(1000, 1000), many_trials=(5000, 10_000), sparse_models=100_000,
        voices=60, recording_seconds=3600, audio_seconds=14_400, two_job_segments=5000,
        stage0_lines=1_200_000, many_hours=996.6, long_hours=3, enrolments=1000,
        data_stride=1, recipe_sizes=(256, 200, 150),
    ),
    "small": Scale(
        gaussians=64, dim=20, rank=20, frames=500, distinct=40, utterances=80, ubm_utterances=20,
        growth_utterances=20, growth_frames=100,
        speaker_rank=8, channel_rank=4, bob_utterances=(16, 48), bob_trials=20, jfa_trials=(10, 40),
        vector_dim=20, plda_trials=(50, 100), many_trials=(100, 200), sparse_models=1000,
        voices=12, recording_seconds=60, audio_seconds=120, two_job_segments=80,
        stage0_lines=2000, many_hours=1, long_hours=0.3, enrolments=20,
        data_stride=20, recipe_sizes=(16, 12, 8),
    ),
}  # fmt: skip

UTTERANCES_A_SPEAKER = 4
