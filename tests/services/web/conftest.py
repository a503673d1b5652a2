import pytest
from playwright.sync_api import expect, sync_playwright

from deploy.local.server import require_program

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=require_program("chromium", "install Chromium")
        )


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a policy violation, or a request to another host."""
    errors = []
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda line: "Policy" in line.text and errors.append(line.text))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or errors.append(sent.url))
        yield page
    assert errors == []
