"""The kinds of system. Each is one class, which the steps, the exported model and `Verifier` all use."""

from collections.abc import Mapping
from pathlib import Path

from eigenvox.settings import SystemSettings
from eigenvox.systems.base import System
from eigenvox.systems.ivector import IvectorSystem
from eigenvox.systems.jfa import JfaSystem

KINDS: dict[str, type[System]] = {"ivector": IvectorSystem, "jfa": JfaSystem}


def system_for(settings: SystemSettings, parts: Mapping[str, Path] | None = None) -> System:
    """`parts` gives the directory of each trained part. Without them, the system can only describe itself."""
    return KINDS[settings.method](settings, parts or {})
