"""An experiment directory: beginning a run in it, and running its stages."""

import fcntl
import math
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import eigenvox
from eigenvox.errors import EigenvoxError, listing
from eigenvox.io.files import digest, file_digest, read_json, write_json
from eigenvox.io.manifest import Manifest
from eigenvox.io.text import read_lines
from eigenvox.recipe import features, publish, results
from eigenvox.recipe.builder import build, clock
from eigenvox.recipe.config import Config, spelt, system_settings
from eigenvox.recipe.corpus import PARTS, Corpus, checked_data, fingerprint
from eigenvox.recipe.launcher import STEPS, Launcher
from eigenvox.recipe.plan import Plan
from eigenvox.recipe.products import STAGE_OF, STAGES, Product, Store, follow_move
from eigenvox.recipe.sizing import left_open, sized
from eigenvox.settings import SystemSettings
from eigenvox.sizes import GIB
from eigenvox.system import roles_of

RUN_FILE = "run.json"
NO_EFFECT_ON_RESULTS = ("stage", "stop_stage")


def begin(config: Config, conf: Path, words: Sequence[str], lock: int) -> None:
    """Take the lock, and write down the settings and the state of the inputs for the stages to read."""
    run = config.run
    assert run.exp
    try:
        fcntl.flock(
            lock, fcntl.LOCK_EX | fcntl.LOCK_NB
        )  # run.sh keeps the descriptor, so the lock lives and dies with it
    except BlockingIOError:
        raise EigenvoxError(f"another run is using {run.exp}: wait for it, or name another --exp") from None
    except OSError as error:
        raise EigenvoxError(f"{run.exp} cannot be locked ({error}): use a file system mounted with flock") from None
    data = run.data or _demo_data(run.demo_speakers)
    states = {"data": fingerprint(data, PARTS[1:] if run.model else PARTS)}
    if run.dev:
        states["dev"] = fingerprint(run.dev, PARTS[1:])
    scripts = sorted({*Path(eigenvox.__file__).parent.rglob("*.py"), *(path.resolve() for path in STEPS.glob("*.py"))})
    follow_move(run.exp)
    record: dict[str, Any] = {
        "config": asdict(replace(config, typed=config.typed | {"data": str(data)})),
        "states": states,
    }
    record |= {
        "conf": conf,
        "command": shlex.join(["./run.sh", *words]),
        "code": digest(list(map(file_digest, scripts))),
    }
    write_json(run.exp / RUN_FILE, record)


