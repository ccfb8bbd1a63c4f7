"""A JFA system: statistics, subspaces that it keeps or removes, and a diagonal term."""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.jfa import Jfa
from eigenvox.models.stats import batches
from eigenvox.models.subspace import Subspace, concatenate
from eigenvox.settings import JfaSettings, JfaTestSettings, JfaTrainingSettings, values_of
from eigenvox.systems.base import Grouped, Keyed, UbmSystem

SUBSPACES = ("speaker", "channel", "phone")


def subspace_names(text: str) -> list[str]:
    names = [] if text == "none" else text.split("+")
    if not set(names) <= set(SUBSPACES) or len(set(names)) < len(names):
        raise EigenvoxError(f"subspaces are none, or some of {', '.join(SUBSPACES)} joined by +, not {text!r}")
    return names


class JfaSystem(UbmSystem):
    observed, table = "stats", "stats.scp"
    setting_groups = (*UbmSystem.setting_groups, JfaTrainingSettings, JfaSettings)

    @property
    def cohort_is_symmetric(self) -> bool:
        return self.settings.jfa_scoring == "cosine"

    @property
    def observing_roles(self) -> list[str]:
        return ["ubm"]

    def vector_roles(self, for_models: bool) -> list[str]:
        kept, removed = subspace_names(self.settings.keep), subspace_names(self.settings.remove)
        if set(kept) & set(removed):
            raise EigenvoxError(f"a system cannot keep {self.settings.keep} and remove {self.settings.remove}")
        diagonal = ["diagonal"] if self.settings.diagonal == "jfa" else []
        return [*kept, *removed, *diagonal] if for_models else removed

    def vector_settings(self, for_models: bool) -> dict[str, Any]:
        return values_of(self.settings, JfaSettings if for_models else JfaTestSettings)

    def removed_before(self, role: str) -> list[str]:
        """The subspaces that are taken out of the statistics which train this part."""
        if role != "diagonal":
            return ["phone"] if self.settings.phone_first and role != "phone" else []
        if self.settings.diagonal_beside == "own":
            return sorted(subspace_names(self.settings.keep) + subspace_names(self.settings.remove))
        return sorted(subspace_names(self.settings.diagonal_beside))

    @property
    def uses_phones(self) -> bool:
        return any("phone" in (role, *self.removed_before(role)) for role in self.vector_roles(for_models=True))

    @property
    def vector_dim(self) -> int:
        return self.ubm.means.size

    def models(self, speakers: Grouped) -> Iterator[tuple[str, Array]]:
        for names, batch in batches((speaker, reduce(np.add, stats)) for speaker, stats in speakers):
            yield from zip(names, self._jfa.models(batch), strict=True)

    def tests(self, observations: Keyed) -> Iterator[tuple[str, Array]]:
        for keys, batch in batches(observations):
            yield from zip(keys, self._jfa.tests(batch), strict=True)

    def pool(self, observations: Array) -> Array:
        return observations.sum(axis=0, keepdims=True)

    def embedding(self, observation: Array) -> Array:
        return dict(self.tests([("", observation)]))[""]

    def from_table(self, key: str, array: Array) -> Array:
        """Given its UBM, the system reads features and stores no statistics."""
        if "ubm" in self.parts:
            return self.statistics(key, array)
        subspace = self._jfa.remove or self._jfa.keep
        if array.ndim != 2 or (array[:, 0] < 0).any() or (subspace and array[:, 1:].shape != subspace.shape):
            raise EigenvoxError(f"{key} has the shape {array.shape}, and is not a matrix of this UBM's statistics")
        return array

    @cached_property
    def _jfa(self) -> Jfa:
        keep, remove = (
            concatenate(self.load(role, Subspace) for role in subspace_names(names))
            for names in (self.settings.keep, self.settings.remove)
        )
        return Jfa(keep, remove, self.load("diagonal", Diagonal) if "diagonal" in self.parts else None, self.settings)
