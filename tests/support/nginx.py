"""A real nginx on loopback."""

import socket
import subprocess
from contextlib import contextmanager

from support.collector import wait_until
from support.programs import program

_BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def nginx(folder, http_block, replacements):
    """Runs what belongs inside `http`, after changing its addresses and paths.

    Logs that the block does not turn off are written to `folder`.
    """
    for old, new in replacements.items():
        assert old in http_block, old
        http_block = http_block.replace(old, str(new))
    folder.mkdir()
    buffers = "".join(f"{name}_temp_path {folder / name};" for name in _BUFFERS)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder / 'pid'}; events {{}}\n"
        f"http {{ access_log {folder / 'access.log'}; {buffers}\n{http_block}\n}}"
    )
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", folder / "error.log"]
    with subprocess.Popen(command) as process:
        try:
            # The file is written once nginx listens.
            wait_until(lambda: process.poll() is not None or (folder / "pid").exists())
            assert process.poll() is None, (folder / "error.log").read_text()
            yield
        finally:
            process.terminate()
