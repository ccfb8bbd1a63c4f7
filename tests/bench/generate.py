"""Seeded inputs, made in a process of their own. Usage: generate.py FUNCTION OUT JSON_ARGUMENTS"""

import json
import shutil
import sys
import zlib
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scales import UTTERANCES_A_SPEAKER

from eigenvox.arrays import Array
from eigenvox.tables.archives import read_arrays, write_arrays
from eigenvox.tables.datadir import read_data_dir, write_data_dir
from eigenvox.tables.dubm import write_dubm
from eigenvox.tables.text import invert, read_table, write_table

# At 1,024 Gaussians and 44 dimensions, a frame of LibriSpeech has six posteriors over 1% of its best.
POSTERIORS, FLOOR = 6, 0.01
SPREAD_DIMS = 6  # as in speech, a few directions tell the Gaussians apart, so each has near neighbours
SPEAKER_OFFSET, UTTERANCE_OFFSET = 0.25, 0.15  # standard deviations
TESTS_A_SPARSE_MODEL = 10


def frames(out: Path, gaussians: int, dim: int, count: int, length: int) -> None:
    """ubm.dubm, and utterances drawn from it with offsets for the speaker and the utterance."""
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.full(gaussians, 10))
    deviations = np.exp(0.1 * rng.standard_normal((gaussians, dim)))
    layout = rng.standard_normal((gaussians, dim)) * np.exp(-np.arange(dim) / SPREAD_DIMS)

    def draw(means: Array, size: int) -> Array:
        chosen = rng.choice(gaussians, size, p=weights)
        return means[chosen] + deviations[chosen] * rng.standard_normal((size, dim), np.float32)

    def posteriors_kept(means: Array) -> float:
        sample = draw(means + rng.normal(0, np.hypot(SPEAKER_OFFSET, UTTERANCE_OFFSET), means.shape), 2000)
        scores = sample @ (means / deviations**2).T - sample**2 @ (0.5 / deviations**2).T
        scores += np.log(weights) - (np.log(deviations) + (means / deviations) ** 2 / 2).sum(axis=1)
        return float((scores > scores.max(axis=1, keepdims=True) + np.log(FLOOR)).sum(axis=1).mean())

    means = 6 * layout
    for _ in range(200):
        if (kept := posteriors_kept(means)) >= POSTERIORS:
            break
        means *= 0.98
    (out / "posteriors").write_text(f"{kept:.1f}")
    write_dubm(out / "ubm.dubm", weights, means, deviations**2)
    with write_arrays(f"ark,scp:{out}/feats.ark,{out}/feats.scp") as write:
        for number in range(count):
            if number % UTTERANCES_A_SPEAKER == 0:
                speaker = means + rng.normal(0, SPEAKER_OFFSET, means.shape)
            own = speaker + rng.normal(0, UTTERANCE_OFFSET, means.shape)
            write(f"u{number:06}", draw(own, length).astype(np.float32))


def stats_array(out: Path, rspecifier: str, count: int) -> None:
    np.save(out / "stats.npy", [matrix for _, matrix in islice(read_arrays(rspecifier), count)])


def vectors(out: Path, dim: int, models: int, tests: int, sparse: bool) -> None:
    """Training, cohort, model and test vectors, and trials. The tests go round the models' speakers."""
    rng = np.random.default_rng(0)

    def table(name: str, prefix: str, centres: Array) -> list[str]:
        keys = [f"{prefix}{number:06}" for number in range(len(centres))]
        with write_arrays(f"ark:{out}/{name}.ark") as write:
            for key, centre in zip(keys, centres, strict=True):
                write(key, (0.6 * centre + rng.standard_normal(dim)).astype(np.float32))
        return keys

    speakers, others = rng.standard_normal((models, dim)), rng.standard_normal((2 * dim, dim))
    for name in ("train", "train2", "train3"):
        keys = table(name, "u", others.repeat(8, axis=0))
    write_table(out / "utt2spk", {key: f"s{number // 8:06}" for number, key in enumerate(keys)})
    write_table(out / "spk2utt", {f"s{n:06}": " ".join(keys[8 * n : 8 * n + 8]) for n in range(len(others))})
    table("cohort", "c", rng.standard_normal((200, dim)))
    model_keys, test_keys = (table("models", "m", speakers), table("tests", "t", speakers[np.arange(tests) % models]))
    write_table(out / "model2utt", {key: key for key in model_keys})
    with (out / "trials").open("w") as trials:
        for number, model in enumerate(model_keys):
            chosen: Iterable[int] = range(tests)
            if sparse:
                chosen = sorted({number, *rng.integers(tests, size=TESTS_A_SPARSE_MODEL - 1).tolist()})
            trials.writelines(
                f"{model} {test_keys[n]} {'target' if n % models == number else 'nontarget'}\n" for n in chosen
            )


def audio(out: Path, voices: str, rate: int, seconds: int) -> None:
    """One long recording of the generated voices, and the same cut into files of ten seconds and of one."""
    pieces = [soundfile.read(path, dtype="float32") for path in read_table(Path(voices, "train/wav.scp")).values()]
    joined = soxr.resample(np.concatenate([samples for samples, _ in pieces]), pieces[0][1], rate)
    samples = np.resize(joined, seconds * rate).clip(-1, 1)
    for length in (seconds, 10, 1):
        files = {}
        for number, piece in enumerate(samples.reshape(-1, length * rate)):
            files[f"u{number:06}"] = path = out / f"{length}s-{number}.wav"
            soundfile.write(path, piece, rate, "PCM_16")
        write_table(out / f"{length}s.scp", files)


