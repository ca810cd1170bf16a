"""One interface to Chromium and Firefox, for the tests of a page's layout."""

import base64
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

LAYOUT_SCRIPT = Path(__file__).with_name("layout.js").read_text("utf-8")
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    # Each further content process costs about a second.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    # Nothing looks at the pixels, so few frames are painted.
    "layout.frame_rate": 4,
}


class Medium(NamedTuple):
    width: int
    type: str = "screen"
    color_scheme: str = "light"


def find_program(*names):
    """Return the path of the first program on PATH. Without any, skip the test, or in CI fail."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    stop_test = pytest.fail if os.environ.get("BIASVAR_REQUIRE_BROWSERS") else pytest.skip
    return stop_test(f"{' or '.join(names)} is not on PATH")


class ChromiumTab:
    def __init__(self, page):
        self._page = page

    def open_file(self, path):
        self._page.goto(path.as_uri())

    def set_medium(self, medium):
        self._page.set_viewport_size({"width": medium.width, "height": 720})
        self._page.emulate_media(media=medium.type, color_scheme=medium.color_scheme)

    def evaluate(self, expression):
        """Evaluate `expression`, which may call the functions of layout.js."""
        return self._page.evaluate(f"() => {{ {LAYOUT_SCRIPT}; return {expression}; }}")

    def print_pdf(self):
        return self._page.pdf(format="A4")


class FirefoxTab:
    def __init__(self, marionette):
        self._marionette = marionette

    def open_file(self, path):
        self._marionette.navigate(path.as_uri())

    def set_medium(self, medium):
        # WebDriver has no media emulation, and a window is at least 500 px wide.
        with self._marionette.using_context("chrome"):
            self._marionette.execute_script(
                """const [width, type, colorScheme] = arguments, tab = gBrowser.selectedBrowser;
                tab.browsingContext.mediumOverride = type;
                tab.browsingContext.prefersColorSchemeOverride = colorScheme;
                tab.style.minWidth = tab.style.maxWidth = `${width}px`;
                tab.getBoundingClientRect();""",
                medium,
            )
        self._marionette.execute_async_script(
            """const [width, type, , resolve] = arguments;
            const poll = () => window.innerWidth == width && window.matchMedia(type).matches
                ? resolve() : window.setTimeout(poll, 20);
            poll();""",
            medium,
        )

    def evaluate(self, expression):
        """Evaluate `expression`, which may call the functions of layout.js."""
        return self._marionette.execute_script(
            f"{LAYOUT_SCRIPT}; return {expression};", sandbox=None
        )

    def print_pdf(self):
        # The client has no method for this WebDriver command.
        parameters = {"page": {"width": 21.0, "height": 29.7}}
        return base64.b64decode(
            self._marionette._send_message("WebDriver:Print", parameters, key="value")
        )


@contextmanager
def launch_firefox(directory):
    """Start the installed Firefox, which Playwright cannot drive. `directory` gets its profile."""
    executable = find_program("firefox-esr", "firefox")
    from marionette_driver.marionette import Marionette

    marionette = Marionette(
        bin=executable,
        headless=True,
        port=0,
        prefs=FIREFOX_PREFERENCES,
        workspace=str(directory),
        gecko_log=str(directory / "gecko.log"),
    )
    try:
        marionette.start_session()
        yield FirefoxTab(marionette)
    finally:
        marionette.cleanup()
