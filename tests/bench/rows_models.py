"""The UBM, statistics, dictionaries and i-vectors, at the paper's size."""

from collections.abc import Iterator
from functools import cache

import inputs
from measure import Bench, Usage
from results import JOB_MIB, Result
from scales import Scale


def _amount(s: Scale, count: int) -> str:
    shared = f" ({s.distinct:,} distinct)" if count > s.distinct else ""
    return f"{count:,} utterances{shared} of {s.frames:,} frames"


def _likelihood_flops(s: Scale, count: int) -> float:
    return 2 * count * s.frames * s.gaussians * (2 * s.dim + 1)


def _factor_flops(s: Scale, passes: int) -> float:
    """Extraction makes one pass over the packed triangles and the loadings, and the E-step two."""
    triangles, loadings = s.gaussians * s.rank * (s.rank + 1), 2 * s.gaussians * s.dim * s.rank
    cholesky = s.rank**3 if passes == 2 else s.rank**3 / 3
    return s.dim * triangles + s.utterances * (passes * (triangles + loadings) + cholesky)


def ubm(bench: Bench) -> Iterator[Result]:
    s, out = bench.scale, bench.scratch
    model, dubm, feats = inputs.ubm(bench), inputs.dubm(bench), inputs.feats(bench, s.ubm_utterances)
    ours = bench.ours(
        ["steps/acc_ubm.py", model, feats, out / "acc"], ["steps/update_model.py", model, out / "acc", out / "1.npz"]
    )
    accumulate = [dubm, feats, out / "kaldi.acc"]
    update = ["gmm-global-est", "--remove-low-count-gaussians=false", dubm, out / "kaldi.acc", out / "1.dubm"]
    peer = bench.kaldi(["gmm-global-acc-stats", *accumulate], update)
    amount = _amount(s, s.ubm_utterances)
    yield Result(
        "UBM EM iteration", amount, ours, peer, target=8, most_mib=JOB_MIB,
        flops=_likelihood_flops(s, s.ubm_utterances), facts={"frames": s.ubm_utterances * s.frames},
    )  # fmt: skip
    if selection := bench.kaldi(["gmm-gselect", "--n=30", dubm, feats, f"ark:{out}/best"]):
        peer = bench.kaldi(["gmm-global-acc-stats", f"--gselect=ark,s,cs:{out}/best", *accumulate], update)
        note = f"Kaldi's recipes choose the Gaussians once for all iterations, in {selection.cpu:.1f} s more"
        yield Result("UBM EM iteration, preselected", amount, ours, peer, "Kaldi, 30 Gaussians", note=note)


@cache
def _kaldi_posteriors(bench: Bench) -> Usage | None:
    given = [inputs.dubm(bench), inputs.feats(bench, bench.scale.distinct)]
    out = f"ark,scp:{bench.kept}/post.ark,{bench.kept}/post.scp"
    return bench.kaldi(["gmm-global-get-post", "--n=20", "--min-post=0.025", *given, out])


def _kaldi_inputs(bench: Bench) -> list[object]:
    _kaldi_posteriors(bench)
    count = bench.scale.utterances
    posteriors = inputs.aliased(bench, bench.kept / "post.scp", count)
    return [inputs.kaldi_extractor(bench), inputs.feats(bench, count), f"scp,s,cs:{posteriors}"]


def stats(bench: Bench) -> Iterator[Result]:
    s = bench.scale
    feats = inputs.feats(bench, s.distinct)
    ours = bench.ours(["steps/compute_stats.py", inputs.ubm(bench), feats, f"ark:{bench.scratch}/stats"])
    kept = (inputs.frames(bench) / "posteriors").read_text()
    yield Result(
        "features to statistics", _amount(s, s.distinct), ours, _kaldi_posteriors(bench),
        "Kaldi, posteriors alone", target=2.5, most_mib=JOB_MIB, flops=_likelihood_flops(s, s.distinct),
        facts={"frames": s.distinct * s.frames}, note=f"a frame has {kept} posteriors over 1% of its best",
    )  # fmt: skip


@cache
def _our_iteration(bench: Bench, kind: str) -> tuple[Usage, Usage, dict[str, float]]:
    s, accumulator = bench.scale, bench.scratch / f"{kind}.acc"
    model = inputs.subspace(bench, kind, s.rank)
    start = bench.ours(["steps/acc_subspace.py", model, inputs.stats(bench, 1), accumulator])
    e_step = bench.ours(["steps/acc_subspace.py", model, inputs.stats(bench, s.utterances), accumulator])
    m_step = bench.ours(["steps/update_model.py", model, accumulator, bench.scratch / "1.npz"])
    facts = {"start": start.cpu, "e_step": e_step.cpu, "m_step": m_step.cpu}
    return e_step, m_step, facts | {"accumulator_bytes": accumulator.stat().st_size}


