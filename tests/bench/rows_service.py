"""The `eigenvox` command, as whole processes, with the default conf's model; and a network beside sherpa-onnx."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import inputs
from measure import HERE, ROOT, Bench, SkippedError, Usage
from results import Result
from rows_recipe import wav_data

LONG_RECORDING_MIB = 400e6 / 2**20
TRIES = 5
NETWORK_UTTERANCES = 24


def _eigenvox(recipe: Path, *words: object) -> list[object]:
    """Exit status 3, a rejection, is no failure."""
    line = '. "$0/path.sh"; eigenvox "$@" || [ $? = 3 ]'
    return ["env", "-u", "PYTHONPATH", "bash", "-c", line, recipe, *words]


def _best(bench: Bench, command: list[object]) -> Usage:
    return min((bench.once(command) for _ in range(TRIES)), key=lambda usage: usage.cpu)


def service(bench: Bench) -> Iterator[Result]:
    data, scratch = wav_data(bench), bench.scratch
    files = [line.split(maxsplit=1)[1] for line in (data / "enroll/wav.scp").read_text().splitlines()[:4]]
    times = {}
    for side, recipe in {"ours": ROOT, **({"released": bench.released} if bench.released else {})}.items():
        bench.once([recipe / "run.sh", "--data", data, "--exp", scratch / side])
        bench.once(_eigenvox(recipe, "enroll", scratch / side / "model", scratch / f"{side}.enrolment", *files[1:]))
        times[side] = _best(
            bench, _eigenvox(recipe, "verify", scratch / side / "model", scratch / f"{side}.enrolment", files[0])
        )
    model, enrolment = scratch / "ours/model", scratch / "ours.enrolment"
    megabytes = sum(path.stat().st_size for path in model.rglob("*")) / 1e6
    checks: dict[str, bool | None] = {"a model under 100 MB": megabytes < 100}
    yield Result(
        "verify",
        "one utterance",
        times["ours"],
        times.get("released"),
        "0.2.0",
        1 / 1.3,
        checks=checks,
        note=f"the model has {megabytes:.0f} MB",
    )

    copies = [shutil.copy(enrolment, scratch / f"{number}.enrolment") for number in range(bench.scale.enrolments)]
    among = _best(bench, _eigenvox(ROOT, "identify", model, files[0], *copies))
    yield Result("identify", f"{len(copies):,} enrolments", among, times["ours"], "verify", 0.5)
    yield Result(
        "enroll-all",
        "enroll/ of --data",
        bench.once(_eigenvox(ROOT, "enroll-all", model, data / "enroll", scratch / "all")),
    )

    long, hours = (
        inputs.generated(bench, "joined", data=data, hours=bench.scale.long_hours),
        f"{bench.scale.long_hours:g} hours",
    )
    features = ["steps/compute_features.py", long / "wav.scp", f"ark:{scratch / 'feats.ark'}"]
    yield Result("features of one recording", hours, bench.once(features), most_mib=LONG_RECORDING_MIB)
    verify = _eigenvox(ROOT, "verify", model, enrolment, long / "long.wav")
    yield Result("verify of one recording", hours, bench.once(verify), most_mib=LONG_RECORDING_MIB)
    short = inputs.generated(bench, "joined", data=data, hours=bench.scale.long_hours / 6) / "long.wav"
    yield Result(
        "find",
        f"{10 * bench.scale.long_hours:g} minutes, 5 enrolments",
        bench.once(_eigenvox(ROOT, "find", model, short, *copies[:5])),
    )


def network(bench: Bench) -> Iterator[Result]:
    """Whole processes, in turns. SHERPA_PYTHON names a Python that has sherpa-onnx and soundfile."""
    file, python = os.environ.get("EIGENVOX_TEST_NETWORK"), os.environ.get("SHERPA_PYTHON")
    if not file:
        raise SkippedError("needs EIGENVOX_TEST_NETWORK, the path of an ONNX file with sherpa-onnx's metadata")
    lines, scp = (wav_data(bench) / "train/wav.scp").read_text().splitlines(keepends=True), bench.scratch / "wav.scp"
    chosen = lines[:: max(1, len(lines) // NETWORK_UTTERANCES)][:NETWORK_UTTERANCES]
    scp.write_text("".join(chosen))
    bench.once(["steps/import_network.py", "--network", file, stored := bench.scratch / "network"])
    job = ["steps/make_embeddings.py", "--as-job", "--part", stored, "--write-num-frames", bench.scratch / "frames"]
    sides = [[*job, scp, f"ark:{bench.scratch / 'embeddings.ark'}"]]
    sides += [[python, HERE / "sherpa_embeddings.py", file, scp]] if python and not bench.ours_only else []
    turns = [[bench.once(command) for command in sides] for _ in range(bench.repeats)]
    ours, *peer = (min(usages, key=lambda usage: usage.cpu) for usages in zip(*turns, strict=True))
    yield Result("network embeddings", f"{len(chosen)} utterances", ours, next(iter(peer), None), "sherpa-onnx", 1)

    bench.once(_eigenvox(ROOT, "pretrained", "--network", file, model := bench.scratch / "ready"))
    first, *others = (line.split(maxsplit=1)[1].strip() for line in chosen[:2])
    bench.once(_eigenvox(ROOT, "enroll", model, enrolment := bench.scratch / "ready.enrolment", *others))
    yield Result(
        "verify, ready model", "one utterance", _best(bench, _eigenvox(ROOT, "verify", model, enrolment, first))
    )
    for hours in (bench.scale.long_hours / 18, bench.scale.long_hours):
        long = inputs.generated(bench, "joined", data=wav_data(bench), hours=hours) / "long.wav"
        usage = bench.once(_eigenvox(ROOT, "diarize", model, long))
        yield Result("diarize, ready model", f"{60 * hours:g} minutes", usage, most_mib=1000)
