"""Headless browsers for tests of pages. Import a fixture with those that it depends on.

`open_page` gives Playwright's page in Chromium. `open_in_browser` runs a test in Chromium and
Firefox, at both viewport sizes, with only `evaluate`, `click` and `keyboard.press`.
"""

import json
import re
import shutil
import subprocess
from itertools import count

import pytest
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 390, "height": 844}
_KEY_CODES = {"ArrowLeft": "\ue012", "ArrowRight": "\ue014"}


def _find_executable(package):
    executable = shutil.which(package)
    if executable is None:
        pytest.skip(f"{package} is not on PATH; on Debian, run `apt-get install {package}`")
    return executable


@pytest.fixture(scope="module")
def chromium():
    executable = _find_executable("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium):
    """A function that opens an HTML file. A console error or any other request fails the test."""
    context = chromium.new_context(offline=True)
    errors = []

    def open_file(path, viewport=DESKTOP):
        def check_request(request):
            if not (request.url.startswith("data:") or request.is_navigation_request()):
                errors.append(f"request for {request.url}")

        def check_message(message):
            if message.type == "error":
                errors.append(f"console error: {message.text}")

        page = context.new_page()
        page.on("request", check_request)
        page.on("console", check_message)
        page.on("pageerror", lambda error: errors.append(f"script error: {error}"))
        page.set_viewport_size(viewport)
        page.goto(path.resolve().as_uri())
        return page

    yield open_file
    context.close()
    assert not errors, errors


class FirefoxPage:
    """A tab, driven by WebDriver BiDi. Playwright drives only its own build of Firefox."""

    def __init__(self, socket):
        self._socket, self._ids, self.errors, self.keyboard = socket, count(), [], self
        self._send_command("session.new", capabilities={})
        self._send_command("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send_command("browsingContext.create", type="tab")["context"]

    def open(self, path, viewport):
        self._send_command(
            "browsingContext.navigate", context=self._tab, url="about:blank", wait="complete"
        )
        self._send_command("browsingContext.setViewport", context=self._tab, viewport=viewport)
        url = path.resolve().as_uri()
        self._send_command("browsingContext.navigate", context=self._tab, url=url, wait="complete")
        return self

    def evaluate(self, expression):
        result = self._evaluate_script(
            f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        )
        return json.loads(result["value"])

    def click(self, selector):
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{element}.scrollIntoView({{block: 'nearest'}})")
        origin = {
            "type": "element",
            "element": {"sharedId": self._evaluate_script(element)["sharedId"]},
        }
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._perform_actions(
            "pointer", move, *({"type": f"pointer{to}", "button": 0} for to in ("Down", "Up"))
        )

    def press(self, key):
        self._perform_actions(
            "key", *({"type": f"key{to}", "value": _KEY_CODES[key]} for to in ("Down", "Up"))
        )

    def _perform_actions(self, device, *actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send_command("input.performActions", context=self._tab, actions=[source])

    def _evaluate_script(self, expression):
        target = {"context": self._tab}
        reply = self._send_command(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return reply["result"]

    def _send_command(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(timeout=60)))["type"] == "event":
            if reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    profile = tmp_path_factory.mktemp("firefox")
    command = [_find_executable("firefox-esr"), "--headless", "--no-remote", "--profile", profile]
    command += ["--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            match = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))
            with connect(f"{match[0]}/session", proxy=None, max_size=None) as socket:
                yield FirefoxPage(socket)
        finally:
            process.terminate()


@pytest.fixture(params=["chromium-desktop", "chromium-phone", "firefox-desktop", "firefox-phone"])
def open_in_browser(request):
    """A function that opens an HTML file, in each browser at each size."""
    viewport = PHONE if request.param.endswith("phone") else DESKTOP
    if request.param.startswith("chromium"):
        open_file = request.getfixturevalue("open_page")
        yield lambda path: open_file(path, viewport)
    else:
        page = request.getfixturevalue("firefox")
        page.errors.clear()
        yield lambda path: page.open(path, viewport)
        assert not page.errors, page.errors


def evaluate_each(page, selector, expression="e.innerText"):
    """Evaluate `expression` for each element `e` that matches `selector`."""
    return page.evaluate(
        f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})"
    )


def wait_until(page, condition="true"):
    """Wait three frames for observers, then up to 600 frames until `condition` holds."""
    assert page.evaluate(f"""(async () => {{
        for (let frames = 0; frames < 3 || (!({condition}) && frames < 600); frames++) {{
            await new Promise(requestAnimationFrame);
        }}
        return Boolean({condition});
    }})()""")


def is_in_viewport(page, selector):
    """Return whether `selector` matches, and every match lies fully is_inside the viewport."""
    is_inside = "(r => r.top >= -1 && r.bottom <= innerHeight && r.right <= innerWidth)"
    visibility = evaluate_each(
        page, selector, f"e.checkVisibility() && {is_inside}(e.getBoundingClientRect())"
    )
    return set(visibility) == {True}


def has_horizontal_overflow(page):
    """Return whether `page` is wider than the viewport."""
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
