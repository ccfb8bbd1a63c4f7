"""Speaker verification with i-vectors and joint factor analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigenvox.decision import Verdict
    from eigenvox.errors import EigenvoxError, EigenvoxWarning
    from eigenvox.io.enrolments import Enrolment
    from eigenvox.settings import DecisionSettings
    from eigenvox.turns import Turn
    from eigenvox.verifier import Verifier

__all__ = ["DecisionSettings", "EigenvoxError", "EigenvoxWarning", "Enrolment", "Turn", "Verdict", "Verifier"]


def __getattr__(name: str) -> Any:
    """On first use, since every step imports this file and few need these."""
    if name not in __all__:
        raise AttributeError(f"module 'eigenvox' has no attribute {name!r}")
    return getattr(import_module("eigenvox.verifier"), name)
