"""Recordings: from any source and format to samples on their own timeline."""
