"""`shapeviz dims`"""

from argparse import ArgumentParser, Namespace

from shapeviz.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_sizes(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    return options.show(options.model_of(arguments).dims(), arguments)
