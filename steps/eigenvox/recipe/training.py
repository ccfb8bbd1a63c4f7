"""The chain that trains its own models."""

from functools import cached_property

from eigenvox import sizes
from eigenvox.io.files import digest, file_digest
from eigenvox.io.manifest import MODEL
from eigenvox.io.text import read_table, write_table
from eigenvox.recipe import loops
from eigenvox.recipe.chain import Chain
from eigenvox.recipe.cohort import CohortChoice, choose_cohort
from eigenvox.recipe.partitions import Selection, whole_speakers
from eigenvox.recipe.products import Product
from eigenvox.recipe.subspaces import Subspaces
from eigenvox.recipe.workspace import Workspace, flags
from eigenvox.settings import BackendSettings, UbmTrainingSettings, values_of


class TrainingChain(Chain):
    def trained(self, role: str) -> Product:
        match role:
            case "ubm":
                return self._ubm
            case "dictionary":
                return self._subspaces.dictionary(self.settings.dictionary)
            case "backend":
                return self._trained_backend
            case "cohort_tests" if self.settings.method != "jfa" or self.settings.jfa_scoring != "cosine":
                return self.vectors(role, self._train.only(self._cohort.tests), speakers=self._cohort.speaker_of)
            case "cohort_models" | "cohort_tests":  # under a cosine, models and tests are alike
                return self._cohort_models
            case _:
                return self._subspaces.jfa_part(role)

    @property
    def _train(self) -> Selection:
        assert self.partition.train
        return self.partition.train

    @cached_property
    def _ubm(self) -> Product:
        settings, selection = self.settings, self._train.listed(self.settings.ubm_list)
        feats = self.features(selection)

        def adopt(work: Workspace) -> None:
            command = ["import_ubm.py", f"--feats=scp:{feats / 'feats.scp'}", settings.kaldi_ubm, work / MODEL]
            work.run("import_ubm", command, work / MODEL)

        def build(work: Workspace) -> None:
            frames = {
                key: int(count) for key, count in selection.entries(feats / "utt2num_frames").items() if int(count)
            }
            loops.train_ubm(work, read_table(feats / "feats.scp"), frames, settings, self.shape.dim)

        if settings.kaldi_ubm:
            return self.add("ubm", "", {"#Kaldi UBM": file_digest(settings.kaldi_ubm)}, [feats], adopt, sizes.Cost())
        described = values_of(settings, UbmTrainingSettings) | {"#utterances": selection.digest}
        cost = sizes.ubm_growth(self.shape, settings.ubm_init_frames, settings.ubm_init_iters)
        return self.add("ubm", "", described, [feats], build, cost)

    @cached_property
    def _subspaces(self) -> Subspaces:
        listed = self._train.listed(self.settings.subspace_list)
        return Subspaces(self, whole_speakers(listed, self.settings.max_subspace_utts, self.settings.seed))

    @cached_property
    def _trained_backend(self) -> Product:
        selection = self._train.listed(self.settings.backend_list)
        ivectors, options = self.ivectors(selection), values_of(self.settings, BackendSettings)
        speaker_of = {key: selection.part.speaker_of[key] for key in selection.keys if key in selection.part.speaker_of}

        def build(work: Workspace) -> None:
            write_table(work / "ivector.scp", selection.entries(ivectors / "ivector.scp"))
            write_table(work / "utt2spk", speaker_of)
            command = ["train_backend.py", *flags(options), f"scp:{work / 'ivector.scp'}", work / "utt2spk"]
            work.run("train_backend", [*command, work / MODEL], work / MODEL)

        described = options | {"#utterances": selection.digest, "#speakers": digest(speaker_of)}
        cost = sizes.backend(self.settings.ivector_dim, len(selection.keys))
        return self.add("vectors", "backend", described, [ivectors], build, cost)

    @cached_property
    def _cohort(self) -> CohortChoice:
        return choose_cohort(self._train.listed(self.settings.cohort_list), self.settings)

    @cached_property
    def _cohort_models(self) -> Product:
        selection = self._train.only(key for keys in self._cohort.models.values() for key in keys)
        product = self.vectors("cohort_models", selection, self._cohort.models, self._cohort.speaker_of)
        product.notices = self._cohort.notices
        return product
