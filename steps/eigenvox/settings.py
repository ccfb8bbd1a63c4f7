"""Every setting, with its default and its help, in groups by the output that it changes.

Each is both a line of a conf file and an option of run.sh, and a step takes the groups that it needs.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from eigenvox.options import Range

POOLED = "pooled"  # in place of a gender
FINAL = "final"  # the name of the main system's scores
CAMPPLUS = (
    "hf://csukuangfj/speaker-embedding-models@0743f301363dec56491a490f6d6cbc9d67f9a3bf/"
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)

AudioChannel = Annotated[int, "the audio channel, counted from 1, unless `segments` gives one", Range(0)]
Bits = Annotated[Literal["32", "16", "8"], "for each stored value; 16 and 8 are Kaldi's compressed formats CM2 and CM"]
StatsBits = Annotated[Literal["32", "16"], "for each stored value; 16 is Kaldi's compressed format CM2"]


@dataclass(frozen=True)
class Seeded:
    seed: Annotated[int, "the seed of every random choice", Range(0)] = 0


@dataclass(frozen=True)
class AudioSettings:
    sample_rate: Annotated[int, "audio is resampled to this rate, in Hz; 0 chooses from the audio", Range(0, 96000)] = (
        16000
    )


@dataclass(frozen=True)
class NonspeechSettings(AudioSettings):
    tone_purity: Annotated[float, "a tone's two strongest peaks are this many dB above all the rest", Range(1)] = 25
    noise_change: Annotated[
        float, "speech changes the shape of its spectrum by more than this many dB within a syllable", Range(0)
    ] = 2.1
    music_change: Annotated[float, "the same limit, in dB, for sound with steady partials, such as music", Range(0)] = 2
    tone_frames: Annotated[int, "a tone's purity is averaged over this many frames, 24 ms apart", Range(1, 1000)] = 7
    change_lag: Annotated[int, "the change of shape is measured across this many such frames", Range(1, 100)] = 5
    change_frames: Annotated[int, "that change is averaged over this many frames", Range(1, 1000)] = 31
    loudness_frames: Annotated[int, "a pause is quiet beside this many frames around it", Range(1, 1000)] = 125
    nonspeech_switch_cost: Annotated[
        float, "the frames of full evidence that it takes to start or end a stretch of noise or music", Range(0)
    ] = 20


@dataclass(frozen=True)
class SpeechOnlySettings(NonspeechSettings):
    speech_only: Annotated[bool, "skip tones, music and pulsing noise, which `vad` alone takes for speech"] = False


@dataclass(frozen=True)
class FeatureSettings(AudioSettings):
    frame_length: Annotated[float, "in milliseconds", Range(5, 200)] = 25
    frame_shift: Annotated[float, "in milliseconds", Range(1, 100)] = 10
    preemphasis: Annotated[float, "the pre-emphasis coefficient", Range(0, 1)] = 0.97
    num_mel_bins: Annotated[int, "the number of filters", Range(2, 256)] = 30
    filter_scale: Annotated[Literal["mel", "linear"], "the frequency scale on which the filters are evenly spaced"] = (
        "mel"
    )
    low_freq: Annotated[float, "lower edge of the filters, in Hz", Range(0)] = 20
    high_freq: Annotated[float, "upper edge, in Hz; if not positive, an offset from the Nyquist frequency"] = -400
    band_floor: Annotated[
        float, "added to each filter's energy, as a share of its level in loud frames", Range(0, 1)
    ] = 0
    loud_range: Annotated[float, "for band_floor: loud frames lie within this many dB of the loudest", Range(1)] = 20
    dynamic_range: Annotated[
        float, "energies are floored this many dB under the loudest, which does dither's job", Range(20, 300)
    ] = 130
    num_ceps: Annotated[int, "the number of cepstra, C0 included", Range(1, 256)] = 24
    delta_order: Annotated[int, "1 adds deltas, 2 double deltas too", Range(0, 3)] = 1
    delta_window: Annotated[int, "frames on each side of a delta", Range(1, 10)] = 2
    vad: Annotated[Literal["gmm", "hmm", "none"], "speech detector: three Gaussians, or an HMM over them"] = "gmm"
    vad_threshold: Annotated[
        float, "where speech starts, from the quietest Gaussian's energy (0) to the loudest's (1)", Range(0, 1)
    ] = 0.25
    vad_least_range: Annotated[float, "audio whose energy varies by fewer dB has no speech", Range(0)] = 3
    vad_stay_frames: Annotated[float, "how long the HMM expects speech or a pause to last", Range(1)] = 100
    drop_quietest: Annotated[float, "share of the speech frames to drop, by energy", Range(0, 0.9)] = 0
    feature_norm: Annotated[
        Literal["none", "gain", "mean", "mean_variance", "gaussianise", "by_length"],
        "per-utterance normalisation. `gain` subtracts the mean of C0 only. `by_length` chooses `gain` if the "
        "training utterances average under 4 s, and `mean` otherwise",
    ] = "mean"
    piece_minutes: Annotated[
        float, "a longer utterance is analysed in equal pieces of at most this length; 0 is never", Range(0)
    ] = 10
    gaussianise_window: Annotated[int, "the window of feature warping, in speech frames", Range(3, 10000)] = 300

    @property
    def frame_samples(self) -> int:
        return round(self.sample_rate * self.frame_length / 1000)

    @property
    def shift_samples(self) -> int:
        return round(self.sample_rate * self.frame_shift / 1000)


# The front-end settings that still apply where the MFCCs are Kaldi's.
AFTER_MFCC = (
    "delta_order",
    "delta_window",
    "vad",
    "vad_threshold",
    "vad_least_range",
    "vad_stay_frames",
    "drop_quietest",
    "feature_norm",
    "gaussianise_window",
)


@dataclass(frozen=True)
class UbmSettings(Seeded):
    num_gauss: Annotated[int, "Gaussians in the UBM; 0 chooses from the data", Range(0, 16384)] = 256
    ubm_init_frames: Annotated[int, "frames per Gaussian in the sample that the UBM is grown on", Range(20)] = 400
    ubm_init_iters: Annotated[int, "EM iterations on that sample after the last split", Range(1, 1000)] = 8


@dataclass(frozen=True)
class UbmTrainingSettings(UbmSettings):
    ubm_iters: Annotated[int, "further EM iterations, run as parallel jobs", Range(0, 1000)] = 2
    ubm_frames: Annotated[int, "about how many frames per Gaussian those iterations use", Range(20)] = 2000


@dataclass(frozen=True)
class StatsSettings:
    posterior_floor: Annotated[float, "posteriors under this share of a frame's best are dropped", Range(0, 0.5)] = 0.01
    posterior_scale: Annotated[float, "scales log-likelihoods; under 1 flattens the posteriors", Range(0.05, 5)] = 1


@dataclass(frozen=True)
class PpcaSettings:
    ppca_relevance: Annotated[float, "PPCA learns from s / (N + this); 0 is the paper's plain s", Range(0)] = 2


@dataclass(frozen=True)
class DictionarySettings(PpcaSettings, Seeded):
    dictionary: Annotated[Literal["fa", "ppca", "fa_from_ppca"], "how T is learnt"] = "fa"
    ivector_dim: Annotated[int, "rank of T", Range(1, 2000)] = 200
    ivector_iters: Annotated[int, "EM iterations for T", Range(1, 1000)] = 5


@dataclass(frozen=True)
class EncodingSettings:
    encoding: Annotated[Literal["fa", "ppca_map", "ppca_ml"], "how statistics become an i-vector"] = "fa"


@dataclass(frozen=True)
class BackendSettings:
    length_norm: Annotated[bool, "whiten and length-normalise first"] = True
    channel_whitening: Annotated[
        float, "if above 0, that whitening evens out what simulated channels change, by this share", Range(0, 0.99)
    ] = 0
    lda_dim: Annotated[int, "dimensions that LDA keeps; if negative, that it removes; 0 is no LDA"] = 150
    lda_min_examples: Annotated[int, "utterances that a speaker needs to count in LDA", Range(1)] = 1
    wccn: Annotated[bool, "apply WCCN"] = False
    scorer: Annotated[
        Literal["cosine", "plda", "auto"],
        "how two vectors are compared; auto, for neural embeddings, is the cosine after channel_whitening alone",
    ] = "plda"
    shrinkage: Annotated[float, "how far each covariance moves toward the identity", Range(0, 1)] = 0.3


@dataclass(frozen=True)
class CentringSettings:
    centre_relevance: Annotated[
        float, "the relevance factor of the MAP mean on which U's and P's statistics are centred", Range(0.01)
    ] = 4


@dataclass(frozen=True)
class PartSettings(CentringSettings, Seeded):
    """How one part of a JFA system is trained."""

    jfa_rank: Annotated[int, "rank of V, U and P; 0 chooses from the data", Range(0, 20000)] = 100
    jfa_iters: Annotated[int, "EM iterations for V, U, P and D", Range(1, 1000)] = 5
    channel_unit: Annotated[Literal["session", "utterance"], "what U takes as one observation"] = "utterance"
    phone_map: Annotated[Path, "the file that groups phone labels into classes"] = Path("conf/phones/arpabet.map")


@dataclass(frozen=True)
class JfaTrainingSettings(PartSettings):
    speaker_rank_factor: Annotated[int, "multiplies the rank of V alone", Range(1, 10)] = 1
    augment_seconds: Annotated[
        float, "seconds of each speaker to copy through a simulated room, noise and microphone, to train U", Range(0)
    ] = 0
    phone_first: Annotated[bool, "remove P from the statistics that train U and V"] = False
    diagonal_beside: Annotated[
        str, "subspaces to remove from the statistics that train D; `own`: those that the system keeps or removes"
    ] = "speaker+channel"


@dataclass(frozen=True)
class JfaScoringSettings:
    removal_scale: Annotated[
        float, "scales the statistics when estimating what to remove, since frames are not independent", Range(1e-4, 1)
    ] = 1
    jfa_scoring: Annotated[
        Literal["linear", "cosine"], "`linear`: Glembek's linear scoring; `cosine`: of compensated supervectors"
    ] = "linear"
    cosine_relevance: Annotated[float, "r in s / √(N + r), the supervector of cosine scoring", Range(0.01)] = 2
    compression: Annotated[
        float, "evens out the Gaussians' offsets in cosine scoring: 0 not at all, 1 to equal lengths", Range(0, 1)
    ] = 0.4


@dataclass(frozen=True)
class JfaModelSettings(JfaScoringSettings):
    diagonal: Annotated[Literal["none", "ubm", "jfa"], "JFA's D: none, from the UBM, or trained"] = "ubm"
    relevance: Annotated[float, "τ in D² = Σ / τ, for D from the UBM", Range(0.01)] = 16
    ml_count_floor: Annotated[float, "the least N in s / N, for models with nothing kept and no D", Range(1e-6)] = 1


@dataclass(frozen=True)
class JfaTestSettings(JfaScoringSettings):
    remove: Annotated[str, "JFA subspaces to remove: none, or speaker, channel and phone joined by +"] = "channel"


@dataclass(frozen=True)
class JfaSettings(JfaModelSettings, JfaTestSettings):
    keep: Annotated[str, "JFA subspaces to keep: none, or speaker, channel and phone joined by +"] = "none"


@dataclass(frozen=True)
class MethodSettings:
    method: Annotated[
        Literal["ivector", "jfa", "embeddings", "extractor", "network"],
        "the kind of system: i-vectors, joint factor analysis, or embeddings from files, your code or an ONNX network",
    ] = "ivector"


@dataclass(frozen=True)
class EmbeddingSettings:
    embeddings: Annotated[str, "for method=embeddings: their file in each of train/, enroll/ and test/"] = "xvector.scp"


@dataclass(frozen=True)
class ExtractorSettings:
    extractor: Annotated[Path | None, "for method=extractor: a Python file that defines embed(samples, rate)"] = None


@dataclass(frozen=True)
class NetworkSettings:
    network: Annotated[str, "for method=network: an ONNX file, or hf://OWNER/REPO[@REVISION]/FILE"] = CAMPPLUS


@dataclass(frozen=True)
class VectorSettings(JfaSettings, StatsSettings, MethodSettings):
    """What any kind of system may need in order to turn its observations into vectors."""


@dataclass(frozen=True)
class ChannelSpaceSettings:
    voice_rank: Annotated[
        int,
        "directions among the cohort's voices that channel protection uses; with 0 it keeps no voice prints",
        Range(0),
    ] = 256


@dataclass(frozen=True)
class ScoreSettings:
    score_norm: Annotated[
        Literal["none", "z", "t", "zt", "s", "as", "szt"],
        "`as`: adaptive S-norm; `szt`: the mean of ZT-norm and TZ-norm",
    ] = "none"
    cohort_top: Annotated[int, "the highest impostor scores that adaptive S-norm uses", Range(2)] = 100


@dataclass(frozen=True)
class VoiceSettings:
    """How `enroll` and `verify` keep to one voice. A model follows those of its first system."""

    voice_ratio: Annotated[
        float,
        "speech is of two people if its log-likelihood ratio is under minus this, and of one if over it",
        Range(0),
    ] = 3
    background_decibels: Annotated[
        float, "speech that is this much quieter is another voice, unless its ratio says that it is not", Range(1)
    ] = 9
    least_voice_seconds: Annotated[float, "a part with less speech is never taken for a voice", Range(0.1)] = 1
    prompt_seconds: Annotated[float, "up to this much of a recording's opening turn may be a prompt", Range(0)] = 5
    prompt_ratio: Annotated[
        float, "such an opening is another voice if its ratio against the rest is under minus this", Range(0)
    ] = 4
    prompt_share: Annotated[float, "what such an opening counts in choosing the main voice", Range(0.01, 1)] = 0.25
    tenfold_decibels: Annotated[float, "in that choice, a voice that is this much louder counts tenfold", Range(6)] = 12
    rival_share: Annotated[
        float, "an enrolment is refused if a second person counts for over this share of the first", Range(0)
    ] = 0.5
    screened_windows: Annotated[
        int, "if so many windows from start to end have one voice, the others are not looked at", Range(2)
    ] = 6


@dataclass(frozen=True)
class DesignSettings(VoiceSettings, ChannelSpaceSettings, MethodSettings, Seeded):
    """How a system is put together, and from which data."""

    gender_dependent: Annotated[bool, "train every model for each gender, where spk2gender is given"] = False
    cohort_size: Annotated[int, "training speakers in the cohort", Range(3)] = 200
    in_clean_fusion: Annotated[
        bool, "if false, a calibration without channel protection ignores this system, as suits a narrowband one"
    ] = True
    test_seconds: Annotated[float, "keep only this much of each test's speech; 0 is all", Range(0)] = 0
    max_subspace_utts: Annotated[int, "subspaces train on at most this many utterances", Range(2)] = 100_000
    ubm_speaker_seconds: Annotated[
        float, "the UBM trains on about this much of each speaker at most; 0 is all", Range(0)
    ] = 0
    ubm_list: Annotated[Path | None, "a list of the utterances or speakers that train the UBM"] = None
    subspace_list: Annotated[Path | None, "the same for T, V, U, P and D"] = None
    backend_list: Annotated[Path | None, "the same for the back end"] = None
    cohort_list: Annotated[Path | None, "the same for the cohort"] = None
    kaldi_ubm: Annotated[Path | None, "a .dubm file to use in place of training a UBM"] = None


@dataclass(frozen=True)
class SystemSettings(
    DesignSettings,
    ScoreSettings,
    EmbeddingSettings,
    ExtractorSettings,
    NetworkSettings,
    JfaSettings,
    JfaTrainingSettings,
    BackendSettings,
    EncodingSettings,
    DictionarySettings,
    StatsSettings,
    UbmTrainingSettings,
    SpeechOnlySettings,
    FeatureSettings,
):
    """All that a `system` line can change."""


@dataclass(frozen=True)
class JobSettings:
    nj: Annotated[int, "the number of parallel jobs; 0 is one per core, or fewer for short work", Range(0)] = 0
    cmd: Annotated[str, "the launcher, if not that of cmd.sh"] = ""
    memory: Annotated[
        float, "the GiB that local jobs may use together, or one grid job alone; 0 is all that is free", Range(0)
    ] = 0
    output_wait: Annotated[float, "seconds to wait for a finished job's output to appear", Range(0)] = 60


@dataclass(frozen=True)
class RunSettings(JobSettings):
    """What holds for the whole experiment."""

    data: Annotated[Path | None, "holds train/, enroll/, test/ and trials; without it, generated voices"] = None
    exp: Annotated[Path | None, "where outputs go, if not exp/<conf>; given alone, it goes on as before"] = None
    stage: Annotated[int | None, "the first stage to run", Range(0, 7)] = None
    stop_stage: Annotated[int, "the last stage to run", Range(0)] = 7
    dry_run: Annotated[bool, "check the data, and then only print the commands that would run"] = False
    model: Annotated[Path | None, "score with this trained model, in place of training"] = None
    share: Annotated[Path | None, "another experiment, whose outputs are read where they would be the same"] = None
    systems: Annotated[str, "run only these systems, joined by commas"] = ""
    final: Annotated[str, "the main system, if not the first; several, joined by commas, are fused"] = ""
    calibrate: Annotated[bool, "make scores/final log-likelihood ratios"] = False
    calibration_folds: Annotated[
        int, "cross-validation folds of training speakers; 0 chooses from the data", Range(0, 20)
    ] = 0
    channel_draws: Annotated[
        int, "how many simulated channels calibration learns from; 0 turns the channel protection off", Range(0)
    ] = 100
    dev: Annotated[Path | None, "holds enroll/, test/ and trials to calibrate on, in place of folds"] = None
    channel: AudioChannel = 0
    use_feats: Annotated[bool, "read Kaldi's feats.scp even where there is a wav.scp"] = False
    compress: Annotated[
        bool, "store training features in 8 bits, and other features and statistics in 16, in Kaldi's formats"
    ] = False
    keep_temporary: Annotated[bool, "keep the archives that only calibration reads, to try variants of it"] = False
    max_stats_gib: Annotated[
        float, "if statistics would take more GiB, store only those that train subspaces", Range(0)
    ] = 20
    other_scores: Annotated[str, "score files from elsewhere to include in the report, joined by commas"] = ""
    tables: Annotated[str, "layouts of published tables for the report, joined by commas"] = ""
    false_accept_rates: Annotated[str, "rates for which the report gives thresholds, joined by commas"] = (
        "0.1,0.01,0.001"
    )
    demo_speakers: Annotated[int, "training speakers among the generated voices", Range(8, 2000)] = 60


@dataclass(frozen=True)
class DecisionSettings:
    prior: Annotated[float, "the prior probability that the speaker is the enrolled one", Range(1e-9, 1 - 1e-9)] = 0.01
    miss_cost: Annotated[float, "the cost of rejecting the enrolled speaker", Range(1e-9)] = 1
    false_accept_cost: Annotated[float, "the cost of accepting someone else", Range(1e-9)] = 1
    threshold: Annotated[float | None, "accept scores from this value up, in place of the prior and costs"] = None
    false_accept_rate: Annotated[
        float | None, "in place of those, accept this share of the model's held-out impostors", Range(1e-9, 0.5)
    ] = None


@dataclass(frozen=True)
class IdentifySettings(DecisionSettings):
    prior: Annotated[float, "the prior probability that the speaker is one of the enrolled", Range(1e-9, 1 - 1e-9)] = (
        0.5
    )
    false_accept_cost: Annotated[float, "the cost of giving a wrong name, which is worse than none", Range(1e-9)] = 2


def values_of(settings: Any, *groups: Any) -> dict[str, Any]:
    """The part of `settings` that belongs to these groups."""
    return {field.name: getattr(settings, field.name) for group in groups for field in fields(group)}
