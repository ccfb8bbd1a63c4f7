"""eigenvox: use a trained model on audio, or lay out a recipe directory.

  enroll      make a speaker's enrolment from recordings
  enroll-all  enrol every speaker of a folder tree or a Kaldi data directory
  verify      is this the enrolled speaker?
  identify    which of these enrolled speakers is it, if any?
  diarize     who spoke when?
  find        where do these enrolled speakers talk in a long recording?
  embed       write a vector for each recording
  adapt       make a model that suits one site, from its recordings
  pretrained  write a ready model, built on a pretrained network
  init        lay out a recipe directory that uses this installation

`eigenvox COMMAND --help` says more, and `eigenvox --version` gives the version.
"""

import json
import os
import sys
import warnings

from eigenvox import __version__

SWITCHES = ("--json", "--add", "--replace", "--closed-set")  # options that need no value
HELP = ("-h", "--help")


def main() -> None:
    try:
        _dispatch(sys.argv[1] if sys.argv[1:] else "--help", sys.argv[2:])
    except KeyboardInterrupt:  # also while the libraries are loading
        sys.exit(130)


def _dispatch(name: str, words: list[str]) -> None:
    if name in HELP:
        print(__doc__, end="")
        return
    if name == "--version":
        print(f"eigenvox {__version__}")
        return
    from eigenvox import cli
    from eigenvox.errors import EigenvoxError
    from eigenvox.options import suggestion
    from eigenvox.service.subcommands import COMMANDS

    if name not in COMMANDS:
        sys.exit(f"eigenvox: error: there is no command {name}{suggestion(name, COMMANDS)}")
    options = words[: words.index("--")] if "--" in words else words
    # Help ends with status 0, which from verify must mean acceptance. So among other words, -h is a file's name.
    options = [_spelt_out(word, is_alone=len(words) == 1) for word in options]
    warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
    with cli.messages(f"eigenvox {name}"):
        try:
            cli.call(COMMANDS[name], [*options, *words[len(options) :]], f"eigenvox {name}")
        except (EigenvoxError, OSError) as error:
            if "--json=true" in options:
                print(json.dumps({"error": str(error)}))
            raise
        except SystemExit as leaving:
            if not leaving.code and len(words) > 1:  # argparse has found a way to its help after all
                sys.exit(2)
            raise


def _spelt_out(word: str, is_alone: bool) -> str:
    if word in SWITCHES:
        return f"{word}=true"
    return f".{os.sep}{word}" if word in HELP and not is_alone else word
