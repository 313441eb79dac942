"""One way to drive tabs in Chromium and in Firefox, and a site on loopback for them to open."""

from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler

from support.browser import chromium
from support.firefox import firefox
from support.http_server import serving


class ChromiumTabs:
    """With the methods of support.firefox.Firefox."""

    def __init__(self, browser):
        self._context = browser.new_context()
        self._context.set_default_timeout(120_000)
        self.new_tab()

    def reach(self, *ports):
        """It shares the test's loopback."""

    def goto(self, url):
        self._tab.goto(url)

    def evaluate(self, function, argument=None):
        return self._tab.evaluate(function, argument)

    def new_tab(self):
        self._tab = self._context.new_page()
        return self._tab

    def switch_to(self, tab):
        self._tab = tab

    def close_tab(self):
        self._tab.close()
        self._tab = self._context.pages[0]


@contextmanager
def tabs(name, profile):
    if name == "firefox":
        with firefox(profile) as browser:
            yield browser
    else:
        with chromium() as tab:
            yield ChromiumTabs(tab.context.browser)


@contextmanager
def site(folder):
    """Serves a folder. It takes any POST, and keeps its headers and body in `posts`."""

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.posts.append((self.headers, body))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with serving(partial(Handler, directory=folder)) as server:
        server.posts = []
        yield server
