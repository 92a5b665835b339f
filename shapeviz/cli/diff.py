"""`shapeviz diff`."""

from argparse import ArgumentParser, Namespace

from shapeviz.cli import options
from shapeviz.model import diff, load


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="BEFORE", help="an ONNX model or a recording")
    parser.add_argument("after", metavar="AFTER", help="another, or the same with --after options")
    options.add_session(parser)
    options.add_sizes(parser)
    options.add_planner(parser)
    parser.add_argument("--after-provider", metavar="P", help="the provider for AFTER alone")
    parser.add_argument("--after-level", metavar="L", help="the level for AFTER alone")
    parser.add_argument("--after-shape", action="append", metavar="S", help="sizes for AFTER alone")
    parser.add_argument("-o", "--output", metavar="FILE", help="also save the view as HTML")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    before = options.model_of(arguments, workers=2)
    own = {"provider": arguments.after_provider, "level": arguments.after_level}
    own["sizes"] = arguments.after_shape and [arguments.sizes, arguments.after_shape]
    changes = {name: value for name, value in own.items() if value}
    after = load(arguments.after, options.settings_of(arguments), **changes)
    if arguments.after_level:
        options.refuse_idle_options(after.settings, arguments.after_level)
    result = diff(before, after)
    if arguments.output:
        result.save_html(arguments.output)
    return options.show(result, arguments)
