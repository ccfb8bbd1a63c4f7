"""Stamped outputs. Resuming, refusing stale results and sharing between experiments all follow from the stamp.

A product lives in EXP/store/<kind>-<key>, where the key is a hash of its settings and of its inputs' keys.
Other settings mean another directory, so no job, however late, can mix old with new. A finished product
also gets a link with a readable name, such as EXP/ubm/pooled.
"""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from eigenvox import log
from eigenvox.io.files import digest, read_json, write_json, write_text
from eigenvox.options import spell
from eigenvox.recipe import logs
from eigenvox.recipe.workspace import Workspace
from eigenvox.sizes import Cost

STAMP = "stamp.json"
STAGES = (
    "checked data",
    "features, phones",
    "UBM",
    "statistics",
    "subspaces",
    "vectors, models",
    "scores",
    "results, report",
)
STAGE_OF = {"checked": 0, "features": 1, "phones": 1, "ubm": 2, "stats": 3, "subspaces": 4, "vectors": 5}
STAGE_OF |= {"scoring": 6, "analysis": 7}

Stamp = dict[str, Any]


@dataclass(eq=False)
class Product:
    kind: str
    label: str
    settings: dict[str, Any]  # all that it depends on but its inputs, with digests for tables
    inputs: Sequence["Product"]
    build: Callable[[Workspace], None]
    cost: Cost = field(default_factory=Cost)
    rounds: int = 1  # how many times the cost is paid
    notices: list[str] = field(default_factory=list)
    for_calibration: bool = False  # made for a fold alone, and so left out of the report
    directory: Path = field(default_factory=Path)  # the store sets this and the stamp
    stamp: Stamp | None = None

    def __truediv__(self, name: str) -> Path:
        return self.directory / name

    @cached_property
    def key(self) -> str:
        return digest([self.kind, self.settings, [product.key for product in self.inputs]])

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.label}"

    @property
    def stage(self) -> int:
        return STAGE_OF[self.kind]


class Store:
    def __init__(self, exp: Path, shared: Path | None = None, code: str = "", redo_from: int | None = None) -> None:
        """From stage `redo_from` on, what other `code` made is out of date too."""
        self.exp, self.shared, self.code, self.redo_from = exp, shared, code, redo_from
        self.products: dict[str, Product] = {}
        self._links: dict[str, Product] = {}

    def add(self, product: Product, variant: str = "") -> Product:
        """The one product with this key, looked up. `variant` tells it from others of its name."""
        known = self.products.setdefault(product.key, product)
        if known is not product:
            self._links.setdefault(product.name, known)  # as when enroll/ and test/ hold the same audio
            return known
        for suffix in (variant or product.key, product.key):
            if product.name in self._links:
                product.label += f"-{suffix}"
        self._links[product.name] = product
        own = self.exp / "store" / f"{product.kind}-{product.key}"
        product.directory = own
        for directory in [own, *([self.shared / "store" / own.name] if self.shared else [])]:
            if self._is_current(product, stamp := read_stamp(directory)):
                product.directory, product.stamp = directory, stamp
                break
        return product

    def make(self, product: Product, work: Workspace) -> None:
        begun = {"settings": product.settings, "code": self.code, "inputs": self._builds(product.inputs)}
        begun["build"] = digest([product.key, begun])
        earlier = read_stamp(product.directory)
        if earlier.get("build") != begun["build"]:
            if earlier:
                shutil.rmtree(product.directory)
            write_json(product / STAMP, begun)
        started = time.time()
        product.build(work)
        work.tidy()
        job_logs = sorted((product / "log").glob("*.log"))
        notices = [*work.notices, *(line for path in job_logs for line in logs.marked(path, log.NOTICE))]
        stamp = begun | {"place": str(product.directory.resolve()), "period": [started, time.time()]}
        stamp |= {"notices": notices, "usage": logs.usage(job_logs), "training": logs.training(product / "log")}
        write_json(product / STAMP, stamp)
        product.stamp = stamp

    def link(self, kind: str) -> None:
        """Name the finished products of a kind, and remove those that they replace."""
        for name, product in self._links.items():
            link, target = self.exp / name, os.path.relpath(product.directory.resolve(), (self.exp / kind).resolve())
            if product.kind == kind and not (link.is_symlink() and str(link.readlink()) == target):
                link.parent.mkdir(exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(target)
        used = {link.resolve().name for link in (self.exp / kind).glob("*")}
        used |= {product.directory.name for product in self.products.values()}
        for directory in (self.exp / "store").glob(f"{kind}-*"):
            if directory.name not in used:
                (directory / STAMP).unlink(missing_ok=True)  # first, so that half of it never passes for whole
                shutil.rmtree(directory, ignore_errors=True)

    def why_missing(self, product: Product) -> str:
        before = read_stamp(self.exp / product.name).get("settings", {})
        changes = [
            f"its {name.strip('#')} changed"
            if name.startswith("#")
            else f"--{name.replace('_', '-')} was {spell(before[name])} and is now {spell(value)}"
            for name, value in json.loads(json.dumps(product.settings, default=str)).items()
            if before.get(name, value) != value
        ]
        return f"{product.name} " + (f"is out of date: {'; '.join(changes)}" if changes else "has not been made")

    def _is_current(self, product: Product, stamp: Stamp) -> bool:
        redo = self.redo_from is not None and product.stage >= self.redo_from and stamp.get("code") != self.code
        return "period" in stamp and stamp["inputs"] == self._builds(product.inputs) and not redo

    def _builds(self, products: Iterable[Product]) -> list[str | None]:
        return [product.stamp["build"] if product.stamp else None for product in products]


def read_stamp(directory: Path) -> Stamp:
    return read_json(directory / STAMP) if (directory / STAMP).is_file() else {}


def follow_move(exp: Path) -> None:
    """An scp holds absolute paths, so after `mv` or `cp -r` they must point to the new place."""
    for directory in (exp / "store").glob("*"):
        stamp, place = read_stamp(directory), str(directory.resolve())
        if stamp.get("place", place) != place:
            for scp in directory.glob("*.scp"):
                write_text(scp, scp.read_text(encoding="utf-8").replace(f" {stamp['place']}/", f" {place}/"))
            write_json(directory / STAMP, stamp | {"place": place})
