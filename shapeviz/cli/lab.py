"""`shapeviz lab`: start JupyterLab on a notebook of the user's own, in the current folder."""

import itertools
import json
import signal
import subprocess
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from shapeviz.errors import SettingsError
from shapeviz.model import load

_PACKAGE = Path(__file__).parents[1]
_TOUR = "1-tour.ipynb"
_HINT = "This is a still picture. Run the cell (Shift+Enter) to explore the model."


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
        signal.signal(signal.SIGTERM, lambda *_: server.terminate())
        while True:
            try:
                return server.wait()
            except KeyboardInterrupt:  # JupyterLab got it too, and asks whether to stop.
                continue


def _lessons() -> Path:
    """A copy to work in. One that is there already may hold the user's changes, and is kept."""
    import nbformat

    # A wheel has the notebooks in the package, and a checkout beside it.
    source = next(p for p in (_PACKAGE / "notebooks", _PACKAGE.parent / "notebooks") if p.is_dir())
    folder = Path("shapeviz-lessons")
    folder.mkdir(exist_ok=True)
    for lesson in source.glob("*.ipynb"):
        if not (folder / lesson.name).exists():
            _write_trusted(nbformat.read(lesson, 4), folder / lesson.name)
    return folder


def _model_notebook(model: str) -> Path:
    """The user's notebook for this model or, the first time, a new one that shows it."""
    from nbformat import v4

    loaded = load(model)
    code = f"model = shapeviz.load({model!r})"
    names = (f"{Path(model).stem}{f'-{n}' * (n > 1)}.shapeviz.ipynb" for n in itertools.count(1))
    for path in map(Path, names):
        if not path.exists():
            break
        if json.dumps(code, ensure_ascii=False)[1:-1].encode() in path.read_bytes():
            return path
    picture = v4.new_output("display_data", loaded.show().wait()._presenter.snapshot())
    hint = v4.new_output("display_data", {"text/plain": _HINT})
    cell = v4.new_code_cell(f"import shapeviz\n\n{code}\nmodel", outputs=[hint, picture])
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    _write_trusted(v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel}), path)
    return path


def _write_trusted(notebook: Any, path: Path) -> None:
    """JupyterLab strips the styles from the outputs of a notebook that is not signed."""
    import nbformat.sign

    nbformat.write(notebook, path)
    notary = nbformat.sign.NotebookNotary()
    Path(notary.data_dir).mkdir(parents=True, exist_ok=True)
    notary.sign(nbformat.read(path, 4))
