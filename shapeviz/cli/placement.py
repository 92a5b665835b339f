"""`shapeviz placement`."""

from argparse import ArgumentParser, Namespace

from shapeviz.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_session(parser)
    options.add_sizes(parser)
    add_sources(parser)
    options.add_json(parser)


def add_python(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--python", metavar="PATH", help="observe with the ORT of this Python's environment"
    )


def add_sources(parser: ArgumentParser) -> None:
    """The options that choose where a placement comes from."""
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--log", metavar="FILE", help="import ORT's verbose log, or a profile")
    files.add_argument("--recording", metavar="FILE", help="a file from `shapeviz record`")
    parser.add_argument(
        "--observe",
        action="store_true",
        help="create a real session; --provider may then list several, as in tensorrt,cuda",
    )
    add_python(parser)
    parser.add_argument(
        "--backward-fallback",
        action="store_true",
        help="what-if: also move to the CPU what computes shape-like inputs",
    )
    parser.add_argument(
        "--backward-limit",
        type=int,
        metavar="N",
        help="that walk stops at tensors of over N elements (default: 100; 0 never stops)",
    )
    parser.add_argument(
        "--force-cpu",
        action="append",
        metavar="NAME",
        help="what-if: put an op type, or a node by name or output, on the CPU; may repeat",
    )


def run(arguments: Namespace) -> int:
    workers = 0 if arguments.python or arguments.recording else 1
    return options.show(options.placed_model_of(arguments, workers).placement(), arguments)
