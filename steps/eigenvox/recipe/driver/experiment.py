"""One run of an experiment: its settings, its plan, and the checks that come before any work."""

import math
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from eigenvox.checks.listing import PARTS
from eigenvox.errors import EigenvoxError, listing
from eigenvox.recipe.driver.arguments import configure
from eigenvox.recipe.driver.claim import claim, demo_data, earlier_run, update_run
from eigenvox.recipe.planning.chain import audio_to_embed
from eigenvox.recipe.planning.config import OPTIONS, SYSTEM_OPTIONS, names_in_use, spelt
from eigenvox.recipe.planning.corpus import Corpus, corpus_files
from eigenvox.recipe.planning.outputs import STAGE_TITLES, Output
from eigenvox.recipe.planning.plan import Plan
from eigenvox.recipe.planning.sizing import left_open, sized
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.launcher import Launcher
from eigenvox.recipe.step.stamps import Stamp
from eigenvox.service.trained import TrainedModel
from eigenvox.sizes import amount
from eigenvox.store.files import digest
from eigenvox.systems import system_for
from eigenvox.tables.text import read_lines

FOR_ONE_RUN = ("stage", "stop_stage", "dry_run")  # They change no result, and are not remembered.


class Experiment:
    def __init__(self, script: str, words: Sequence[str]) -> None:
        self.config, self.conf = configure(words)
        typed = {name: text for name, text in self.config.typed.items() if name not in FOR_ONE_RUN}
        spelt_out = (word for name in OPTIONS if name in typed for word in (OPTIONS[name].flag, typed[name]))
        self.command = shlex.join([script, "--config", str(self.conf), *spelt_out])
        self.call = {"command": self.command, "script": script, "conf": str(self.conf), "options": typed}
        self.data = self.config.run.data or demo_data(self.config.run.demo_speakers)
        self.run = run = replace(self.config.run, data=self.data)
        assert run.exp
        self.exp, self.launcher = run.exp, Launcher(run)
        self.model = TrainedModel(run.model) if run.model else None
        self.systems = self.config.systems
        if self.model:  # Only the caller may name code to run.
            extractor = self.config.base.extractor
            self.systems = {name: replace(system, extractor=extractor) for name, system in self.model.settings.items()}
        self.lock = claim(self.exp, self.data, self.call)
        if not run.dry_run and any(system.method == "network" for system in self.systems.values()):
            self.launcher.set_up("network")
        self.checked = [self._checked("data", self.data), *([self._checked("dev", run.dev)] if run.dev else [])]

    def outputs(self, kind: str) -> list[Output]:
        outputs = self.checked if kind == "checked" else self.plan.outputs.values()
        return [output for output in outputs if output.kind == kind]

    @cached_property
    def plan(self) -> Plan:
        corpora = [Corpus(output.directory, output.label == "dev", output.inputs["data"]) for output in self.checked]
        systems = {name: asked if self.model else sized(asked, corpora) for name, asked in self.systems.items()}
        plan = Plan(self.run, systems, list(systems) if self.model else self.config.final, corpora, self.model)
        in_use = names_in_use(systems.values())
        base = {name: value for name, value in spelt(self.config.base).items() if name in in_use}
        settings = {name: value for name, value in spelt(self.run).items() if name not in FOR_ONE_RUN} | base
        left_out = [name for name in self.config.system_lines if name not in systems and not self.model]
        description = {
            "title": f"{self.exp.name}: {self.conf} on {self.data}",
            "command": self.command,
            "settings": settings,
            "systems": {
                name: {key: value for key, value in spelt(system).items() if base.get(key, value) != value}
                for name, system in systems.items()
            },
            "data": plan.corpus.summary["parts"],
            "notices": self.notices(plan),
            "skipped": [f"{name}: left out by --systems" for name in left_out],
        }
        plan.add_results(description)
        plan.outputs.place(self.exp, write=not self.run.dry_run)
        return plan

    def remember(self) -> list[str]:
        """Record this call as the one that made the experiment. Gives a notice if another script did before."""
        script = self.call["script"]
        before = earlier_run(self.exp).get("script", script)
        update_run(self.exp, self.call)
        return [] if before == script else [f"{self.exp} was made by {before}. What {script} does otherwise is remade."]

    def notices(self, plan: Plan) -> list[str]:
        chosen = [
            f"{SYSTEM_OPTIONS[name].flag} {getattr(plan.systems[system], name)}"
            for system, asked in self.systems.items()
            for name in left_open(asked)
            if name in names_in_use([asked])
        ]
        sizing = [f"Chosen from the data: {' '.join(dict.fromkeys(chosen))}"] if chosen else []
        planned = [
            *plan.notices,
            *(text for output in plan.outputs.values() if not output.for_calibration for text in output.notices),
        ]
        return list(
            dict.fromkeys([*self.notes, *plan.corpus.summary["notices"], *self.config.notices, *sizing, *planned])
        )

    @property
    def notes(self) -> list[str]:
        """What the data say of themselves, such as that the voices are synthetic."""
        return [line for _, line in read_lines(self.data / "notes")] if (self.data / "notes").is_file() else []

    def require_stages_before(self, stage: int) -> None:
        for earlier in range(stage):
            outputs = self.plan.outputs.values() if earlier else self.checked
            if reasons := [why for output in outputs if output.stage == earlier for why in self._why_stale(output)]:
                raise EigenvoxError(
                    f"stage {stage} cannot start: run from --stage {earlier} ({STAGE_TITLES[earlier]}). "
                    f"What is up to date will be kept.{listing(reasons, most=5)}"
                )

    def estimate(self) -> str:
        """Say what the rest of the run needs, and refuse now what would fail hours later."""
        due: dict[Output, None] = {}
        for output in self.plan.outputs.values():
            stamp = Stamp(output.directory)
            if not stamp or stamp.changed_options(output.planned["options"]) or due.keys() & output.needs:
                due[output] = None
        for output in reversed(self.plan.outputs.values()):  # What was cleaned comes back where it is read.
            if output in due:
                due |= dict.fromkeys(needed for needed in output.needs if Stamp(needed.directory).is_cleaned)
        costs = {output.name: output.cost for output in due if output.stage <= self.run.stop_stage}
        if not costs:
            return ""
        largest = max(costs, key=lambda name: costs[name].memory)
        self.launcher.require_memory(costs[largest], largest)
        passing = max(cost.passing + cost.accumulator * self.launcher.job_count(cost) for cost in costs.values())
        disk, free = math.fsum(cost.disk for cost in costs.values()) + passing, shutil.disk_usage(self.exp).free
        if disk > free:
            raise EigenvoxError(
                f"the run needs about {amount(disk)} of disk, and {self.exp} has {amount(free)}. "
                "Free some, name another --exp, or lower --max-subspace-utts, --max-stats-gib or --num-gauss."
            )
        memory = amount(costs[largest].memory)
        needs = f"The run needs up to about {amount(disk)} of disk, and {memory} of memory for a job."
        return " ".join([needs, *audio_to_embed(output for output in due if output.name in costs)])

    def _checked(self, label: str, data: Path) -> Output:
        trains = label == "data" and not self.model
        parts = PARTS if trains else PARTS[1:]
        maps = {system.phone_map for system in self.systems.values() if trains and system_for(system).uses_phones}
        listed_by = [system.embeddings for system in self.systems.values() if not system_for(system).hears_audio]
        embeddings = listed_by[0] if len(listed_by) == len(self.systems) else ""
        # A network is trained already, so upsampled training audio cannot spoil it.
        rates = [system.sample_rate for system in self.systems.values() if system.method != "network" or not trains]
        options: dict[str, object] = {
            "embeddings": embeddings,
            "parts": ",".join(parts),
            "channel": self.run.channel,
            "use_feats": self.run.use_feats,
            "sample_rate": max(rates, default=0),
            "#data": digest([stamps.state(path) for path in corpus_files(data, parts, embeddings)]),
        }
        return Output(
            "checked",
            label,
            options,
            {"data": data, "phone_maps": sorted(maps)},
            directory=self.exp / "checked" / label,
        )

    def _why_stale(self, output: Output) -> Iterator[str]:
        """Also covers the directories that a line added to run.sh has put before this one."""
        if not Stamp(output.directory) and not any(output.directory.glob("[!.]*")):
            yield f"{output.name} has not been made"
        for directory in [output.directory, *output.directory.parent.glob(f"{output.directory.name}?*")]:
            stamp = Stamp(directory)
            is_its = stamp and (directory == output.directory or _feeds(stamp, output))
            if is_its and (reason := stamp.why_stale(output.planned["options"])):
                yield f"{output.name} {reason}"


def _feeds(stamp: Stamp, output: Output) -> bool:
    is_its_kind = stamp.plan.get("name") == output.name
    return is_its_kind and stamp.directory.resolve() in [made.directory for made in stamps.lineage([output.directory])]
