"""Measuring servers: load from wrk, peak memory, and a link with latency."""

import asyncio
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hushtally.shared.errors import HushtallyError
from hushtally.shared.upload import UPLOAD_PATH
from hushtally.simulations.processes import RunningServer

CONNECTIONS = 64
EMPTY_ROUTE = f"""
import sys
import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from hushtally.aggregator.service.server import listen

async def empty(request):
    return Response()

listener = listen("127.0.0.1", 0)
app = Starlette(routes=[Route("{UPLOAD_PATH}", empty, methods=["POST"])])
print(f"Listening on http://127.0.0.1:{{listener.getsockname()[1]}}", file=sys.stderr)
quiet = dict(log_level="error", access_log=False, proxy_headers=False, server_header=False)
uvicorn.Server(uvicorn.Config(app, **quiet)).run([listener])
"""
_CONNECT_TRIPS = 2
"""One for TCP and one for TLS."""


def run_wrk(scratch: Path, script: str, url: str, seconds: int) -> tuple[int, float]:
    """The number of requests that were answered, and their rate."""
    (path := scratch / "load.lua").write_text(script)
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=30s", "-s", str(path)]
    output = subprocess.check_output(["wrk", *options, url], text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        raise HushtallyError(f"Some requests failed:\n{output}")
    requests = int(output.partition(" requests in")[0].split()[-1])
    return requests, _number_after("Requests/sec:", output)


def peak_megabytes(server: RunningServer) -> float:
    return _number_after("VmHWM:", Path(f"/proc/{server.pid}/status").read_text()) * 1024 / 1e6


def _number_after(label: str, text: str) -> float:
    return float(text.partition(label)[2].split()[0])


@contextmanager
def distant(url: str, round_trip: float) -> Iterator[str]:
    """Another address for a server on loopback. It adds latency, and does not limit bandwidth."""
    port = int(url.rpartition(":")[2])
    loop = asyncio.new_event_loop()

    async def carry(
        reader: asyncio.StreamReader, writer: asyncio.StreamWriter, start: float
    ) -> None:
        in_transit: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def arrive() -> None:
            while True:
                due, data = await in_transit.get()
                await asyncio.sleep(due - loop.time())
                if not data or writer.is_closing():
                    return writer.close()
                writer.write(data)

        arrivals = loop.create_task(arrive())
        with suppress(ConnectionError):
            while data := await reader.read(1 << 20):
                in_transit.put_nowait((max(start, loop.time()) + round_trip / 2, data))
        in_transit.put_nowait((max(start, loop.time()) + round_trip / 2, b""))
        await arrivals

    async def link(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connected = loop.time() + _CONNECT_TRIPS * round_trip
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, far_writer, connected), carry(far_reader, writer, 0))

    async def finish() -> None:
        server.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    server = loop.run_until_complete(asyncio.start_server(link, "127.0.0.1", 0))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        asyncio.run_coroutine_threadsafe(finish(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
