"""A slow link to a server on loopback: a TCP proxy that delays each direction, and limits its bytes in flight."""

import asyncio
import contextlib
import subprocess
import sys
from collections.abc import Iterator

# As on a real path, a connection's speed is its window over the round trip. This one gives 40 MB/s at 30 ms.
WINDOW_BYTES = 1_200_000


class End(asyncio.Protocol):
    """One of the proxy's two sockets for a connection. What it receives reaches the other after half a round trip."""

    transport: asyncio.Transport
    other: "End"

    def __init__(self, round_trip: float) -> None:
        self.round_trip = round_trip
        self.in_flight = 0
        self.is_other_full = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        loop = asyncio.get_running_loop()
        loop.call_later(self.round_trip / 2, self.other.send, data)
        loop.call_later(self.round_trip, self.count, -len(data))
        self.count(len(data))

    def send(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def count(self, more_bytes: int) -> None:
        self.in_flight += more_bytes
        if self.in_flight >= WINDOW_BYTES or self.is_other_full:
            self.transport.pause_reading()
        else:
            self.transport.resume_reading()

    def pause_writing(self) -> None:
        self.other.is_other_full = True

    def resume_writing(self) -> None:
        self.other.is_other_full = False
        self.other.count(0)

    def connection_lost(self, error: Exception | None) -> None:
        asyncio.get_running_loop().call_later(self.round_trip / 2, self.other.transport.close)


class ClientEnd(End):
    def __init__(self, round_trip: float, port: int) -> None:
        super().__init__(round_trip)
        self.port = port

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.transport.pause_reading()
        self.connecting = asyncio.create_task(self.connect())

    async def connect(self) -> None:
        self.other = End(self.round_trip)
        self.other.other = self
        # TCP's handshake takes a round trip.
        await asyncio.sleep(self.round_trip)
        await asyncio.get_running_loop().create_connection(lambda: self.other, "127.0.0.1", self.port)
        self.transport.resume_reading()


async def serve(port: int, round_trip: float) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: ClientEnd(round_trip, port), "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextlib.contextmanager
def slow_link(port: int, round_trip_ms: int) -> Iterator[int]:
    """Gives the port on which the server at `port` seems to be far away."""
    command = [sys.executable, "-B", __file__, str(port), str(round_trip_ms)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            assert proxy.stdout
            yield int(proxy.stdout.readline())
        finally:
            proxy.terminate()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), int(sys.argv[2]) / 1000))
