#!/usr/bin/env python3
"""For run.sh: lock the experiment through descriptor 9, and write down its settings. Takes run.sh's options."""

import sys

from eigenvox.cli import messages
from eigenvox.recipe.arguments import configure
from eigenvox.recipe.experiment import begin

LOCK_DESCRIPTOR = 9

if __name__ == "__main__":
    with messages("run.sh"):
        begin(*configure(sys.argv[1:]), sys.argv[1:], LOCK_DESCRIPTOR)
