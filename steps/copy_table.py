#!/usr/bin/env python3
"""Copy a table of matrices or vectors, as Kaldi's copy-feats and copy-vector do.

Every entry is checked on the way, and compressed matrices are expanded. For example:
  steps/copy_table.py scp:feats.scp ark,t:-
  steps/copy_table.py 'ark:gunzip -c a.ark.gz |' ark,scp:a.ark,a.scp
"""

import bootstrap

from typing import Annotated

from eigenvox import log
from eigenvox.cli import run
from eigenvox.tables.archives import provenance, read_arrays, write_arrays


def main(
    rspecifier: Annotated[str, "the table to read, such as scp:feats.scp or ark:-"],
    wspecifier: Annotated[str, "the table to write, such as ark,t:- or ark,scp:a.ark,a.scp"],
) -> None:
    copied = 0
    with write_arrays(wspecifier, provenance(rspecifier) or None) as write:
        for key, array in log.progress(read_arrays(rspecifier)):
            write(key, array)
            copied += 1
    log.info(f"Copied {copied} entries")


if __name__ == "__main__":
    run(main)
