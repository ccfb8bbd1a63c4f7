#!/usr/bin/env python3
"""For run.sh: check its options, and print the first stage, the last stage and the experiment directory."""

import sys

from eigenvox.cli import messages
from eigenvox.recipe.arguments import configure

if __name__ == "__main__":
    with messages("run.sh"):
        run = configure(sys.argv[1:])[0].run
        print(run.stage or 0, run.stop_stage, run.exp)
