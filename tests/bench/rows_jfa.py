"""JFA beside bob.learn.em, which is too slow for the same amounts: its times are scaled to ours."""

import json
from collections.abc import Iterator
from pathlib import Path

import inputs
from measure import HERE, Bench, Command, Usage
from results import JOB_MIB, Result
from scales import UTTERANCES_A_SPEAKER

BOB = "bob.learn.em 3.3.1"
PACKAGES = [BOB.replace(" ", "=="), "scikit-learn<1.6"]


def _bob(bench: Bench, task: str, count: int) -> Usage | None:
    if bench.ours_only:
        return None
    s, out = bench.scale, bench.scratch / "bob.json"
    venv = bench.cached(
        "bob", lambda at: [["python3", "-m", "venv", at], [at / "bin/pip", "install", "--quiet", *PACKAGES]]
    )
    most = s.bob_utterances[1]
    stats = inputs.generated(bench, "stats_array", rspecifier=inputs.stats(bench, most), count=most)
    sizes = [count, s.speaker_rank, s.channel_rank, s.bob_trials]
    whole = bench.once([venv / "bin/python", HERE / "bob_jfa.py", task, stats / "stats.npy", *sizes, out])
    timed = json.loads(out.read_text())
    return Usage(timed["cpu"], timed["wall"], whole.peak_mib)


def _groups(bench: Bench, prefix: str, groups: int, size: int) -> Path:
    path = bench.scratch / f"groups-{prefix}"
    members = (" ".join(f"u{group * size + n:06}" for n in range(size)) for group in range(groups))
    path.write_text("".join(f"{prefix}{group:06} {keys}\n" for group, keys in enumerate(members)))
    return path


def _our_training(bench: Bench, count: int) -> Usage:
    """Like bob's `fit`, this makes the observations of V, U and D, and runs one iteration for each."""
    s, out, stats = bench.scale, bench.scratch, inputs.stats(bench, count)
    speakers = _groups(bench, "s", count // UTTERANCES_A_SPEAKER, UTTERANCES_A_SPEAKER)
    commands: list[Command] = []
    for name, kind, rank, grouping in (
        ("V", "fa", s.speaker_rank, [speakers]),
        ("U", "fa", s.channel_rank, [_groups(bench, "u", count, 1), f"--centre-on={speakers}"]),
        ("D", "diagonal", 1, [speakers, f"--remove={out}/V.npz", f"--remove={out}/U.npz"]),
    ):
        model, observations = inputs.subspace(bench, kind, rank), f"ark:{out}/{name}.ark"
        commands += [
            ["steps/group_stats.py", stats, grouping[0], observations, *grouping[1:]],
            ["steps/acc_subspace.py", model, observations, out / "acc"],
            ["steps/update_model.py", model, out / "acc", out / f"{name}.npz"],
        ]
    return bench.ours(*commands)


def training(bench: Bench) -> Iterator[Result]:
    s = bench.scale
    few, more = s.bob_utterances
    first, second = _bob(bench, "train", few), _bob(bench, "train", more)
    peer, note = None, ""
    if first and second:
        each = max(second.cpu - first.cpu, 0) / (more - few)
        peer = second.times(1 + each * (s.utterances - more) / second.cpu)
        note = f"bob's time is extrapolated from {few} and {more} utterances: {1000 * each:.1f} ms for each more"
    sizes = f"utterances, {UTTERANCES_A_SPEAKER} a speaker; V {s.speaker_rank}, U {s.channel_rank} and D"
    ours = _our_training(bench, s.utterances)
    yield Result("JFA iteration", f"{s.utterances:,} {sizes}", ours, peer, BOB, 20, JOB_MIB, note=note)
    if second:
        note = "the same input on both sides; bob's start is left out"
        yield Result("JFA iteration, few", f"{more} {sizes}", _our_training(bench, more), second, BOB, note=note)


def scoring(bench: Bench) -> Iterator[Result]:
    s, out = bench.scale, bench.scratch
    models, tests = s.jfa_trials
    with (out / "trials").open("w") as trials:
        trials.writelines(f"m{model:06} u{test:06}\n" for model in range(models) for test in range(tests))
    apply = ["steps/apply_jfa.py", f"--remove={inputs.subspace(bench, 'fa', s.channel_rank)}"]
    enrol = [f"--keep={inputs.subspace(bench, 'fa', s.speaker_rank)}", f"--spk2utt={_groups(bench, 'm', models, 1)}"]
    tables = [f"--models=ark:{out}/models", f"--tests=ark:{out}/tests"]
    ours = bench.ours(
        [*apply, *enrol, inputs.stats(bench, models), f"ark:{out}/models"],
        [*apply, inputs.stats(bench, tests), f"ark:{out}/tests"],
        ["steps/score_trials.py", *tables, out / "trials", out / "scores"],
    )
    peer, note = _bob(bench, "score", s.bob_utterances[1]), "ours includes enrolment"
    if peer:
        note += f"; bob's is scaled from {s.bob_trials} calls of `score`, each of which finds the channel"
        peer = peer.times(models * tests / s.bob_trials)
    yield Result("JFA scoring", f"{models:,} models x {tests:,} tests", ours, peer, BOB, 1000, JOB_MIB, note=note)
