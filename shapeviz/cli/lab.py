"""Start JupyterLab on a notebook of the user's own, in the current folder."""

import json
import shutil
import subprocess
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from shapeviz.errors import SettingsError
from shapeviz.reading.source import Source

_PACKAGE = Path(__file__).parents[1]
_TOUR = "1-tour.ipynb"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", nargs="?", help="an ONNX model")
    parser.add_argument("--jupyter", nargs=REMAINDER, default=[], help="options for JupyterLab")


def run(arguments: Namespace) -> int:
    try:
        notebook = _model_notebook(arguments.model) if arguments.model else _lessons() / _TOUR
    except OSError as error:
        raise SettingsError(f"Cannot write a notebook here: {error.strerror}.") from error
    command = [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={Path.cwd()}"]
    with subprocess.Popen([*command, str(notebook.absolute()), *arguments.jupyter]) as server:
        while True:
            try:
                return server.wait()
            except KeyboardInterrupt:  # JupyterLab got it too, and asks whether to stop.
                continue


def _lessons() -> Path:
    """A copy to work in. One that is there already may hold the user's changes, and is kept."""
    # A wheel has the notebooks in the package, and a checkout beside it.
    source = next(p for p in (_PACKAGE / "notebooks", _PACKAGE.parent / "notebooks") if p.is_dir())
    folder = Path("shapeviz-lessons")
    folder.mkdir(exist_ok=True)
    for lesson in source.glob("*.ipynb"):
        if not (folder / lesson.name).exists():
            shutil.copyfile(lesson, folder / lesson.name)
    return folder


def _model_notebook(model: str) -> Path:
    import nbformat

    source = Source(model)
    source.read()
    code = (
        f"import shapeviz\n\nmodel = shapeviz.load({json.dumps(model, ensure_ascii=False)})\nmodel"
    )
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cell = nbformat.v4.new_code_cell(code)
    notebook = nbformat.v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel})
    path = Path(f"{Path(model).stem}.shapeviz.ipynb")
    nbformat.write(notebook, path)
    return path
