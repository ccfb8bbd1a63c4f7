"""The version of stored models and enrolments. A new version must keep opening the older ones."""

from pathlib import Path

from eigenvox.errors import EigenvoxError

FORMAT = 3

# Format 1 did not store these settings. Its models were trained with these values, whatever the defaults are now.
FORMAT_1_SETTINGS = {
    "compression": "0.4",
    "cosine_relevance": "2",
    "ml_count_floor": "1",
    "dynamic_range": "130",
    "piece_minutes": "0",
    "loud_range": "20",
    "vad_threshold": "0.25",
    "vad_least_range": "3",
    "vad_stay_frames": "100",
    "speech_only": "false",
}

# Format 2 did not store these. It did store the limits: tone_purity, noise_change and music_change.
FORMAT_2_SETTINGS = {
    "tone_frames": "7",
    "change_lag": "5",
    "change_frames": "31",
    "loudness_frames": "125",
    "nonspeech_switch_cost": "20",
}
# A model of any format that does not store these keeps to one voice by these values.
VOICE_SETTINGS = {
    "voice_ratio": "3",
    "background_decibels": "9",
    "least_voice_seconds": "1",
    "prompt_seconds": "5",
    "prompt_ratio": "4",
    "prompt_share": "0.25",
    "tenfold_decibels": "12",
    "rival_share": "0.5",
    "screened_windows": "6",
}
# The fields that each format did not store, by the kind of model.
UNSTORED_FIELDS: dict[tuple[int, str], dict[str, float]] = {
    (1, "calibration"): {"unrecognisable": 0.01, "half_worth_seconds": 5},
    (2, "channel space"): {"full_voice_rank": 256},
}


def require_format(version: object, path: Path) -> None:
    if version not in range(1, FORMAT + 1):
        raise EigenvoxError(f"{path} has format {version}, and this eigenvox reads up to format {FORMAT}: upgrade it")
