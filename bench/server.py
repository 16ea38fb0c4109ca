"""A model on loopback that speaks all three APIs, and says the same words to everyone."""

import asyncio
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def chat(words: list[str]) -> list[dict]:
    deltas = [{"choices": [{"index": 0, "delta": {"content": word}}]} for word in words]
    usage = {"prompt_tokens": 20, "completion_tokens": len(words)}
    return [*deltas, {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage}]


def responses(words: list[str]) -> list[dict]:
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "".join(words)}]}
    done = {"status": "completed", "output": [item], "usage": {"input_tokens": 20, "output_tokens": len(words)}}
    return [
        *({"type": "response.output_text.delta", "item_id": "m", "output_index": 0, "delta": word} for word in words),
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": done},
    ]


def messages(words: list[str]) -> list[dict]:
    return [
        {"type": "message_start", "message": {"usage": {"input_tokens": 20}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": w}} for w in words),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": len(words)}},
        {"type": "message_stop"},
    ]


@contextmanager
def model(length: int = 100, trickle: bool = False, latency: float = 0) -> Iterator[str]:
    """Gives its base URL. With `trickle`, each token is a packet of its own."""
    words = [f"word{n} " for n in range(length)]
    apis = {b"completions": chat, b"responses": responses, b"messages": messages}
    events = {name: [f"data: {json.dumps(event)}\n\n".encode() for event in api(words)] for name, api in apis.items()}

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                reply = events[head.split()[1].rsplit(b"/", 1)[1]]
                await asyncio.sleep(latency)
                size = sum(map(len, reply))
                start = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: %d\r\n\r\n" % size
                for piece in [start, *reply] if trickle else [start + b"".join(reply)]:
                    writer.write(piece)
                    await asyncio.sleep(0.001 if trickle else 0)
        writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", backlog=4096))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    finally:
        loop.call_soon_threadsafe(server.close)