@cache
def _kaldi_iteration(bench: Bench) -> tuple[Usage, Usage] | tuple[None, None]:
    """With one job there is nothing to sum, so Kaldi is spared ivector-extractor-sum-accs."""
    if not bench.with_kaldi:
        return None, None
    given, accumulator = _kaldi_inputs(bench), bench.scratch / "kaldi.acc"
    options = ["--num-threads=1", "--update-variances=false", "--compute-auxf=false"]
    return (
        bench.once(["ivector-extractor-acc-stats", *options, *given, accumulator]),
        bench.once(["ivector-extractor-est", "--num-threads=1", given[0], accumulator, bench.scratch / "1.ie"]),
    )


def _kaldi_total(bench: Bench) -> Usage | None:
    e_step, m_step = _kaldi_iteration(bench)
    return e_step + m_step if e_step and m_step else None


def fa(bench: Bench) -> Iterator[Result]:
    s = bench.scale
    (e_step, m_step, facts), (peer_e, peer_m) = _our_iteration(bench, "fa"), _kaldi_iteration(bench)
    amount = _amount(s, s.utterances)
    yield Result("FA iteration", amount, e_step + m_step, _kaldi_total(bench), target=10, most_mib=JOB_MIB, facts=facts)
    note = "ours reads statistics, and Kaldi makes them from stored posteriors"
    yield Result("FA E-step", amount, e_step, peer_e, flops=_factor_flops(s, 2), note=note)
    yield Result("FA M-step", "one accumulator", m_step, peer_m)


def ppca(bench: Bench) -> Iterator[Result]:
    s = bench.scale
    e_step, m_step, facts = _our_iteration(bench, "ppca")
    ours, amount = e_step + m_step, _amount(s, s.utterances)
    yield Result(
        "PPCA iteration", amount, ours, _kaldi_total(bench), "Kaldi's FA", target=60, most_mib=JOB_MIB,
        flops=4 * s.utterances * s.gaussians * s.dim * s.rank, facts=facts,
    )  # fmt: skip
    fa_e, fa_m, _ = _our_iteration(bench, "fa")
    yield Result("PPCA against our FA", amount, ours, fa_e + fa_m, "our FA", note="the paper reports 4 x")


def ivectors(bench: Bench) -> Iterator[Result]:
    s, out = bench.scale, f"ark:{bench.scratch}/ivectors"
    extract = ["steps/extract_ivectors.py", inputs.subspace(bench, "fa", s.rank)]
    start = bench.ours([*extract, inputs.stats(bench, 1), out])
    stored = bench.ours([*extract, inputs.stats(bench, s.utterances), out])
    ours = bench.ours([*extract, inputs.feats(bench, s.utterances), out, f"--ubm={inputs.ubm(bench)}"])
    peer = extraction = None
    copies, amount = s.utterances // s.distinct, _amount(s, s.utterances)
    if posteriors := _kaldi_posteriors(bench):
        options = ["--num-threads=1", "--compute-objf-change=false"]
        extraction = bench.once(["ivector-extract", *options, *_kaldi_inputs(bench), out])
        peer = posteriors.times(copies) + extraction
    yield Result(
        "features to i-vectors", amount, ours, peer, target=4, most_mib=JOB_MIB,
        flops=_likelihood_flops(s, s.utterances) + _factor_flops(s, 1),
        note=f"Kaldi's posteriors are timed on the distinct utterances, and counted {copies} times",
    )  # fmt: skip
    yield Result(
        "statistics to i-vectors", amount, stored, extraction, "Kaldi, from posteriors",
        flops=_factor_flops(s, 1), facts={"start": start.cpu},
    )  # fmt: skip


def growth(bench: Bench) -> Iterator[Result]:
    s, out = bench.scale, bench.scratch / "out"
    model, dictionary = inputs.ubm(bench), inputs.subspace(bench, "fa", s.rank)

    def commands(count: int) -> dict[str, list[object]]:
        feats = inputs.feats(bench, count, s.growth_frames)
        return {
            "acc_ubm.py": [model, feats, out],
            "compute_stats.py": [model, feats, f"ark:{out}"],
            "acc_subspace.py": [dictionary, inputs.stats(bench, count), out],
            "extract_ivectors.py": [f"--ubm={model}", dictionary, feats, f"ark:{out}"],
        }

    count = s.growth_utterances
    few, many = commands(count), commands(10 * count)
    for step in few:
        small, large = (bench.ours([f"steps/{step}", *words[step]]) for words in (few, many))
        memory, time = large.peak_mib / small.peak_mib, large.cpu / small.cpu
        yield Result(
            f"ten times the utterances, {step}", f"{10 * count:,} against {count:,} utterances", large,
            most_mib=JOB_MIB, checks={"peak within 1.2 x": memory <= 1.2, "time within 10 x": time <= 10},
            note=f"peak {memory:.2f} x, time {time:.1f} x; features have {s.growth_frames} frames",
        )  # fmt: skip
