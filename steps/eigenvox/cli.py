"""Turn a step's `main` into a Kaldi-style program.

Plain parameters are positional, keyword-only ones are options, `tuple[X, ...]` options repeat, and a
dataclass parameter adds an option for each of its fields. `Annotated[type, "help"]` gives the help.
"""

import argparse
import dataclasses
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, get_args

from eigenvox import log
from eigenvox.errors import EigenvoxError
from eigenvox.options import Option, options_of, spell, suggestion
from eigenvox.tables.text import read_lines

EMPTY = inspect.Parameter.empty
# Jobs are launched with their output named in this variable. A command pasted from the log of a copied
# experiment names the original's files, and must not write to them.
SKIP_IF = "EIGENVOX_SKIP_IF_EXISTS"


def run(main: Callable[..., object], argv: Sequence[str] | None = None, prog: str | None = None) -> None:
    """Call `main` with the command line. Its docstring, or else its module's, is the description."""
    prog = prog or Path(sys.argv[0]).name
    if (finished := os.environ.pop(SKIP_IF, "")) and Path(finished).exists():
        log.info(f"This job has finished. To run it again, first delete {finished}")
        return
    with messages(prog):
        call(main, sys.argv[1:] if argv is None else argv, prog)
    if os.environ.get(log.IN_JOB):
        log.resources()


def call[Result](main: Callable[..., Result], words: Sequence[str], prog: str) -> Result:
    positional, keywords = _arguments(main, list(words), prog)
    return main(*positional, **keywords)


@contextmanager
def messages(prog: str) -> Iterator[None]:
    """Show what the user can mend as a message, whatever the locale."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        yield
    except (EigenvoxError, OSError) as error:
        sys.exit(f"{prog}: error: {error}")
    except MemoryError:
        sys.exit(f"{prog}: error: out of memory")
    except KeyboardInterrupt:
        sys.exit(130)


def add_option(parser: argparse._ActionsContainer, option: Option) -> argparse.Action:
    required = option.default is EMPTY
    shown = "" if required or option.default in (None, (), "") else f" (default: {spell(option.default)})"
    return parser.add_argument(
        option.flag,
        action="append",
        required=required,
        metavar="|".join(option.choices) or option.kind.__name__.upper(),
        help=(option.help + shown).replace("%", "%%"),
    )


def refuse_unknown(words: Sequence[str], options: Sequence[Option]) -> None:
    flags = {option.flag for option in options} | {"--help", "--config"}
    for word in words:
        if word == "--":
            return
        flag = word.partition("=")[0]
        if flag.startswith("--") and flag not in flags:
            raise EigenvoxError(f"unknown option {flag}{suggestion(flag, sorted(flags))}")


@cache
def _parser(main: Callable[..., object], prog: str) -> tuple[argparse.ArgumentParser, dict[str, Option], list[Option]]:
    """The parser, what each parameter of `main` declares, and all the options."""
    description = inspect.getdoc(main) or inspect.getdoc(inspect.getmodule(main))
    parser = argparse.ArgumentParser(
        prog, description=description, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--config", metavar="PATH", help="a file of --name=value lines; the command line wins")
    parameters = inspect.signature(main).parameters.values()
    declared = {p.name: Option.declared(p.name, p.annotation, p.default) for p in parameters}
    options: list[Option] = []
    for parameter in parameters:
        option = declared[parameter.name]
        help_text = option.help.replace("%", "%%")
        if dataclasses.is_dataclass(option.kind):
            options += options_of(option.kind)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            options.append(option)
        elif parameter.kind is parameter.VAR_POSITIONAL:  # It needs one word at least, unless its type allows None.
            needs_one = type(None) not in get_args(next(iter(get_args(parameter.annotation)), None))
            parser.add_argument(option.name, nargs="+" if needs_one else "*", default=(), help=help_text)
        else:
            parser.add_argument(option.name, nargs=1, help=help_text)
    for option in options:
        add_option(parser, option)
    parser.usage = parser.format_usage().removeprefix("usage: ").replace("%", "%%")  # or every parse would format it
    return parser, declared, options


def _arguments(main: Callable[..., object], words: list[str], prog: str) -> tuple[list[Any], dict[str, Any]]:
    parser, declared, options = _parser(main, prog)
    words = _configured(words) + words
    refuse_unknown(words, options)
    given = vars(parser.parse_args(words) if "--" in words else parser.parse_intermixed_args(words))

    def value(option: Option) -> Any:
        values = tuple(map(option.parse, given[option.name] or ()))
        return option.default if not values else values if option.repeats else values[-1]

    positional, keywords = [], {}
    for parameter in inspect.signature(main).parameters.values():
        option = declared[parameter.name]
        if parameter.kind is not parameter.KEYWORD_ONLY:
            positional += [option.parse(word) for word in given[option.name]]
        elif dataclasses.is_dataclass(option.kind) and callable(option.kind):
            keywords[option.name] = option.kind(**{field.name: value(field) for field in options_of(option.kind)})
        else:
            keywords[option.name] = value(option)
    return positional, keywords


def _configured(words: list[str]) -> list[str]:
    """The options in the file that --config names, in the form of Kaldi's mfcc.conf."""
    if not any(word.startswith("--config") for word in words):
        return []
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--config", type=Path)
    path = finder.parse_known_args(words)[0].config
    found = []
    for number, line in read_lines(path) if path else ():
        if word := line.partition("#")[0].strip():
            if not word.startswith("--") or "=" not in word:
                raise EigenvoxError(f"{path}:{number}: expected --name=value, found {word!r}")
            found.append(word)
    return found
