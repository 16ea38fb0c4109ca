"""Clients of the host. They speak just enough WebSocket to cost little themselves."""

import asyncio
import json
import random
import time
from collections import defaultdict
from urllib.parse import urlsplit

ROOT = "ahp-root://"


class Client:
    async def connect(self, address: str) -> None:
        url = urlsplit(address)
        self.reader, self.writer = await asyncio.open_connection(url.hostname, url.port)
        upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "
        self.writer.write(
            f"GET /ahp?{url.query} HTTP/1.1\r\nHost: {url.netloc}\r\n{upgrade}{'A' * 22}==\r\n\r\n".encode()
        )
        await self.reader.readuntil(b"\r\n\r\n")
        await self.ask(
            "initialize", ROOT, clientId=str(id(self)), protocolVersions=["1.0.0"], initialSubscriptions=[ROOT]
        )

    def send(self, **message: object) -> None:
        text = json.dumps({"jsonrpc": "2.0", **message}).encode()
        length = bytes([0x80 | len(text)]) if len(text) < 126 else b"\xfe" + len(text).to_bytes(2)
        self.writer.write(b"\x81" + length + bytes(4) + text)

    async def until(self, wanted: bytes) -> bytes:
        while True:
            length = (await self.reader.readexactly(2))[1]
            if length > 125:
                length = int.from_bytes(await self.reader.readexactly(2 if length == 126 else 8))
            if wanted in (frame := await self.reader.readexactly(length))[:200]:
                return frame

    async def ask(self, method: str, channel: str, **params: object) -> bytes:
        self.send(id=1, method=method, params={"channel": channel, **params})
        frame = await self.until(b'"id":1,')
        assert b'"result"' in frame[:40], frame
        return frame


async def crowd(address: str, size: int, rounds: int) -> dict[str, list[float]]:
    """Each client lists, opens a session that nobody has opened, and starts a turn, with a pause before each."""
    seconds: dict[str, list[float]] = defaultdict(list)
    scout, chats, cursor = Client(), [], None
    await scout.connect(address)
    while cursor or not chats:
        page = json.loads(await scout.ask("listSessions", ROOT, limit=1000, cursor=cursor))["result"]
        chats += [item["defaultChat"] for item in page["items"]]
        cursor = page.get("nextCursor")
    scout.writer.close()
    random.Random(1).shuffle(chats)

    async def work(name: str) -> None:
        client = Client()
        await client.connect(address)
        await client.ask("createSession", f"ahp-session:/{name}")
        await client.ask("subscribe", f"ahp-chat:/{name}")

        async def start_turn(number: int) -> None:
            message = {"text": "Hello", "origin": {"kind": "user"}}
            turn = {
                "type": "chat/turnStarted",
                "turnId": str(number),
                "startedAt": "2027-01-01T00:00:00Z",
                "message": message,
            }
            client.send(
                method="dispatchAction", params={"channel": f"ahp-chat:/{name}", "clientSeq": number, "action": turn}
            )
            assert b"rejectionReason" not in await client.until(b"chat/turnStarted")

        for number in range(rounds):
            cold = chats.pop()
            steps = {
                "the first 50 rows": client.ask("listSessions", ROOT, limit=50),
                "cold history": client.ask("subscribe", cold),
                "a command accepted": start_turn(number),
            }
            for what, step in steps.items():
                await asyncio.sleep(random.uniform(0, 0.2))
                started = time.perf_counter()
                await step
                seconds[what].append(time.perf_counter() - started)
            await client.until(b"chat/turnComplete")
            client.send(method="unsubscribe", params={"channel": cold})

    await asyncio.gather(*(work(f"{time.time_ns()}-{n}") for n in range(size)))
    return seconds
