"""`shapeviz memory`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from shapeviz.cli import options
from shapeviz.errors import SettingsError
from shapeviz.words import read_bytes


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_session(parser)
    options.add_sizes(parser)
    options.add_planner(parser)
    parser.add_argument(
        "--verify", action="store_true", help="run the model in ORT, and compare its bytes"
    )
    parser.add_argument(
        "--inputs", metavar="FILE.npz", help="arrays to take the sizes from, and to verify with"
    )
    parser.add_argument(
        "--against",
        action="append",
        default=[],
        metavar="DIM",
        help="list the peak at a dozen sizes of this dim; may repeat",
    )
    parser.add_argument(
        "--budget",
        metavar="SIZE",
        help="such as 512MiB: find the largest size of each --against dim, or of every dim, "
        "whose peak fits",
    )
    parser.add_argument(
        "--error", metavar="TEXT", help='find the tensors of ORT\'s "Shape mismatch" message'
    )
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    budget = None if arguments.budget is None else read_bytes(arguments.budget)
    model = options.placed_model_of(arguments, workers=1)
    if arguments.provider_options and model.settings.memory_provider == "cpu":
        raise SettingsError("--provider-option does nothing to the CPU's plan. Give a --provider.")
    result = model.memory(verify=arguments.verify, inputs=arguments.inputs)

    from shapeviz.results.memory_answers import Answers

    dims = arguments.against or [dim.name for dim in result.sizes.free if dim.kind == "dim"]
    if budget is not None and not dims:
        raise SettingsError("--budget needs a free dim, and this model's shapes are fixed.")
    answers = Answers(
        result,
        {dim: result.peak_against(dim) for dim in arguments.against},
        () if budget is None else tuple(result.largest_within(budget, dim) for dim in dims),
        None if arguments.error is None else result.locate(arguments.error),
    )
    return options.show(answers, arguments)
