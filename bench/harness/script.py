"""The options, tables and exit status that the scripts have in common."""
import argparse
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from harness.builds import COMPILERS
from harness.shell import Failure

CHECKOUT = Path(__file__).resolve().parents[2]


def add_list_option(parser: argparse.ArgumentParser, name: str, choices: Collection[str]) -> None:
    """An option that takes some of `choices`, with commas between them. The default is all."""
    def parse(text: str) -> list[str]:
        unknown = [word for word in text.split(",") if word not in choices]
        if unknown:
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(choices)}")
        return [choice for choice in choices if choice in text.split(",")]

    parser.add_argument(name, type=parse, default=list(choices), metavar="LIST",
                        help=f"default: {','.join(choices)}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def make_parser(description: str | None, programs: Collection[str]) -> argparse.ArgumentParser:
    def absolute(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    add_list_option(parser, "--programs", programs)
    add_list_option(parser, "--compilers", COMPILERS)
    parser.add_argument("--calltape", type=absolute, default=CHECKOUT / "build/bin/calltape", metavar="FILE",
                        help="default: build/bin/calltape")
    parser.add_argument("--work", type=absolute, default=CHECKOUT / "build-bench", metavar="FOLDER",
                        help="where sources and builds are kept; default: build-bench")
    return parser


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], labels: int) -> None:
    """Prints Markdown that also reads well as text. The first `labels` columns are aligned left."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * width if i < labels else "-" * (width - 1) + ":" for i, width in enumerate(widths)]
    print(f"\n### {title}\n")
    for row in (header, rule, *rows):
        cells = [cell.ljust(widths[i]) if i < labels else cell.rjust(widths[i]) for i, cell in enumerate(row)]
        print(f"| {' | '.join(cells)} |", flush=True)


def exit_with(main: Callable[[], bool]) -> None:
    """`main` returns whether all that it checks held."""
    try:
        sys.exit(0 if main() else 1)
    except Failure as failure:
        sys.exit(f"{Path(sys.argv[0]).name}: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
