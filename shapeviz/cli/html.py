"""`shapeviz html`."""

from argparse import ArgumentParser, Namespace

from shapeviz.cli import options
from shapeviz.cli.placement import add_sources


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the page to write")
    options.add_session(parser)
    options.add_sizes(parser)
    options.add_planner(parser)
    add_sources(parser)
    parser.add_argument(
        "--pane",
        action="append",
        choices=("verdict", "graph", "timeline"),
        help="a pane to keep; may repeat, and needs graph or timeline",
    )


def run(arguments: Namespace) -> int:
    options.placed_model_of(arguments, workers=2).save_html(arguments.output, arguments.pane)
    return 0
