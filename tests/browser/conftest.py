import pytest

from tests.browser.driver import Tab, chromium, jupyter


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def server():
    with jupyter() as started:
        yield started


@pytest.fixture
def tab(browser):
    """Every browser test also asserts a quiet console, and that nothing left the machine."""
    opened = Tab(browser)
    yield opened
    errors = list(opened.errors)
    opened.page.close()
    assert errors == []
    assert opened.outside == []


@pytest.fixture
def notebook(server, tab):
    def open_and_run(*cells, app="lab", run="notebook:run-all-cells"):
        name = server.write(cells)
        server.open(tab, name, app)
        tab.errors.clear()  # Notebook 7 reports an error of its own as it starts.
        tab.run(run)
        return server.folder / name

    yield open_and_run
    errors = list(tab.errors)
    server.stop_kernels(tab)
    tab.errors = errors  # The page complains of the kernel that has just gone.
