"""Speaker verification with i-vectors and joint factor analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigenvox.errors import EigenvoxError, EigenvoxWarning
    from eigenvox.service.decision import Verdict
    from eigenvox.service.diarisation import Diarisation, Turn
    from eigenvox.service.verifier import Verifier
    from eigenvox.settings import DecisionSettings, IdentifySettings
    from eigenvox.store.enrolments import Enrolment

__version__ = "0.3.0"
__all__ = [
    "DecisionSettings",
    "Diarisation",
    "EigenvoxError",
    "EigenvoxWarning",
    "Enrolment",
    "IdentifySettings",
    "Turn",
    "Verdict",
    "Verifier",
]


def __getattr__(name: str) -> Any:
    """On first use, since every step imports this file and few need these."""
    if name not in __all__:
        raise AttributeError(f"module 'eigenvox' has no attribute {name!r}")
    return getattr(import_module("eigenvox.service.verifier"), name)
