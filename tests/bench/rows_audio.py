"""The front end."""

from collections.abc import Iterator

import inputs
from measure import Bench, Command, Usage
from results import Result

MFCC = ["--num-mel-bins=30", "--num-ceps=24", "--low-freq=20", "--high-freq=-400"]
PLAIN = ["--delta-order=0", "--vad=none", "--feature-norm=none"]


def _features(bench: Bench, rate: int, length: int, *options: str) -> Command:
    scp, out = inputs.wav_scp(bench, rate, length), f"ark:{bench.scratch}/feats"
    return ["steps/compute_features.py", f"--sample-rate={rate}", *MFCC, *options, scp, out]


def _amount(bench: Bench, rate: int, length: int) -> str:
    seconds, distinct = bench.scale.audio_seconds, bench.scale.recording_seconds
    return f"{seconds:,} s ({distinct:,} distinct) in files of {length:,} s, {rate // 1000} kHz"


def _speed(seconds: float, usage: Usage) -> str:
    return f"{seconds / usage.cpu:,.0f} x real time"


def _mfcc(bench: Bench, name: str, rate: int, length: int, target: float | None = None) -> Result:
    ours = bench.ours(_features(bench, rate, length, *PLAIN))
    tables = [f"scp:{inputs.wav_scp(bench, rate, length)}", f"ark:{bench.scratch}/kaldi"]
    peer = bench.kaldi(["compute-mfcc-feats", f"--sample-frequency={rate}", "--dither=0", *MFCC, *tables])
    note = _speed(bench.scale.audio_seconds, ours)
    return Result(name, _amount(bench, rate, length), ours, peer, target=target, note=note)


def mfcc(bench: Bench) -> Iterator[Result]:
    for rate in (16000, 8000):
        yield _mfcc(bench, f"MFCC, {rate // 1000} kHz", rate, 10, target=2)


def lengths(bench: Bench) -> Iterator[Result]:
    for name, length in (("one-second utterances", 1), ("long recordings", bench.scale.recording_seconds)):
        yield _mfcc(bench, f"MFCC, {name}", 16000, length)
        ours = bench.ours(_features(bench, 16000, length))
        note = _speed(bench.scale.audio_seconds, ours)
        yield Result(f"default front end, {name}", _amount(bench, 16000, length), ours, note=note)


def front_end(bench: Bench) -> Iterator[Result]:
    seconds, amount = bench.scale.audio_seconds, _amount(bench, 16000, 10)
    bare = ["--vad=none", "--feature-norm=none"]
    base = bench.ours(_features(bench, 16000, 10, *bare))
    for name, options in {
        "Gaussianisation": ["--vad=none", "--feature-norm=gaussianise"],
        "GMM speech detector": ["--vad=gmm", "--feature-norm=none"],
        "HMM speech detector": ["--vad=hmm", "--feature-norm=none"],
        "default front end": [],
    }.items():
        ours = bench.ours(_features(bench, 16000, 10, *options))
        note = f"{_speed(seconds, ours)}; MFCCs and deltas are {base.cpu:.2f} s of it"
        yield Result(name, amount, ours, note=note, facts={"audio_seconds": seconds})


def phone_stats(bench: Bench) -> Iterator[Result]:
    train, gaussians = inputs.voices(bench) / "train", bench.scale.gaussians
    made = bench.for_this_run(
        "phone-feats",
        lambda out: [
            ["steps/compute_features.py", "--sample-rate=8000", "--num-ceps=22", f"--write-vad=ark:{out}/vad",
             f"--write-num-frames={out}/frames", train / "wav.scp", f"ark:{out}/feats"],
            ["steps/init_ubm.py", f"--num-gauss={gaussians}", f"ark:{out}/feats", out / "ubm.npz"],
        ],
    )  # fmt: skip
    counts = [int(line.split()[1]) for line in (made / "frames").read_text().splitlines()]
    given, out = [made / "ubm.npz", f"ark:{made}/feats"], f"ark:{bench.scratch}/stats"
    phones = [f"ark:{made}/vad", train / "phones.ctm", "conf/phones/arpabet.map"]
    plain = bench.ours(["steps/compute_stats.py", *given, out])
    ours = bench.ours(["steps/compute_phone_stats.py", *given, *phones, out])
    amount = f"{len(counts):,} utterances, {sum(counts):,} speech frames, {gaussians:,} Gaussians"
    note = f"{_speed(sum(counts) / 100, ours)}; plain statistics take {plain.cpu:.2f} s"
    yield Result("phone statistics", amount, ours, note=note)
