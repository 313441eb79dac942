"""One way to read and work a dashboard page, in Chromium and in Firefox alike."""

from contextlib import contextmanager

from support.browser import chromium
from support.firefox import firefox

_HEIGHT = 800
_MOST_TAB_STOPS = 8
_WEBDRIVER_KEYS = {"Tab": "\ue004", "Enter": "\ue007", "ArrowDown": "\ue015"}
# The page redraws after `hashchange`, which comes some time after the address has changed.
_UNTIL_DRAWN = """async () => {
  if (window.handled === undefined) {
    const note = () => { window.handled = location.hash; };
    addEventListener("hashchange", note);
    for (const name of ["pushState", "replaceState"]) {
      const original = history[name].bind(history);
      history[name] = (...given) => { original(...given); note(); };
    }
    note();
    addEventListener("unhandledrejection", ({ reason }) => { window.failure = reason; });
  }
  const deadline = Date.now() + 60000;
  while (window.handled !== location.hash || document.getElementById("view").ariaBusy !== "false") {
    if (window.failure || Date.now() > deadline) throw new Error(`Not drawn: ${window.failure}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}"""


def panel(title):
    return f'section[aria-label^="{title}"]'


class _Chromium:
    def __init__(self, tab):
        self._tab, self._errors = tab, []
        self.goto, self.evaluate, self.press = tab.goto, tab.evaluate, tab.keyboard.press
        tab.on("pageerror", lambda error: self._errors.append(error.stack))
        tab.on("console", lambda line: line.type == "error" and self._errors.append(line.text))
        tab.on("request", lambda r: r.url.startswith("file:") or self._errors.append(r.url))

    def resize(self, width):
        self._tab.set_viewport_size({"width": width, "height": _HEIGHT})

    def take_errors(self):
        errors, self._errors = self._errors, []
        return errors


class _Firefox:
    def __init__(self, browser):
        self._browser, self.goto = browser, browser.goto
        browser.call("WebDriver:SetWindowRect", width=1400, height=_HEIGHT)

    def evaluate(self, function, argument=None):
        # In a list, since the driver unwraps any object that has a `value`.
        return self._browser.evaluate(f"async (x) => [await ({function})(x)]", argument)[0]

    def press(self, key):
        value = _WEBDRIVER_KEYS.get(key, key)
        strokes = [{"type": kind, "value": value} for kind in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": strokes}
        self._browser.call("WebDriver:PerformActions", actions=[keyboard])

    def resize(self, width):
        """The window itself cannot be as narrow as a phone."""
        script = "gBrowser.selectedBrowser.style.maxWidth = arguments[0] + 'px'"
        self._browser.privileged(script, width)

    def take_errors(self):
        return self._browser.privileged("""
          const errors = Services.console.getMessageArray().filter((each) =>
            each instanceof Ci.nsIScriptError && !each.flags && /^file:/.test(each.sourceName));
          Services.console.reset();
          return errors.map(String);
        """)


class Page:
    """Each action returns once the page is drawn. Elements are named by CSS selectors."""

    def __init__(self, browser):
        self._browser, self._loaded = browser, None
        self.evaluate, self.take_errors = browser.evaluate, browser.take_errors

    def open(self, file, address="", *, width=1280, fresh=False):
        """A file that is open already is not loaded again, unless `fresh` says so."""
        if fresh or self._loaded != (file, width):
            self._browser.goto("about:blank")
            self._browser.resize(width)
            self._browser.goto(f"{file.as_uri()}#{address}")
            self._loaded = file, width
            self.evaluate(_UNTIL_DRAWN)
        else:
            self._act("(address) => { location.hash = address; }", address)
        return self

    @property
    def address(self):
        return self.evaluate("() => location.hash.slice(1)")

    def back(self):
        self._act("""() => new Promise((done) => {
          addEventListener("hashchange", () => done(), { once: true });
          history.back();
        })""")

    def texts(self, selector):
        """Of the elements that a reader can see, with white space made single."""
        script = """(selector) => [...document.querySelectorAll(selector)]
          .filter((each) => each.checkVisibility())
          .map((each) => each.innerText ?? each.textContent)"""
        return [" ".join(text.split()) for text in self.evaluate(script, selector)]

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def charts(self, title):
        """For each chart in a panel, what Plotly drew."""
        script = """(selector) => [...document.querySelectorAll(selector)].map((chart) => {
          const { shapes, annotations, yaxis } = chart.layout;
          return JSON.parse(JSON.stringify({ traces: chart.data, shapes, annotations, yaxis }));
        })"""
        return self.evaluate(script, f"{panel(title)} .chart")

    def traces(self, title):
        return [trace for chart in self.charts(title) for trace in chart["traces"]]

    def click(self, selector):
        script = """(selector) => {
          const target = document.querySelector(selector);
          target.focus();
          target.click();
          return new Promise((done) => target.matches("summary")
            ? target.parentElement.addEventListener("toggle", () => done())
            : done());
        }"""
        self._act(script, selector)

    def enter(self, selector, value):
        """Into a text box or a menu."""
        script = """([selector, value]) => {
          const control = document.querySelector(selector);
          control.value = value;
          for (const name of ["input", "change"]) control.dispatchEvent(new Event(name));
        }"""
        self._act(script, [selector, value])

    def press(self, *keys):
        for key in keys:
            self._browser.press(key)
            self.evaluate(_UNTIL_DRAWN)

    def tab_to(self, selector):
        """Browsers differ in whether they stop at a list that scrolls."""
        for _ in range(_MOST_TAB_STOPS):
            self.press("Tab")
            if self.has_focus(selector):
                return self
        raise AssertionError(f"The Tab key did not reach {selector}.")

    def has_focus(self, selector):
        return self.evaluate("(selector) => document.activeElement.matches(selector)", selector)

    def _act(self, script, argument=None):
        self.evaluate(script, argument)
        self.evaluate(_UNTIL_DRAWN)


@contextmanager
def page_in(name, profile=None):
    if name == "firefox":
        with firefox(profile) as browser:
            yield Page(_Firefox(browser))
    else:
        with chromium() as tab:
            yield Page(_Chromium(tab))


@contextmanager
def opened(file, address=""):
    """In Chromium. Any script error, or any request for the network, fails the test."""
    with page_in("chromium") as page:
        yield page.open(file, address)
        assert not page.take_errors()
