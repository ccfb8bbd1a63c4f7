"""Settings that are 0 follow from the data."""

import math
from dataclasses import replace

from eigenvox.recipe.corpus import Corpus
from eigenvox.settings import SystemSettings

WIDEBAND, NARROWBAND = 16000, 8000
GAUSSIANS = ((0.05, 64), (0.15, 128), (3, 256), (100, 512), (math.inf, 1024))  # by hours of training speech
AUTOMATIC = ("sample_rate", "num_gauss", "jfa_rank")


def sized(settings: SystemSettings, corpora: list[Corpus]) -> SystemSettings:
    facts = corpora[0].parts["train"].facts
    lowest = min(part.facts["lowest_rate"] or WIDEBAND for corpus in corpora for part in corpus.parts.values())
    hours = facts["hours"]
    chosen = {
        "sample_rate": WIDEBAND if lowest >= WIDEBAND else NARROWBAND,
        "num_gauss": next(size for most_hours, size in GAUSSIANS if hours < most_hours),
        "jfa_rank": min(max(10 * round(2.5 * hours**0.33), 30), 200),
    }
    return replace(settings, **{name: chosen[name] for name in AUTOMATIC if not getattr(settings, name)})
