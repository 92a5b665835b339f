"""`shapeviz record`."""

from argparse import ArgumentParser, Namespace

from shapeviz.cli import options
from shapeviz.cli.placement import add_python


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the file to write")
    options.add_session(parser)
    add_python(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    return options.show(options.model_of(arguments).record(arguments.output), arguments)
