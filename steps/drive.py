#!/usr/bin/env python3
"""Carry out the `stage` and `each` lines of run.sh. steps/stages.sh starts this, with run.sh's options."""

import bootstrap

import sys

from eigenvox.cli import messages
from eigenvox.recipe.driver.main import serve

if __name__ == "__main__":
    with messages("run.sh"):
        serve(sys.argv[1:])
