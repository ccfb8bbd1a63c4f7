"""The rows' inputs. Each is made when first asked for. All but our models stay in <work>/inputs."""

import json
import zlib
from pathlib import Path

from measure import HERE, Bench


def generated(bench: Bench, function: str, **arguments: object) -> Path:
    words = json.dumps(arguments, default=str)
    return bench.cached(function, lambda out: [["python3", HERE / "generate.py", function, out, words]])


def aliased(bench: Bench, scp: Path, count: int) -> Path:
    """An scp of `count` keys, which go round the entries of this one."""
    entries = [line.split(maxsplit=1)[1] for line in scp.read_text().splitlines()]
    path = bench.scratch / f"{scp.parent.name}-{scp.stem}-{count}.scp"
    path.write_text("".join(f"u{number:06} {entries[number % len(entries)]}\n" for number in range(count)))
    return path


def frames(bench: Bench, length: int = 0) -> Path:
    """feats.scp, and ubm.dubm, which is the same for every length."""
    s = bench.scale
    return generated(bench, "frames", gaussians=s.gaussians, dim=s.dim, count=s.distinct, length=length or s.frames)


def feats(bench: Bench, count: int, length: int = 0) -> str:
    return f"scp:{aliased(bench, frames(bench, length) / 'feats.scp', count)}"


def dubm(bench: Bench) -> Path:
    return frames(bench) / "ubm.dubm"


def ubm(bench: Bench) -> Path:
    return bench.for_this_run("ubm", lambda out: [["steps/import_ubm.py", dubm(bench), out / "ubm.npz"]]) / "ubm.npz"


def stats(bench: Bench, count: int) -> str:
    command = ["steps/compute_stats.py", ubm(bench), f"scp:{frames(bench)}/feats.scp"]
    name = f"stats-{zlib.crc32(ubm(bench).read_bytes()):08x}"  # statistics name the UBM that made them
    made = bench.cached(name, lambda out: [[*command, f"ark,scp:{out}/stats.ark,{out}/stats.scp"]])
    return f"scp:{aliased(bench, made / 'stats.scp', count)}"


def subspace(bench: Bench, kind: str, rank: int) -> Path:
    command = ["steps/init_subspace.py", f"--kind={kind}", f"--rank={rank}", ubm(bench)]
    return bench.for_this_run(kind, lambda out: [[*command, out / "0.npz"]]) / "0.npz"


def kaldi_extractor(bench: Bench) -> Path:
    options = [f"--ivector-dim={bench.scale.rank}", "--use-weights=false"]
    made = bench.cached(
        "extractor",
        lambda out: [
            ["gmm-global-to-fgmm", dubm(bench), out / "full"],
            ["ivector-extractor-init", *options, out / "full", out / "0.ie"],
        ],
    )
    return made / "0.ie"


def vectors(bench: Bench, models: int, tests: int, sparse: bool = False) -> Path:
    return generated(bench, "vectors", dim=bench.scale.vector_dim, models=models, tests=tests, sparse=sparse)


def voices(bench: Bench) -> Path:
    options = [f"--train-speakers={bench.scale.voices}", "--eval-speakers=8"]
    return bench.cached("voices", lambda out: [["local/make_demo.py", *options, out / "data"]]) / "data"


def audio(bench: Bench, rate: int) -> Path:
    return generated(bench, "audio", voices=voices(bench), rate=rate, seconds=bench.scale.recording_seconds)


def wav_scp(bench: Bench, rate: int, length: int) -> Path:
    """The scale's amount of audio, in files of this many seconds."""
    return aliased(bench, audio(bench, rate) / f"{length}s.scp", bench.scale.audio_seconds // length)


def segmented(bench: Bench, count: int, length: float) -> Path:
    recording = audio(bench, 16000) / f"{bench.scale.recording_seconds}s-0.wav"
    return generated(
        bench, "segmented", voices=voices(bench), recording=recording, count=count, length=length, recordings=20
    )
