"""The kinds of system. Each is one class, which the steps, the exported model and `Verifier` all use."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from eigenvox.settings import SystemSettings
from eigenvox.systems.base import Extractor, System
from eigenvox.systems.embeddings import EmbeddingSystem
from eigenvox.systems.extractor import ExtractorSystem
from eigenvox.systems.ivector import IvectorSystem
from eigenvox.systems.jfa import JfaSystem
from eigenvox.systems.network import NetworkSystem

KINDS: dict[str, type[System]] = {
    "ivector": IvectorSystem,
    "jfa": JfaSystem,
    "embeddings": EmbeddingSystem,
    "extractor": ExtractorSystem,
    "network": NetworkSystem,
}


def system_for(
    settings: SystemSettings, parts: Mapping[str, Path] | None = None, extractors: Sequence[Extractor] = ()
) -> System:
    """`parts` gives the directory of each trained part. Without them, the system can only describe itself."""
    return KINDS[settings.method](settings, parts or {}, extractors)
