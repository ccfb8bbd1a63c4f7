"""The version of stored models and enrolments. A new version must keep opening the older ones."""

from pathlib import Path

from eigenvox.errors import EigenvoxError

FORMAT = 1


def require_format(version: object, path: Path) -> None:
    if version != FORMAT:
        raise EigenvoxError(f"{path} has format {version}, and this eigenvox reads format {FORMAT}: upgrade it")
