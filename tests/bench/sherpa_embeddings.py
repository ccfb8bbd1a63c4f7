"""The peer of make_embeddings.py: sherpa_embeddings.py NETWORK.onnx WAV_SCP"""

import os
import sys
from pathlib import Path

import soundfile

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import sherpa_onnx

network, wav_scp = sys.argv[1:]
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(network, num_threads=1))
for line in Path(wav_scp).read_text().splitlines():
    samples, rate = soundfile.read(line.split(maxsplit=1)[1], dtype="float32")
    stream = extractor.create_stream()
    stream.accept_waveform(rate, samples)
    stream.input_finished()
    extractor.compute(stream)
