"""`shapeviz check`."""

from argparse import ArgumentParser, Namespace

from shapeviz.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_session(parser)
    options.add_sizes(parser)
    options.add_planner(parser)
    parser.add_argument("--max-copies", type=int, metavar="N", help="the most host-device copies")
    parser.add_argument("--max-peak", metavar="SIZE", help="the most memory, such as 512MiB")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    model = options.placed_model_of(arguments, workers=2)
    result = model.check(max_copies=arguments.max_copies, max_peak=arguments.max_peak)
    options.show(result, arguments)
    return 0 if result else 1
