#!/usr/bin/env python3
"""Store a test signal with an extractor's embedding of it, so that the extractor can be recognised later."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.options import Range
from eigenvox.settings import FeatureSettings
from eigenvox.store.models import save_model
from eigenvox.systems.extractor import Probe


def main(
    extractor: Annotated[Path, "the Python file that defines embed(samples, rate)"],
    probe: Annotated[Path, "the file to write"],
    *,
    sample_rate: Annotated[int, "in Hz", Range(4000)] = FeatureSettings.sample_rate,
) -> None:
    save_model(probe, Probe.of(extractor, sample_rate), {})


if __name__ == "__main__":
    run(main)
