"""Files: Kaldi tables, audio, data directories, trials, alignments and models."""