def _demo_data(speakers: int) -> Path:
    data = Path(f"data/demo{speakers}")
    data.parent.mkdir(exist_ok=True)
    with (data.parent / ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (data / "trials").exists():
            print(f"Generating synthetic voices in {data}", flush=True)
            sizes = [f"--train-speakers={speakers}", f"--eval-speakers={max(6, speakers * 2 // 5)}"]
            if subprocess.run([sys.executable, "local/make_demo.py", *sizes, data], check=False).returncode:
                raise EigenvoxError("the demo's voices could not be generated")
    return data


class Experiment:
    def __init__(self, exp: Path) -> None:
        self.exp, self.record = exp, read_json(exp / RUN_FILE)
        self.config = Config(**self.record["config"])
        self.run = self.config.run
        self.store = Store(exp, self.run.share, self.record["code"], self.run.stage)
        self.launcher = Launcher(self.run)
        if self.run.model:
            stored = Manifest.read(self.run.model).settings
            self.systems = {name: system_settings(values) for name, values in stored.items()}
            self.final = list(stored)
        else:
            self.systems, self.final = self.config.systems, self.config.final
        self.checked = [self._checked(label) for label in self.record["states"]]

    def run_stage(self, kinds: Sequence[str]) -> None:
        stage, started = STAGE_OF[kinds[0]], time.monotonic()
        self._require_stages_before(stage)
        self.say(f"Stage {stage}: {STAGES[stage]}")
        if stage:
            self._prepare(stage)
        products = [product for product in self.store.products.values() if product.kind in kinds]
        fresh = [product for product in products if not product.stamp]
        with self._shared_decoding(fresh):
            build(products, self.store, self.launcher, self.say)
        for kind in kinds:
            self.store.link(kind)
        for notice in self._notices() if stage == 1 else results.notices_of(p for p in fresh if not p.for_calibration):
            self.say(f"  {notice}")
        self.say(f"  done in {clock(time.monotonic() - started)}" if fresh else "  up to date")
        if stage == STAGE_OF["scoring"]:
            publish.scores(self.exp, self.plan)
        if stage == STAGE_OF["analysis"]:
            self.say(publish.results(self.exp, self.plan, self.report, self._notes()))

    def say(self, message: str) -> None:
        print(message, flush=True)
        with (self.exp / "run.log").open("a", encoding="utf-8") as log:
            print(time.strftime("%F %T"), message, file=log)

    @cached_property
    def plan(self) -> Plan:
        corpora = [Corpus(product, "dev_" if product.label == "dev" else "") for product in self.checked]
        systems = {
            name: settings if self.run.model else sized(settings, corpora) for name, settings in self.systems.items()
        }
        return Plan(self.store, self.run, systems, self.final, corpora[0], corpora[1] if self.run.dev else None)

    @cached_property
    def report(self) -> Product:
        plan, base = self.plan, spelt(self.config.base)
        whole_run = {name: value for name, value in spelt(self.run).items() if name not in NO_EFFECT_ON_RESULTS}
        left_out = [name for name in self.config.system_lines if name not in plan.systems and not self.run.model]
        description = {
            "title": f"{self.exp.name}: {self.record['conf']} on {self.run.data}",
            "command": self.record["command"],
            "settings": whole_run | base,
            "systems": {name: dict(spelt(settings).items() - base.items()) for name, settings in plan.systems.items()},
            "data": plan.corpus.summary["parts"],
            "notices": self._notices(),
            "skipped": [f"{name}: left out by --systems" for name in left_out],
        }
        return results.report(plan, description)

    def _checked(self, label: str) -> Product:
        directory = getattr(self.run, label)
        trains = label == "data" and not self.run.model
        needs = {
            "parts": ",".join(PARTS if trains else PARTS[1:]),
            "channel": self.run.channel,
            "use_feats": self.run.use_feats,
            "sample_rate": max(settings.sample_rate for settings in self.systems.values()),
        }
        maps = sorted({settings.phone_map for settings in self.systems.values() if trains and _uses_phones(settings)})
        return self.store.add(checked_data(label, directory, self.record["states"][label], needs, maps))

    def _require_stages_before(self, stage: int) -> None:
        missing = [product for product in self.checked if not product.stamp]
        if stage and not missing:
            missing = [product for product in (*self.report.inputs, self.report) if not product.stamp]
        if earlier := [product for product in missing if product.stage < stage]:
            first = min(product.stage for product in earlier)
            reasons = [self.store.why_missing(product) for product in earlier if product.stage == first]
            raise EigenvoxError(
                f"stage {stage} cannot start: run from --stage {first} ({STAGES[first]}). "
                f"What is up to date will be kept.{listing(reasons, most=5)}"
            )

    def _prepare(self, stage: int) -> None:
        """Refuse now what would fail hours later."""
        due = [p for p in self.store.products.values() if not p.stamp and stage <= p.stage <= self.run.stop_stage]
        if not due:
            return
        largest = max(due, key=lambda product: product.cost.memory)
        self.launcher.require_memory(largest.cost, largest.name)
        passing = max(product.cost.accumulator * self.launcher.job_count(product.cost) for product in due)
        disk, free = sum(product.cost.disk for product in due) + passing, shutil.disk_usage(self.exp).free
        if disk > free:
            raise EigenvoxError(
                f"the run needs about {disk / GIB:.1f} GiB of disk, and {self.exp} has {free / GIB:.1f}. "
                "Free some, name another --exp, or lower --max-subspace-utts, --max-stats-gib or --num-gauss."
            )
        if stage == max(1, self.run.stage or 0):
            needs = (math.ceil(10 * size / GIB) / 10 for size in (disk, largest.cost.memory))
            self.say("  The run needs up to about {} GiB of disk, and {} GiB of memory for a job.".format(*needs))

    @contextmanager
    def _shared_decoding(self, fresh: list[Product]) -> Iterator[None]:
        """Keep compressed audio decoded for the length of stage 1, if it is read more than once and there is room."""
        cache, reads = self.exp / "store" / features.DECODED, [p for p in fresh if p.kind == "features"]
        if reads:
            parts = self.plan.corpus.parts.values()
            rates = {product.settings.get("sample_rate", 0) for product in reads}
            size = sum(4 * sum(rates) * 3600 * part.facts["hours"] * part.slow_share for part in parts)
            room = min(self.run.max_stats_gib * GIB, shutil.disk_usage(self.exp).free / 4)
            if len(reads) > len(parts) and 0 < size < room:
                cache.mkdir(exist_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(cache, ignore_errors=True)

    def _notices(self) -> list[str]:
        plan = self.plan
        chosen = [
            f"--{name.replace('_', '-')} {getattr(plan.systems[system], name)}"
            for system, asked in self.systems.items()
            for name in left_open(asked)
        ]
        sizing = [f"Chosen from the data: {' '.join(dict.fromkeys(chosen))}"] if chosen else []
        return list(
            dict.fromkeys(
                [*self._notes(), *plan.corpus.summary["notices"], *self.config.notices, *sizing, *plan.notices]
            )
        )

    def _notes(self) -> list[str]:
        """What the data say of themselves, such as that the voices are synthetic."""
        assert self.run.data
        return [line for _, line in read_lines(self.run.data / "notes")] if (self.run.data / "notes").is_file() else []


def _uses_phones(settings: SystemSettings) -> bool:
    beside = settings.diagonal == "jfa" and "phone" in settings.diagonal_beside
    return "phone" in roles_of(settings) or (settings.method == "jfa" and (settings.phone_first or beside))
