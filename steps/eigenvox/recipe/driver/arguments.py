"""The command line of run.sh."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from eigenvox.cli import add_option, refuse_unknown
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.driver.claim import earlier_run
from eigenvox.recipe.planning.config import OPTIONS, RUN_OPTIONS, SYSTEM_OPTIONS, Config
from eigenvox.store.hub import HUB

DESCRIPTION = """From audio to speaker verification scores.

stages:  0 checked data   1 features, phones   2 UBM   3 statistics
         4 subspaces      5 vectors, models    6 scores   7 results, report

Every option is also a line of a conf file, where --num-gauss is num_gauss.
The defaults below hold where the conf says nothing."""


def configure(words: Sequence[str]) -> tuple[Config, Path]:
    """The settings, and the conf file that they came from. Typed paths start where run.sh was called."""
    caller = Path(os.environ.get("EIGENVOX_CALLER", ".")).absolute()
    parser = argparse.ArgumentParser(
        "./run.sh",
        "%(prog)s [options]",
        DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--config", metavar="PATH", help="default: conf/default.conf with --data, or conf/demo.conf")
    for title, options in (("the run", RUN_OPTIONS), ("systems", SYSTEM_OPTIONS)):
        group = parser.add_argument_group(title)
        for option in options.values():
            action = add_option(group, option)
            if option.name == "dry_run":
                action.nargs, action.const = "?", "true"
    refuse_unknown(words, list(OPTIONS.values()))
    given = vars(parser.parse_args(words))

    named = given.pop("config")
    typed = {name: texts[-1] for name, texts in given.items() if texts}
    for name, text in typed.items():
        if text and (OPTIONS[name].kind is Path or (name == "network" and not text.startswith(HUB))):
            typed[name] = str(_from_recipe(caller / text))
    if others := typed.get("other_scores"):
        typed["other_scores"] = ",".join(str(_from_recipe(caller / name)) for name in others.split(","))
    if typed.get("exp") and not named and not typed.keys() & {"data", "model"}:
        before = earlier_run(Path(typed["exp"]))
        if "options" in before:
            print(f"Going on with the options of: {before['command']}", flush=True)
            typed, named = before["options"] | typed, Path(before["conf"]).absolute()
    conf = Path("conf/default.conf" if typed.keys() & {"data", "model"} else "conf/demo.conf")
    if named:
        conf = _from_recipe(caller / named) if (caller / named).exists() else Path(named)
    config = Config(typed=typed)
    config.read(conf)
    values = config.values | typed
    if values.get("model") and (
        fixed := sorted(typed.keys() & {*SYSTEM_OPTIONS, "systems", "final", "calibrate"} - {"extractor"})
    ):
        raise EigenvoxError(f"{OPTIONS[fixed[0]].flag} cannot change a trained --model")
    if not values.get("exp"):
        data = Path(values.get("data") or "demo").name
        typed["exp"] = f"exp/scored_{data}" if values.get("model") else f"exp/{conf.stem}"
    _check(config)
    return config, conf


def _from_recipe(path: Path) -> Path:
    """Relative where it lies in the recipe, so that the recipe's own path stays out of commands."""
    absolute = Path(os.path.normpath(path.parent.resolve() / path.name))
    return absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute


def _check(config: Config) -> None:
    run = config.run
    assert run.exp and config.final  # reading them finds their faults
    for name in ("data", "dev", "model", "share"):
        directory = getattr(run, name)
        if directory and not directory.is_dir():
            raise EigenvoxError(f"--{name} {directory} is not a directory")
        if directory and name != "share" and run.exp.resolve().is_relative_to(directory.resolve()):
            raise EigenvoxError(f"--exp {run.exp} lies in --{name}, which is never written to")
    if (run.stage or 0) > run.stop_stage:
        raise EigenvoxError(f"--stage {run.stage} is after --stop-stage {run.stop_stage}")
