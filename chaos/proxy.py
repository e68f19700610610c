"""A loopback proxy in front of PostgreSQL, whose connections can be made to fail."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

HOST = "127.0.0.1"
_NO_TRANSACTION = b"Z\0\0\0\x05I"  # the server's last word once it has committed


class Link:
    """One connection."""

    def __init__(self, client: asyncio.StreamWriter) -> None:
        self.ends = [client]
        self.flowing = asyncio.Event()
        self.opening = b""
        self.doomed = False

    @property
    def name(self) -> str:
        """The client's application_name."""
        return self.opening.partition(b"application_name\0")[2].partition(b"\0")[0].decode()

    def cut(self) -> None:
        for end in self.ends:
            end.transport.abort()
        self.flowing.set()


class Proxy:
    """``ports[n]`` leads to ``targets[n]``. Its methods may be called from any thread."""

    def __init__(self, *targets: int, host: str = HOST) -> None:
        self.ports: list[int] = []
        self.replies_lost = 0
        self._host, self._targets = host, targets
        self._links: list[Link] = []
        self._frozen = False
        self._marker: bytes | None = None
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._ready.wait()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    @property
    def links(self) -> list[Link]:
        return list(self._links)

    def cut(self, links: Sequence[Link] | None = None) -> int:
        """Close these connections, or all of them, and say how many."""
        return self._each(links, Link.cut)

    def freeze(self, links: Sequence[Link] | None = None) -> int:
        """Nothing passes, not even a close. Without ``links``, new connections freeze too."""
        self._frozen |= links is None
        return self._each(links, lambda link: link.flowing.clear())

    def thaw(self, links: Sequence[Link] | None = None) -> None:
        """What was held back arrives late."""
        self._frozen &= links is not None
        self._each(links, lambda link: link.flowing.set())

    def lose_reply(self, marker: bytes | None) -> None:
        """Let the next transaction whose replies hold the marker commit, and cut it unanswered."""
        self._marker = marker

    def _each(self, links: Sequence[Link] | None, act: Callable[[Link], None]) -> int:
        async def each() -> int:
            chosen = self.links if links is None else links
            for link in chosen:
                act(link)
            return len(chosen)

        return asyncio.run_coroutine_threadsafe(each(), self._loop).result()

    async def _serve(self) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        servers = [
            await asyncio.start_server(partial(self._join, port), HOST, 0) for port in self._targets
        ]
        self.ports = [server.sockets[0].getsockname()[1] for server in servers]
        self._ready.set()
        await self._closing.wait()
        for server in servers:
            server.close()
        while self._links:
            for link in self._links:
                link.cut()
            await asyncio.sleep(0.01)

    async def _join(
        self, port: int, asks: asyncio.StreamReader, client: asyncio.StreamWriter
    ) -> None:
        self._links.append(link := Link(client))
        try:
            if self._frozen:
                await link.flowing.wait()
            link.flowing.set()
            with suppress(OSError):
                replies, server = await asyncio.open_connection(self._host, port)
                link.ends.append(server)
                await asyncio.gather(
                    self._pump(link, asks, server), self._pump(link, replies, client)
                )
        finally:
            link.cut()
            self._links.remove(link)

    async def _pump(
        self, link: Link, source: asyncio.StreamReader, sink: asyncio.StreamWriter
    ) -> None:
        replying = sink is link.ends[0]
        with suppress(OSError):
            while data := await source.read(1 << 18):
                if not replying and len(link.opening) < 512:
                    link.opening += data[:512]
                await link.flowing.wait()
                if replying and self._loses(link, data):
                    link.cut()
                if sink.is_closing():
                    break
                sink.write(data)
                await sink.drain()
        await link.flowing.wait()
        sink.close()

    def _loses(self, link: Link, reply: bytes) -> bool:
        link.doomed = self._marker is not None and (link.doomed or self._marker in reply)
        if not (link.doomed and reply.endswith(_NO_TRANSACTION)):
            return False
        self._marker = None
        self.replies_lost += 1
        return True
