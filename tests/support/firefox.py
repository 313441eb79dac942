"""Headless Firefox, driven through Marionette in a network namespace that has only loopback.

Run as a script inside the namespace, this starts Firefox and hands sockets out to the test.
"""

import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

MARIONETTE_PORT = 2828
PATIENCE_SECONDS = 180
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_PREFERENCES = {
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.manage-offline-status": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Firefox:
    """It sees files, and the test's servers that `reach` has named."""

    def __init__(self, control):
        self._control = control
        self._listeners = {}
        self._marionette = self._socket_inside(MARIONETTE_PORT).makefile("rwb")
        self._receive()
        self.call("WebDriver:NewSession")
        self.call("WebDriver:SetTimeouts", script=PATIENCE_SECONDS * 1000)

    def call(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._marionette.write(b"%d:%s" % (len(message), message))
        self._marionette.flush()
        error, result = self._receive()[2:]
        assert error is None, error
        return result["value"] if isinstance(result, dict) and "value" in result else result

    def reach(self, *ports):
        """Makes servers on the test's 127.0.0.1 appear on the same ports of Firefox's."""
        for port in set(ports) - set(self._listeners):
            self._listeners[port] = listener = self._socket_inside(port)
            _in_thread(_forward, listener, port)

    def goto(self, url):
        self.call("WebDriver:Navigate", url=url)

    def evaluate(self, function, argument=None):
        """As in Playwright: calls a JavaScript function in the page, and awaits its result."""
        script = f"return ({function})(arguments[0]);"
        return self.call("WebDriver:ExecuteScript", script=script, args=[argument])

    def new_tab(self):
        handle = self.call("WebDriver:NewWindow", type="tab")["handle"]
        self.switch_to(handle)
        return handle

    def switch_to(self, handle):
        self.call("WebDriver:SwitchToWindow", handle=handle)

    def close_tab(self):
        self.switch_to(self.call("WebDriver:CloseWindow")[0])

    def privileged(self, script, *arguments):
        """Runs the body of a function with the browser's own rights."""
        self.call("Marionette:SetContext", value="chrome")
        try:
            return self.call("WebDriver:ExecuteScript", script=script, args=arguments)
        finally:
            self.call("Marionette:SetContext", value="content")

    def close(self):
        for listener in self._listeners.values():
            listener.shutdown(socket.SHUT_RDWR)

    def _socket_inside(self, port):
        self._control.sendall(struct.pack("H", port))
        _, descriptors, _, _ = socket.recv_fds(self._control, 1, 1)
        assert descriptors, "Firefox did not start"
        return socket.socket(fileno=descriptors[0])

    def _receive(self):
        length = b"".join(iter(lambda: self._marionette.read(1) or b":", b":"))
        return json.loads(self._marionette.read(int(length)))


@contextmanager
def firefox(profile):
    from support.programs import unavailable  # Not on the path when this runs as a script.

    isolate = next(filter(_works, (["unshare", "-n"], ["unshare", "-rn"])), None)
    if not shutil.which("firefox-esr") or not isolate:
        unavailable("needs firefox-esr and `unshare -n`")
    lines = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in _PREFERENCES.items())
    Path(profile, "user.js").write_text("".join(lines))
    control, inside = socket.socketpair()
    command = [*isolate, sys.executable, "-P", __file__, profile]
    with control, subprocess.Popen(command, stdin=inside, start_new_session=True) as driver:
        inside.close()
        try:
            browser = Firefox(control)
            yield browser
            browser.close()
        finally:
            os.killpg(driver.pid, signal.SIGKILL)


def _works(command):
    found = shutil.which(command[0])
    return found and subprocess.run([*command, "true"], capture_output=True).returncode == 0


def _in_thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _forward(listener, port):
    with listener, suppress(OSError):
        while True:
            _in_thread(_join, listener.accept()[0], port)


def _join(inside, port):
    with inside, suppress(OSError), socket.create_connection(("127.0.0.1", port)) as outside:
        _in_thread(_copy, inside, outside)
        _copy(outside, inside)


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _connect_to_marionette():
    give_up = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return socket.create_connection(("127.0.0.1", MARIONETTE_PORT))
        except ConnectionRefusedError:
            assert time.monotonic() < give_up, "Firefox did not start"
            time.sleep(0.1)


def _drive(profile):
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    flags = ["--headless", "--marionette", "--no-remote", "--profile", profile]
    environment = os.environ | {"HOME": profile, "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS": "1"}
    with Path(profile, "firefox.log").open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        subprocess.Popen(["firefox-esr", *flags], env=environment, **streams)
    control = socket.socket(fileno=sys.stdin.fileno())
    while request := control.recv(2):
        (port,) = struct.unpack("H", request)
        is_marionette = port == MARIONETTE_PORT
        made = (
            _connect_to_marionette() if is_marionette else socket.create_server(("127.0.0.1", port))
        )
        with made:
            socket.send_fds(control, [b"."], [made.fileno()])
    os.killpg(0, signal.SIGKILL)  # The test has died.


if __name__ == "__main__":
    _drive(sys.argv[1])
