"""A system whose embeddings were computed elsewhere, such as Kaldi's x-vectors, and come as files with the data."""

from typing import ClassVar

from eigenvox.arrays import Samples
from eigenvox.errors import EigenvoxError
from eigenvox.settings import BackendSettings, EmbeddingSettings
from eigenvox.systems.backend import BackendSystem
from eigenvox.systems.base import Heard


class EmbeddingSystem(BackendSystem):
    observed, table = "embeddings", "embeddings.scp"
    setting_groups: ClassVar[tuple[type, ...]] = (EmbeddingSettings, BackendSettings)
    hears_audio = False
    # Such embeddings are trained for the cosine, and a back end or a cohort from a few speakers easily does worse.
    defaults: ClassVar[dict[str, str]] = {"scorer": "auto", "score_norm": "none"}

    @property
    def observing_roles(self) -> list[str]:
        return []

    def hear(self, samples: Samples) -> Heard:
        raise EigenvoxError("a system with method=embeddings cannot take audio: train it with method=extractor")
