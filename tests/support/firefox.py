"""Firefox's own Oblivious HTTP, driven through Marionette where only loopback exists.

Run as a script inside the network namespace, it answers one line of JSON for each line of script.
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
import time
from contextlib import contextmanager
from pathlib import Path

PORT = 2828
START_SECONDS = 180
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


@contextmanager
def firefox(profile):
    """Gives a function that runs a privileged script with arguments, and returns its result."""
    import pytest

    isolate = next(filter(_works, (["unshare", "-n"], ["unshare", "-rn"])), None)
    if not shutil.which("firefox-esr") or not isolate:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs firefox-esr and `unshare -n`")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [*isolate, sys.executable, "-P", __file__, profile]
    with subprocess.Popen(command, start_new_session=True, **pipes) as driver:

        def run(script, *arguments):
            print(json.dumps({"script": script, "args": arguments}), file=driver.stdin, flush=True)
            error, result = json.loads(driver.stdout.readline())
            assert error is None, error
            return result["value"]

        try:
            yield run
        finally:
            os.killpg(driver.pid, signal.SIGKILL)


def _works(command):
    found = shutil.which(command[0])
    return found and subprocess.run([*command, "true"], capture_output=True).returncode == 0


def _connect():
    give_up = time.monotonic() + START_SECONDS
    while True:
        try:
            return socket.create_connection(("127.0.0.1", PORT), START_SECONDS).makefile("rwb")
        except ConnectionRefusedError:
            assert time.monotonic() < give_up, "Firefox did not start"
            time.sleep(0.1)


def _receive(stream):
    length = b"".join(iter(lambda: stream.read(1) or b":", b":"))
    return json.loads(stream.read(int(length)))


def _call(stream, name, parameters):
    message = json.dumps([0, 1, name, parameters]).encode()
    stream.write(b"%d:%s" % (len(message), message))
    stream.flush()
    return _receive(stream)[2:]


def _drive(profile):
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    flags = ["--headless", "--marionette", "--no-remote", "--profile", profile]
    environment = os.environ | {"HOME": profile, "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS": "1"}
    with Path(profile, "firefox.log").open("w") as log:
        subprocess.Popen(["firefox-esr", *flags], env=environment, stdout=log, stderr=log)
    stream = _connect()
    _receive(stream)
    _call(stream, "WebDriver:NewSession", {})
    _call(stream, "Marionette:SetContext", {"value": "chrome"})
    for line in sys.stdin:
        print(json.dumps(_call(stream, "WebDriver:ExecuteScript", json.loads(line))), flush=True)


if __name__ == "__main__":
    _drive(sys.argv[1])
