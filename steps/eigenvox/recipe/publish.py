"""Copy what users take away from the store to the top of the experiment: scores, results and the model."""

from collections.abc import Mapping
from pathlib import Path

from eigenvox.io.files import copy_file, read_json, write_json
from eigenvox.io.manifest import SCORED_BY
from eigenvox.recipe import logs
from eigenvox.recipe.plan import SCORES, Plan
from eigenvox.recipe.products import Product
from eigenvox.recipe.results import REPORTS
from eigenvox.recipe.stored import write_model

PUBLISHED = "store/published.json"  # which build each file is a copy of; files that are not in it are the user's


def scores(exp: Path, plan: Plan) -> None:
    files = {f"{SCORES}/{name}": (product, SCORES) for name, product in plan.scores.items()}
    files["trials"] = (plan.corpus.checked, "trials")
    published = _published(exp)
    wanted = {name: _build(product) for name, (product, _) in files.items()}
    if wanted != {name: build for name, build in published.items() if name not in REPORTS}:
        for name in published.keys() - wanted.keys():  # those of other systems, and the results of other scores
            (exp / name).unlink(missing_ok=True)
            del published[name]
    _copy(exp, files, published)
    write_json(exp / SCORED_BY, plan.manifest and plan.manifest.identity)


def results(exp: Path, plan: Plan, report: Product, notes: list[str]) -> str:
    """Gives the closing words of the run."""
    _copy(exp, {name: (report, name) for name in REPORTS}, _published(exp))
    made = [exp / name for name in REPORTS]
    if not plan.manifest:
        write_model(exp / "model", {name: plan.chains[name] for name in plan.final}, plan.calibration)
        made.append(exp / "model")
    return "\n".join(
        ["", logs.output(report / "log/evaluate_scores.log"), "", *notes, f"See {', '.join(map(str, made))}"]
    )


def _copy(exp: Path, files: Mapping[str, tuple[Product, str]], published: dict[str, str]) -> None:
    stale = [
        name
        for name, (product, _) in files.items()
        if published.get(name) != _build(product) or not (exp / name).exists()
    ]
    write_json(exp / PUBLISHED, published | dict.fromkeys(stale, ""))
    for name in stale:
        product, file = files[name]
        copy_file(product / file, exp / name)
    write_json(exp / PUBLISHED, published | {name: _build(files[name][0]) for name in stale})


def _published(exp: Path) -> dict[str, str]:
    return read_json(exp / PUBLISHED) if (exp / PUBLISHED).exists() else {}


def _build(product: Product) -> str:
    assert product.stamp
    return f"{product.stamp['build']} {product.stamp['period'][1]}"
