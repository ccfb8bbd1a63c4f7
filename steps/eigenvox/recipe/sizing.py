"""Settings that are 0 follow from the data."""

import math
from dataclasses import replace

from eigenvox.recipe.corpus import Corpus
from eigenvox.settings import SystemSettings

WIDEBAND, NARROWBAND = 16000, 8000
AUTOMATIC = ("sample_rate", "num_gauss", "jfa_rank")


def sized(settings: SystemSettings, corpora: list[Corpus]) -> SystemSettings:
    facts = corpora[0].parts["train"].facts
    lowest = min(
        part.facts["lowest_rate"] or WIDEBAND for corpus in corpora for part in corpus.parts.values()
    )
    hours = facts["hours"]
    chosen = {
        "sample_rate": WIDEBAND if lowest >= WIDEBAND else NARROWBAND,
        "num_gauss": min(max(2 ** round(math.log2(128 * max(hours, 1e-3) ** 0.4)), 32), 1024),
        "jfa_rank": min(max(round(25 * hours**0.4 / 5) * 5, 10), 200),
    }
    return replace(settings, **{name: chosen[name] for name in AUTOMATIC if not getattr(settings, name)})
