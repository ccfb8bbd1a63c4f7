"""An i-vector system: statistics, a dictionary T, and a back end."""

from collections.abc import Callable, Sequence
from functools import cached_property

from eigenvox.arrays import Array
from eigenvox.models.dictionary import encoder
from eigenvox.models.ppca import Ppca
from eigenvox.models.stats import Stats
from eigenvox.models.subspace import Subspace
from eigenvox.settings import BackendSettings, DictionarySettings, EncodingSettings
from eigenvox.systems.backend import BackendSystem
from eigenvox.systems.base import UbmSystem


class IvectorSystem(UbmSystem, BackendSystem):
    observed, table = "ivectors", "ivector.scp"
    setting_groups = (*UbmSystem.setting_groups, DictionarySettings, EncodingSettings, BackendSettings)

    @property
    def observing_roles(self) -> list[str]:
        return ["ubm", "dictionary"]

    def observe(self, stats: Sequence[Array]) -> Sequence[Array]:
        return list(self._encoder(Stats.stack(stats)))

    @cached_property
    def _encoder(self) -> Callable[[Stats], Array]:
        kinds: tuple[type[Subspace | Ppca], ...] = (Subspace, Ppca)
        return encoder(self.load("dictionary", *kinds), self.settings)
