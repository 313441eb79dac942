"""Servers for benchmarks: a process that announces its address, and a link with latency."""

import asyncio
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from hushtally.shared.errors import HushtallyError

_CONNECT_TRIPS = 2
"""One for TCP and one for TLS."""


class RunningServer(NamedTuple):
    url: str
    pid: int


@contextmanager
def running(command: Sequence[str]) -> Iterator[RunningServer]:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            announcement = process.stderr.readline()
            if not announcement.startswith("Listening on "):
                raise HushtallyError(f"A server did not start: {announcement}")
            yield RunningServer(announcement.split()[-1], process.pid)
        finally:
            process.terminate()
            process.communicate()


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
