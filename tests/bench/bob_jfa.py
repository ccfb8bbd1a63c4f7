"""bob.learn.em's JFA, in its own environment. Only its calls are timed, and not its imports or reading.

Usage: bob_jfa.py train|score STATS.npy UTTERANCES SPEAKER_RANK CHANNEL_RANK TRIALS OUT.json
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from bob.learn.em import GMMMachine, GMMStats, JFAMachine
from scales import UTTERANCES_A_SPEAKER


def as_bob(matrix: np.ndarray) -> GMMStats:
    stats = GMMStats(*matrix[:, 1:].shape)
    stats.n, stats.sum_px, stats.t = matrix[:, 0], matrix[:, 1:], round(matrix[:, 0].sum())
    return stats


def main(task: str, path: str, count: int, speaker_rank: int, channel_rank: int, trials: int) -> dict[str, float]:
    utterances = [as_bob(matrix) for matrix in np.load(path)[:count].astype(float)]
    shape = utterances[0].sum_px.shape
    ubm = GMMMachine(shape[0])
    ubm.means, ubm.variances = np.zeros(shape), np.ones(shape)  # our statistics are centred and whitened
    jfa = JFAMachine(r_U=channel_rank, r_V=speaker_rank, em_iterations=1, ubm=ubm)
    model = jfa.enroll(utterances[:UTTERANCES_A_SPEAKER]) if task == "score" else None
    cpu, wall = time.process_time(), time.perf_counter()
    if task == "score":
        for trial in range(trials):
            jfa.score(model, [utterances[trial % count]])
    else:
        jfa.fit(utterances, np.arange(count) // UTTERANCES_A_SPEAKER)
    return {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}


if __name__ == "__main__":
    task, path, *numbers, out = sys.argv[1:]
    Path(out).write_text(json.dumps(main(task, path, *map(int, numbers))))
