"""Stage 7: the analyses that the experiment's systems allow, and the report."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from eigenvox import sizes
from eigenvox.io.files import digest, file_digest, read_json, write_json
from eigenvox.io.manifest import MODEL
from eigenvox.recipe.chain import Chain
from eigenvox.recipe.config import FINAL, items
from eigenvox.recipe.plan import SCORES, Plan
from eigenvox.recipe.products import STAGES, Product
from eigenvox.recipe.workspace import Workspace
from eigenvox.system import SUBSPACES

REPORTS = ("RESULTS.md", "report.html", "results.json")  # in the order that they are written
ANALYSIS = "analysis.json"
VECTOR_KINDS = {("fa", "fa"): "fa", ("ppca", "ppca_map"): "ppca", ("ppca", "ppca_ml"): "ppca", ("ppca", "fa"): "hybrid"}


def report(plan: Plan, description: dict[str, Any]) -> Product:
    """`description` is what the report says of the run, but for what the products have to tell."""
    corpus, run = plan.corpus, plan.run
    chains = [] if plan.manifest else [chain for chains in plan.chains.values() for chain in chains]
    analyses = {"analyses": dict(_ivector_analyses(chains)), "angles": dict(_angles(chains))}
    products = list(plan.store.products.values())
    tables = [Path(name) for name in items(run.tables)]
    words = [f"--tables={path}" for path in tables] + [
        f"--false-accept-rate={rate}" for rate in items(run.false_accept_rates)
    ]
    if corpus.summary["conditions"]:
        words.append(f"--conditions={corpus.checked / 'conditions'}")
    if corpus.parts["enroll"].has("spk2gender"):
        words.append(f"--model2gender={corpus.parts['enroll'].directory / 'spk2gender'}")
    if plan.calibration:
        words.append(f"--calibrated={FINAL}")
    else:
        description = description | {"final": plan.final[0]}

    def build(work: Workspace) -> None:
        found = {
            name: {gender: read_json(made / ANALYSIS) for gender, made in by.items()} for name, by in analyses.items()
        }
        own = [product for product in products if not product.for_calibration]
        told = {"stages": list(_stages(products)), "training": list(_training(own))}
        notices = [*description["notices"], *notices_of(own)]
        write_json(work / "run.json", description | found | told | {"notices": notices})
        (work / SCORES).mkdir(exist_ok=True)
        for name, scores in plan.scores.items():  # a system is named by its file
            (work / SCORES / name).unlink(missing_ok=True)
            (work / SCORES / name).symlink_to((scores / SCORES).resolve())
        command = ["evaluate_scores.py", *words, f"--run={work / 'run.json'}", corpus.trials]
        work.run(
            "evaluate_scores",
            [*command, *(work / SCORES / name for name in plan.scores), work.directory],
            work / REPORTS[-1],
        )

    settings = {
        "#description": digest([description, list(plan.scores), run.false_accept_rates]),
        "#tables": list(map(file_digest, tables)),
    }
    cost = sizes.evaluation(len(plan.scores), corpus.summary["trials"])
    return plan.store.add(Product("analysis", "report", settings, products, build, cost))


def notices_of(products: Iterable[Product]) -> list[str]:
    """Each once, with the name of the first product that gave it."""
    first: dict[str, str] = {}
    for product in products:
        for notice in (*product.notices, *(product.stamp or {}).get("notices", ())):
            first.setdefault(notice, f"{product.name}: {notice}")
    return list(first.values())


def _ivector_analyses(chains: list[Chain]) -> Iterator[tuple[str, Product]]:
    """Madikeri's Tables 1 and 2, where there are FA, PPCA and hybrid i-vectors to compare."""
    kinds: dict[str, dict[str, Chain]] = {}
    for chain in chains:
        kind = VECTOR_KINDS.get((chain.settings.dictionary, chain.settings.encoding))
        if kind and chain.settings.method == "ivector":
            kinds.setdefault(chain.partition.gender, {}).setdefault(kind, chain)
    for gender, own in kinds.items():
        if len(own) == len(set(VECTOR_KINDS.values())):
            yield gender, _compare(own)


def _compare(chains: dict[str, Chain]) -> Product:
    pool = chains["fa"].partition.pool
    assert pool
    ivectors = {kind: chain.ivectors(pool) for kind, chain in chains.items()}

    def build(work: Workspace) -> None:
        tables = [f"{kind}=scp:{product / 'ivector.scp'}" for kind, product in ivectors.items()]
        work.run(
            "analyse_ivectors",
            ["analyse_ivectors.py", pool.part.directory / "utt2spk", *tables, work / ANALYSIS],
            work / ANALYSIS,
        )

    cost = sizes.backend(chains["fa"].settings.ivector_dim, len(pool.keys) + 5000)
    return chains["fa"].add("analysis", "ivectors", pool.part.digests("utt2spk"), list(ivectors.values()), build, cost)


def _angles(chains: list[Chain]) -> Iterator[tuple[str, Product]]:
    """Between V, U and P, of the first system that uses all three."""
    complete = {chain.partition.gender: chain for chain in reversed(chains) if chain.parts.keys() >= set(SUBSPACES)}
    for gender, chain in complete.items():
        subspaces = [chain.parts[role] for role in SUBSPACES]

        def build(work: Workspace, subspaces: list[Product] = subspaces) -> None:
            work.run(
                "measure_angles",
                ["measure_angles.py", *(part / MODEL for part in subspaces), work / ANALYSIS],
                work / ANALYSIS,
            )

        cost = sizes.Cost(1, sizes.INTERPRETER + 16 * chain.settings.jfa_rank * chain.shape.stats_bytes)
        yield gender, chain.add("analysis", "angles", {}, subspaces, build, cost)


def _stages(products: list[Product]) -> Iterator[dict[str, Any]]:
    for number, name in enumerate(STAGES):
        stamps = [product.stamp for product in products if product.stage == number and product.stamp]
        if stamps:
            usage = {
                figure: [stamp["usage"][figure] for stamp in stamps] for figure in ("cpu_seconds", "jobs", "peak_mib")
            }
            totals = {figure: (max if figure == "peak_mib" else sum)(values) for figure, values in usage.items()}
            yield {
                "stage": number,
                "name": name,
                "wall_seconds": _covered(stamp["period"] for stamp in stamps),
                **totals,
            }


def _covered(periods: Iterable[list[float]]) -> float:
    """Products are made side by side, and perhaps in several runs."""
    total = reached = 0.0
    for start, end in sorted(periods):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _training(products: list[Product]) -> Iterator[dict[str, Any]]:
    for product in products:
        curves, kind = (product.stamp or {}).get("training", {}), product.settings.get("role", "ubm")
        if curves.get("on_sample"):  # other frames than the later iterations', so another curve
            yield {"name": f"{product.name}, first sample", "kind": kind, "objective": curves["on_sample"]}
        if curves.get("objective"):
            yield {"name": product.name, "kind": kind, "objective": curves["objective"], "seconds": curves["seconds"]}
