"""Diarise WAV files with senko, in an environment that has it and kaldi-native-fbank. usage: senko_peer.py FILE...

It prints a line of JSON for each file. The first is diarised twice, so that no figure includes loading or compiling.
The filter banks in senko's wheel need AVX-512, so its route for kaldifeat gets Kaldi's, and their time is not counted.
"""

import json
import os
import sys
import time
from unittest import mock

import kaldi_native_fbank
import numpy as np
import senko
import torch

options, uncounted = kaldi_native_fbank.FbankOptions(), []
options.frame_opts.dither, options.mel_opts.num_bins = 0, 80


def filter_banks(windows):
    start, banks = time.process_time(), []
    for window in windows:
        fbank = kaldi_native_fbank.OnlineFbank(options)
        fbank.accept_waveform(16000, window.tolist())
        banks.append(torch.tensor(np.array([fbank.get_frame(frame) for frame in range(fbank.num_frames_ready)])))
    uncounted.append(time.process_time() - start)
    return banks


os.cpu_count = lambda: 1  # Threads that wait for each other would add to its CPU time.
with mock.patch("senko.diarizer.ctypes"), mock.patch("senko.diarizer.ctypes.Structure", object):
    diarizer = senko.Diarizer(device="cpu", warmup=False)
diarizer.use_gpu_fbank, diarizer.kaldifeat_fbank = True, filter_banks
diarizer.diarize(sys.argv[1])
for path in sys.argv[1:]:
    uncounted.clear()
    start = time.process_time()
    found = (diarizer.diarize(path) or {}).get("raw_segments", [])
    seconds = time.process_time() - start - sum(uncounted)
    turns = [(turn["start"], turn["end"], turn["speaker"]) for turn in found]
    print(json.dumps({"turns": turns, "seconds": seconds}, default=float), flush=True)
