"""`shapeviz fix`."""

from argparse import ArgumentParser, Namespace

from shapeviz.cli import options
from shapeviz.cures import CURES
from shapeviz.errors import ShapevizError


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the new model")
    options.add_session(parser)
    options.add_sizes(parser)
    parser.add_argument(
        "--dequantize",
        action="store_true",
        help="undo dynamic quantisation, which changes the outputs",
    )
    parser.add_argument(
        "--only", action="append", metavar="CURE", help=f"of {', '.join(CURES)}; may repeat"
    )
    parser.add_argument("--inputs", metavar="FILE.npz", help="arrays to run both models on")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    result = options.model_of(arguments, workers=2).fix(
        arguments.output,
        only=arguments.only,
        dequantize=arguments.dequantize,
        inputs=arguments.inputs,
    )
    status = options.show(result, arguments)
    if result.failure:
        raise ShapevizError(result.verdict)
    return status
