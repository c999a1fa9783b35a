"""Passes TCP from one loopback port to another. SIGUSR1 breaks every connection."""

import asyncio
import contextlib
import signal
import sys

import uvloop


async def main(port, upstream_port):
    writers = set()

    async def pump(reader, writer):
        writers.add(writer)
        with contextlib.suppress(OSError, RuntimeError):
            while data := await reader.read(2**18):
                writer.write(data)
                await writer.drain()
        writers.discard(writer)
        writer.close()

    async def relay(reader, writer):
        upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", upstream_port)
        await asyncio.gather(pump(reader, upstream_writer), pump(upstream_reader, writer))

    def cut():
        for writer in list(writers):
            writer.transport.abort()

    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, cut)
    server = await asyncio.start_server(relay, "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(*map(int, sys.argv[1:])))
