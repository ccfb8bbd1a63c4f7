"""Taking possession of an experiment directory: it must be ours, unused by any other run, and of the same corpus."""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

from eigenvox.errors import EigenvoxError, listing
from eigenvox.recipe.planning.outputs import OUTPUT_KINDS, PLAN
from eigenvox.recipe.step.ownership import is_shared
from eigenvox.recipe.step.stamps import RUN_FILE, STAMP, follow_move
from eigenvox.store.files import digest, read_json, write_json
from eigenvox.tables.text import read_lines

REPORTS = ("results.json", "RESULTS.md", "report.html")
FOLDERS = {folder for _, folder in OUTPUT_KINDS.values()}
OUR_NAMES = {*FOLDERS, *REPORTS, PLAN, RUN_FILE, "run.log", "scores", "trials", "model"}
LOCK_SECONDS = 3
REMEMBERED_RECORDINGS = 200
SAME_CORPUS = 0.75  # the share of those that a moved or mended corpus still has


def claim(exp: Path, data: Path, call: dict[str, Any]) -> IO[str]:
    """Gives the lock. Where there are outputs, the `call` that made them stays on record until this one begins."""
    before, recordings = earlier_run(exp), _recordings(data)
    has_begun = any((exp / folder).exists() for stage, folder in OUTPUT_KINDS.values() if stage)
    if has_begun and before["data"] != str(data.resolve()) and not _alike(before["recordings"], recordings):
        raise EigenvoxError(
            f"{exp} belongs to other data, {before['data']}. For {data}, name another --exp. It was made by:\n"
            f"  {before['command']}"
        )
    exp.mkdir(parents=True, exist_ok=True)
    lock = take(exp)
    update_run(exp, ({} if has_begun else call) | {"data": str(data.resolve()), "recordings": recordings})
    return lock


def take(exp: Path) -> IO[str]:
    """Lock an experiment, and follow any move or copy. The lock lasts as long as the process keeps it open."""
    _refuse_borrowed_links(exp, Path(earlier_run(exp).get("place", exp)))
    lock = _locked(exp)
    for stamp in (stamp for folder in FOLDERS for stamp in (exp / folder).glob(f"*/{STAMP}")):
        if not is_shared(stamp.parent):
            follow_move(stamp.parent)
    return lock


def update_run(exp: Path, entries: dict[str, Any]) -> None:
    before = earlier_run(exp)
    if (now := before | entries | {"place": str(exp.resolve())}) != before:
        write_json(exp / RUN_FILE, now)


def demo_data(speakers: int) -> Path:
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


def _refuse_borrowed_links(exp: Path, original: Path) -> None:
    """A link to a roomier disk is written through, and a copy of the experiment has the original's links."""
    outputs = (path for folder in FOLDERS for path in (exp / folder).glob("*") if not is_shared(path))
    for link in filter(Path.is_symlink, [*(exp / name for name in OUR_NAMES), *outputs]):
        name, target = link.relative_to(exp), link.resolve()
        for owner in (original, target.parent):
            if (owner / RUN_FILE).exists() and not owner.samefile(exp) and (owner / name).resolve() == target:
                raise EigenvoxError(
                    f"{link} is a link to {target}, which belongs to {owner}. "
                    f"Remove the link. With --share {owner}, what is the same is read from there."
                )


def _locked(exp: Path) -> IO[str]:
    """A run that was just killed needs a moment to notice it and let go, so wait a little."""
    lock, deadline = (exp / ".lock").open("a"), time.monotonic() + LOCK_SECONDS
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.register_at_fork(after_in_child=lock.close)  # A job that outlives the run must not hold its lock.
            return lock
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise EigenvoxError(f"another run is using {exp}: wait for it, or name another --exp") from None
            time.sleep(0.05)
        except OSError as error:
            raise EigenvoxError(f"{exp} cannot be locked ({error}): use a file system mounted with flock") from None


def earlier_run(exp: Path) -> dict[str, Any]:
    with suppress(OSError, EigenvoxError, AttributeError):
        if {"command", "data", "recordings"} <= (record := read_json(exp / RUN_FILE)).keys():
            return record
    if taken := sorted(name for name in OUR_NAMES if (exp / name).exists()):
        raise EigenvoxError(
            f"{exp} holds files that this version of the recipe did not make, so name a new --exp:{listing(taken)}"
        )
    return {}


def _recordings(data: Path) -> list[str]:
    """Digests of some of the corpus's lines. Any two copies of a corpus choose the same ones."""
    lines = set()
    for table in [*data.glob("*/wav.scp"), *data.glob("*/utt2spk")]:
        with suppress(EigenvoxError, OSError):  # Stage 0 reports it with the other faults.
            lines |= {" ".join(line.split()) for _, line in islice(read_lines(table), 50 * REMEMBERED_RECORDINGS)}
    return sorted(digest(line)[:8] for line in lines)[:REMEMBERED_RECORDINGS]


def _alike(one: list[str], other: list[str]) -> bool:
    return len(set(one) & set(other)) >= SAME_CORPUS * max(len(one), len(other))
