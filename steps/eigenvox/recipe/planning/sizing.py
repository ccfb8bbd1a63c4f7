"""Settings that are left open follow from the data."""

import math
from dataclasses import replace
from typing import Any

from eigenvox.recipe.planning.corpus import Corpus
from eigenvox.settings import SystemSettings

WIDEBAND, NARROWBAND = 16000, 8000
GAUSSIANS = ((0.05, 64), (0.15, 128), (300, 256), (1000, 512), (math.inf, 1024))  # by hours of training speech
SHORT_SECONDS = 4  # the mean of a shorter utterance holds more of its speaker and words than of its microphone
AUTOMATIC = {"sample_rate": 0, "num_gauss": 0, "jfa_rank": 0, "feature_norm": "by_length"}  # the values that ask


def sized(settings: SystemSettings, corpora: list[Corpus]) -> SystemSettings:
    facts = corpora[0].parts["train"].facts
    lowest = min(part.facts["usual_rate"] or WIDEBAND for corpus in corpora for part in corpus.parts.values())
    hours = facts["hours"]
    chosen: dict[str, Any] = {
        "sample_rate": WIDEBAND if lowest >= WIDEBAND else NARROWBAND,
        "num_gauss": next(size for most_hours, size in GAUSSIANS if hours < most_hours),
        "jfa_rank": min(max(10 * round(2.5 * hours**0.33), 30), 200),
        "feature_norm": "gain" if 3600 * hours < SHORT_SECONDS * facts["utterances"] else "mean",
    }
    return replace(settings, **{name: chosen[name] for name in left_open(settings)})


def left_open(settings: SystemSettings) -> list[str]:
    return [name for name, asking in AUTOMATIC.items() if getattr(settings, name) == asking]
