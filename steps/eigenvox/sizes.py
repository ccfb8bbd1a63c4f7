"""What a job is expected to cost. The recipe picks job counts and memory requests from these.

Times are rough, for a recent core, and only ever decide how work is split.
"""

from collections.abc import Collection
from typing import NamedTuple

MIB, GIB = 2**20, 2**30
BATCH = 256  # statistics at once: enough rows for a matrix product to run near its peak
KEPT_GRAM_BYTES = 600 * MIB  # past this, the Gaussians' TᵀT are made again for each batch
INTERPRETER = 200 * MIB
FLOPS = 1.5e11
FRAMES_A_SECOND = 100


class Cost(NamedTuple):
    seconds: float = 0.2  # of all jobs together
    memory: float = INTERPRETER  # of one job
    disk: float = 0  # that stays
    accumulator: float = 0  # that each job writes in each iteration
    passing: float = 0  # disk that is needed only while the step runs
    rounds: int = 1  # how many times the seconds are paid
    embedded: float = 0  # seconds of audio that pass through a network or an extractor


class Shape(NamedTuple):
    gaussians: int
    dim: int

    @property
    def stats_bytes(self) -> int:
        return 4 * self.gaussians * (1 + self.dim)

    @property
    def batch_bytes(self) -> int:
        return BATCH * self.stats_bytes


class Audio(NamedTuple):
    seconds: float = 0
    longest_recording: float = 0
    slow_share: float = 0  # of the recordings, which are slow to decode


def features(audio: Audio, dim: int) -> Cost:
    frames, memory = audio.seconds * FRAMES_A_SECOND, INTERPRETER + 400_000 * audio.longest_recording
    return Cost((2e-6 + 1e-5 * audio.slow_share) * frames, memory, 4 * dim * frames)


def copies(seconds: float, rate: int) -> Cost:
    return Cost(5e-8 * rate * seconds, disk=2 * rate * seconds)


def channel_space(dim: int, vectors: int) -> Cost:
    return Cost(0.3 + 4 * dim * vectors**2 / FLOPS, INTERPRETER + 40 * dim * vectors, 700 * dim)


def phones(audio: Audio) -> Cost:
    return Cost(audio.seconds / 50, features(audio, 0).memory + 300 * MIB, 400 * audio.seconds)


def posteriors(shape: Shape, frames: Collection[float]) -> Cost:
    """Of utterances with these numbers of frames."""
    each_frame = 3e-7 + 6 * shape.gaussians * shape.dim / FLOPS
    return Cost(sum(frames) * each_frame, INTERPRETER + 8 * shape.dim * max(frames, default=0))


def ubm_growth(shape: Shape, frames_each: int, iterations: int) -> Cost:
    frames = shape.gaussians * frames_each
    return Cost(posteriors(shape, [frames]).seconds * (iterations + 2), INTERPRETER + 20 * frames * shape.dim)


def factors(shape: Shape, rank: int, count: int, batches_held: int = 1) -> Cost:
    """Posterior means, as in extraction."""
    triangle, loadings = 2 * rank * (rank + 1), rank * shape.stats_bytes
    grams = min(shape.gaussians * triangle, KEPT_GRAM_BYTES)
    flops = shape.gaussians * rank * (rank + 2 * shape.dim) + rank**3
    memory = INTERPRETER + 2 * loadings + grams + BATCH * triangle + batches_held * shape.batch_bytes
    return Cost(count * (flops / FLOPS + 5e-5), memory)


def fa_iteration(shape: Shape, rank: int, count: int) -> Cost:
    means = factors(shape, rank, count)
    accumulator = shape.gaussians * 2 * rank * (rank + 1) + rank * shape.stats_bytes
    return Cost(2 * means.seconds, means.memory + accumulator, rank * shape.stats_bytes, accumulator)


def ppca_iteration(shape: Shape, rank: int, count: int) -> Cost:
    loadings = rank * shape.stats_bytes
    seconds = count * (loadings / FLOPS + 5e-5)
    return Cost(seconds, INTERPRETER + 4 * loadings + 3 * shape.batch_bytes, loadings, loadings)


def backend(dim: int, count: int) -> Cost:
    return Cost(0.2 + 20 * count * dim**2 / FLOPS, INTERPRETER + 200 * MIB + 600 * count)


def scoring(dim: int, models: float, trials: int) -> Cost:
    return Cost(0.2 + 1e-6 * trials, INTERPRETER + 400 * MIB + 4 * dim * models + 30 * trials, 50 * trials)


def evaluation(systems: int, trials: int) -> Cost:
    return Cost(1 + 2e-6 * systems * trials, 2 * INTERPRETER + 70 * trials)


def fusion(systems: int, trials: int) -> Cost:
    return Cost(0.2 + 2e-6 * systems * trials, INTERPRETER + (90 + 30 * systems) * trials, 50 * trials)


def ubm_iteration(shape: Shape, frames: float, frames_each: int) -> Cost:
    return Cost(posteriors(shape, [min(frames, shape.gaussians * frames_each)]).seconds)


def jfa_vectors(shape: Shape, rank: int, count: int) -> Cost:
    return factors(shape, rank, count, batches_held=7)


def from_features(cost: Cost, shape: Shape, frames: Collection[float]) -> Cost:
    """Of a job that first makes the statistics that it reads."""
    first = posteriors(shape, frames)
    return cost._replace(seconds=first.seconds + cost.seconds, memory=max(first.memory, cost.memory))


def checks(recordings: int, pipes: int, table_bytes: int) -> Cost:
    return Cost(1e-4 * recordings + 0.1 * pipes, 2 * INTERPRETER + 6 * table_bytes + 1500 * recordings)


def trials_in(list_bytes: int) -> int:
    return list_bytes // 30


def amount(size: float) -> str:
    """Bytes, in words."""
    return f"{size / GIB:.1f} GiB" if size >= GIB else f"{size / MIB:.0f} MiB" if size >= MIB else f"{size:.0f} bytes"


def embeddings(audio: Audio, by_network: bool) -> Cost:
    """Of CAM++, which hears a minute at a time, or a guess for an extractor. Larger ones need --mem in $cmd."""
    seconds, longest, _ = audio
    memory = INTERPRETER + 100 * MIB + 3 * MIB * min(longest, 60) if by_network else 2 * GIB + 400_000 * longest
    return Cost(seconds / 100, memory, 400 * seconds, embedded=seconds)


def diarisation(recordings: int) -> Cost:
    """Their lengths are not known, so this allows ten minutes for each, and memory for three hours."""
    return Cost(10 * recordings, GIB, 10_000 * recordings)
