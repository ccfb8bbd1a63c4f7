"""Kaldi's tables, data directories, alignments and trials."""