def segmented(out: Path, voices: str, recording: str, count: int, length: float, recordings: int) -> None:
    """The voices' trials, with a training set of overlapping segments. Its recordings name one file."""
    for name in ("enroll", "test"):
        shutil.copytree(Path(voices, name), out / name)
    shutil.copy(Path(voices, "trials"), out)
    (out / "train").mkdir()
    write_table(out / "train/wav.scp", {f"r{number:03}": recording for number in range(recordings)})
    each = -(-count // recordings)
    step = (soundfile.info(recording).duration - length) / each
    speaker_size = max(4, count // 6000)
    with (out / "train/segments").open("w") as segments, (out / "train/utt2spk").open("w") as utt2spk:
        for number in range(count):
            speaker, start = f"s{number // speaker_size:06}", number % each * step
            key = f"{speaker}-{number:07}"
            segments.write(f"{key} r{number // each:03} {start:.3f} {start + length:.3f}\n")
            utt2spk.write(f"{key} {speaker}\n")


def decoded(out: Path, data: str, stride: int) -> None:
    """One utterance in `stride` of a data directory as 16-bit WAV, which is all that Kaldi reads."""
    (out / "wav").mkdir()
    names = {}
    for part in ("train", "enroll", "test"):
        source = Path(data, part)
        (out / part).mkdir()
        files: dict[str, Path] = {}
        for key, path in list(read_table(source / "wav.scp").items())[::stride]:
            samples, rate = soundfile.read(path)
            files[key] = out / "wav" / f"{part}-{len(files)}.wav"
            soundfile.write(files[key], samples.clip(-1, 1), rate, "PCM_16")
        write_table(out / part / "wav.scp", files)
        speaker_of = read_table(source / "utt2spk")
        names[part] = {*files, *(speaker_of[key] for key in files if key in speaker_of)}
        for name in ("utt2spk", "utt2session", "spk2gender", "phones.ctm"):
            if (source / name).exists():
                lines = (source / name).read_text().splitlines(keepends=True)
                (out / part / name).write_text("".join(x for x in lines if x.split()[0] in names[part]))
    trials = (line.split() for line in Path(data, "trials").read_text().splitlines())
    kept = (words for words in trials if words[0] in names["enroll"] and words[1] in names["test"])
    (out / "trials").write_text("".join(" ".join(words) + "\n" for words in kept))


def resized(out: Path, data: str, train_hours: float, eval_share: float) -> None:
    """A corpus with this much training audio: some of its speakers, or all of them many times under new names.

    Each repeat starts a few milliseconds later in its recordings, so that no frame occurs twice.
    """
    source = Path(data, "train")
    files, speaker_of = read_table(source / "wav.scp"), read_table(source / "utt2spk")
    given = {name: read_table(source / name) for name in ("utt2session", "spk2gender") if (source / name).exists()}
    seconds, groups = {key: soundfile.info(path).duration for key, path in files.items()}, invert(speaker_of)
    tables: dict[str, dict[str, str]] = {name: {} for name in ("segments", "utt2spk", *given)}
    total, order = 0.0, sorted(groups, key=lambda speaker: zlib.crc32(speaker.encode()))
    for repeat, speaker in ((repeat, speaker) for repeat in range(1000) for speaker in order):
        if total >= 3600 * train_hours:
            break
        for key in groups[speaker]:
            tables["segments"][f"{repeat}-{key}"] = f"{key} {0.0007 * repeat:.4f} -1"
            tables["utt2spk"][f"{repeat}-{key}"] = f"{repeat}-{speaker}"
            if "utt2session" in given:
                tables["utt2session"][f"{repeat}-{key}"] = f"{repeat}-{given['utt2session'][key]}"
            total += seconds[key]
        if "spk2gender" in given:
            tables["spk2gender"][f"{repeat}-{speaker}"] = given["spk2gender"][speaker]
    # A recording of its own for each repeat, so that each is read again, as distinct audio would be.
    tables["wav.scp"] = {key: files[line.split()[0]] for key, line in tables["segments"].items()}
    tables["segments"] = {key: f"{key} {line.split(maxsplit=1)[1]}" for key, line in tables["segments"].items()}
    for name, table in tables.items():
        write_table(out / "train" / name, table)

    kept = {}
    for part in ("enroll", "test"):
        keys = read_data_dir(Path(data, part)).tables["utt2spk"]
        kept[part] = sorted(set(keys.values() if part == "enroll" else keys))[:: round(1 / eval_share)]
        wanted = {key for key, name in keys.items() if (name if part == "enroll" else key) in set(kept[part])}
        write_data_dir(out / part, read_data_dir(Path(data, part)).subset(wanted))
    trials = (line.split() for line in Path(data, "trials").read_text().splitlines())
    models, tests = set(kept["enroll"]), set(kept["test"])
    (out / "trials").write_text("".join(" ".join(own) + "\n" for own in trials if own[0] in models and own[1] in tests))


def joined(out: Path, data: str, hours: float) -> None:
    """long.wav, one recording of the corpus's training audio end to end, with its wav.scp."""
    paths = cycle(read_table(Path(data, "train/wav.scp")).values())
    with soundfile.SoundFile(out / "long.wav", "w", 16000, 1, "PCM_16") as file:
        while file.frames < hours * 3600 * 16000:
            file.write(soundfile.read(next(paths), dtype="int16")[0])
    write_table(out / "wav.scp", {"long": out / "long.wav"})


if __name__ == "__main__":
    makers = {
        make.__name__: make for make in (frames, stats_array, vectors, audio, segmented, decoded, resized, joined)
    }
    makers[sys.argv[1]](Path(sys.argv[2]), **json.loads(sys.argv[3]))
