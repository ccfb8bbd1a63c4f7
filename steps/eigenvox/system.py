"""What a system is made of."""

from eigenvox.errors import EigenvoxError
from eigenvox.settings import SystemSettings

SUBSPACES = ("speaker", "channel", "phone")


def subspace_names(text: str) -> list[str]:
    names = [] if text == "none" else text.split("+")
    if not set(names) <= set(SUBSPACES) or len(set(names)) < len(names):
        raise EigenvoxError(f"subspaces are none, or some of {', '.join(SUBSPACES)} joined by +, not {text!r}")
    return names


def roles_of(settings: SystemSettings) -> list[str]:
    """The trained parts that scoring needs."""
    if settings.method == "ivector":
        roles = ["dictionary", "backend"]
    else:
        roles = subspace_names(settings.keep) + subspace_names(settings.remove)
        if len(set(roles)) < len(roles):
            raise EigenvoxError(f"a system cannot keep {settings.keep} and remove {settings.remove}")
        roles += ["diagonal"] if settings.diagonal == "jfa" else []
    return ["ubm", *roles, *(["cohort_models", "cohort_tests"] if settings.score_norm != "none" else [])]
