"""A scripted model, as a handler for outside.WebServer, in the Anthropic, OpenAI (chat, responses) and Gemini APIs.

model = Model([call("shell", command="ls"), Step(status=529), "Done."])
server = WebServer(model)
...
assert model.asked[1].results == ["README\\n"]
"""

import itertools
import json
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from email.message import Message
from typing import Any
from urllib.parse import parse_qs, urlsplit

from outside import Request

Json = Any
KEY = "sk-test-7Hq2Vx9LmZ4cT8bN5wRk"
numbers = itertools.count(1)


@dataclass
class Call:
    name: str
    arguments: Json = field(default_factory=dict)  # A string is sent as it is, so it need not be JSON.
    id: str = field(default_factory=lambda: f"call_{next(numbers)}")

    @property
    def text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Usage:
    """`input` excludes the cached tokens. Only Anthropic's API reports `cache_write`."""

    input: int = 100
    output: int = 20
    cache_read: int = 1000
    cache_write: int = 50


@dataclass
class Step:
    """The answer to one request."""

    text: str = ""
    calls: Sequence[Call] = ()
    thought: str = ""
    usage: Usage = field(default_factory=Usage)
    truncated: bool = False  # It stops for the limit on output.
    status: int = 200  # Any other is an error, with `text` as its message.
    code: str = ""  # Of that error, if not the usual one for its status.
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0  # Seconds before the reply begins.
    wait: threading.Event | None = None  # Before the reply begins.
    hold: threading.Event | None = None  # In the middle of a stream, after the first piece of text or arguments.
    cut: bool = False  # At the same place, the connection ends in the middle of an event.
    broken: bool = False  # At the same place, the stream ends with an error event.


def call(tool: str, /, **arguments: Json) -> Step:
    return Step(calls=[Call(tool, arguments)])


def text_of(content: Json) -> str:
    """Of a string, a block or a list of blocks, in any of the APIs."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return str(content.get("text", ""))
    return str(content or "")


@dataclass
class Asked:
    """One request, and what it says in terms that do not depend on the API."""

    api: str  # anthropic, chat, responses or gemini
    path: str
    headers: Message
    body: Json
    at: float  # By time.perf_counter()

    @property
    def model(self) -> str:
        return str(self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0])

    @property
    def key(self) -> str:
        bearer = self.headers.get("Authorization", "").removeprefix("Bearer ")
        in_query = parse_qs(urlsplit(self.path).query).get("key", [""])[0]
        return self.headers.get("x-api-key") or self.headers.get("x-goog-api-key") or bearer or in_query

    @property
    def streamed(self) -> bool:
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path

    @property
    def tools(self) -> list[str]:
        tools = [each for tool in self.body.get("tools") or [] for each in tool.get("functionDeclarations", [tool])]
        return [tool.get("function", tool).get("name") or tool.get("type", "") for tool in tools]

    @property
    def messages(self) -> list[tuple[str, str]]:
        """Roles (system, user, assistant, tool) and their texts."""
        system = self.body.get("system") or self.body.get("instructions")
        found = [("system", text_of(system or self.body.get("systemInstruction", {}).get("parts")))]
        items = self.body.get("messages") or self.body.get("contents") or self.body.get("input") or []
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            content = item.get("content") or item.get("parts") or item.get("output")
            role = item.get("role") or ("tool" if "output" in item else "assistant")
            for block in content if isinstance(content, list) else []:
                if block.get("type") == "tool_result":
                    found.append(("tool", text_of(block.get("content"))))
                elif "functionResponse" in block:
                    found.append(("tool", json.dumps(block["functionResponse"]["response"])))
            found.append(({"model": "assistant", "developer": "system"}.get(role, role), text_of(content)))
        return [(role, text) for role, text in found if text or role == "tool"]

    def said_by(self, role: str) -> list[str]:
        return [text for each, text in self.messages if each == role]

    @property
    def system(self) -> str:
        return "\n".join(self.said_by("system"))

    @property
    def results(self) -> list[str]:
        return self.said_by("tool")

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.messages)


Answer = Step | str
Script = Callable[[Asked], Answer]


class Model:
    """Answers by a function of the request, or with the next of a list, whose items may be such functions.

    With `for_harness`, a request that offers no tools is taken for a harness's own business (a title, a choice of
    model): it is answered without the script, and kept in `aside` and not in `asked`.
    """

    def __init__(
        self, script: Script | Iterable[Answer | Script] = (), key: str = KEY, for_harness: bool = False
    ) -> None:
        self.function = script if callable(script) else None
        self.steps = [] if callable(script) else list(script)
        self.key = key  # Empty for a server that checks none.
        self.for_harness = for_harness
        self.asked: list[Asked] = []
        self.aside: list[Asked] = []
        self.refused: list[Asked] = []  # For their key.
        self.lock = threading.Lock()

    def then(self, *steps: Answer | Script) -> None:
        self.steps += steps

    def __call__(self, request: Request) -> None:
        arrival, path = time.perf_counter(), urlsplit(request.path).path
        api = next((api for ending, api in ENDINGS.items() if path.endswith(ending)), None)
        if api is None or request.command != "POST":
            return send_json(request, {"error": {"message": f"no {request.command} {path}"}}, 404)
        asked = Asked(api, request.path, request.headers, json.loads(request.body), arrival)
        if self.key and asked.key != self.key:
            self.refused.append(asked)
            return send(request, asked, Step("Invalid API key.", status=401))
        if path.endswith(("/count_tokens", ":countTokens")):
            return send_json(request, {"totalTokens" if api == "gemini" else "input_tokens": len(request.body) // 4})
        send(request, asked, self.step_for(asked))

    def step_for(self, asked: Asked) -> Step:
        if self.for_harness and not asked.tools:
            self.aside.append(asked)
            return Step(side_answer(asked))
        with self.lock:
            self.asked.append(asked)
            step = self.function or (self.steps.pop(0) if self.steps else Step("The script has ended.", status=400))
        answer = step(asked) if callable(step) else step
        return Step(answer) if isinstance(answer, str) else answer


ENDINGS = {
    "/messages": "anthropic",
    "/messages/count_tokens": "anthropic",
    "/chat/completions": "chat",
    "/responses": "responses",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
    ":countTokens": "gemini",
}


def side_answer(asked: Asked) -> str:
    config = asked.body.get("generationConfig", {})
    schema = (
        config.get("responseJsonSchema")
        or config.get("responseSchema")
        or (asked.body.get("output_config", {}).get("format") or {}).get("schema")
        or ((asked.body.get("text") or {}).get("format") or {}).get("schema")
    )
    return json.dumps(example_of(schema)) if schema else "A title"


def example_of(schema: Json) -> Json:
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: example_of(each) for name, each in schema["properties"].items()}
    return {"integer": 1, "number": 1, "boolean": False, "array": []}.get(str(schema.get("type")).lower(), "A title")


# Sending


def send_json(request: Request, value: Json, status: int = 200, headers: dict[str, str] | None = None) -> None:
    request.reply(json.dumps(value), status, {"Content-Type": "application/json"} | (headers or {}))


def hang_up(request: Request) -> None:
    request.close_connection = True
    request.connection.shutdown(socket.SHUT_RDWR)


def send(request: Request, asked: Asked, step: Step) -> None:
    time.sleep(step.delay)
    if step.wait:
        step.wait.wait(300)
    if step.status != 200:
        return send_json(request, error_of(asked.api, step), step.status, step.headers)
    whole, events = FORMS[asked.api](asked, step)
    if asked.streamed:
        return request.stream(
            frames(request, asked, step, events), {"Content-Type": "text/event-stream"} | step.headers
        )
    if step.cut:
        return hang_up(request)
    send_json(request, whole, 200, step.headers)


MIDDLE = object()  # Among a stream's events, after each piece of text or arguments.


def frames(request: Request, asked: Asked, step: Step, events: list[Json]) -> Iterator[bytes]:
    def frame(event: Json) -> bytes:
        name = f"event: {event['type']}\n" if "type" in event else ""
        end = "\r\n\r\n" if asked.api == "gemini" else "\n\n"
        return f"{name}data: {json.dumps(event, ensure_ascii=False)}{end}".encode()

    for at, event in enumerate(events):
        if event is not MIDDLE:
            yield frame(event)
        elif step.hold and not step.hold.is_set():
            step.hold.wait(300)
        if event is MIDDLE and step.cut:
            yield frame(events[at - 1])[:-8]
            hang_up(request)
            raise ConnectionResetError
        if event is MIDDLE and step.broken:
            error = error_of(asked.api, Step(status=529 if asked.api == "anthropic" else 500))
            yield frame({"type": "response.failed", "response": error} if asked.api == "responses" else error)
            return
    if asked.api == "chat":
        yield b"data: [DONE]\n\n"


ERRORS = {  # Anthropic's type, OpenAI's code, Google's status
    400: ("invalid_request_error", "invalid_request", "INVALID_ARGUMENT"),
    401: ("authentication_error", "invalid_api_key", "UNAUTHENTICATED"),
    403: ("permission_error", "permission_denied", "PERMISSION_DENIED"),
    404: ("not_found_error", "model_not_found", "NOT_FOUND"),
    429: ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"),
    500: ("api_error", "server_error", "INTERNAL"),
    529: ("overloaded_error", "server_error", "UNAVAILABLE"),
}


def error_of(api: str, step: Step) -> Json:
    anthropic, openai, google = ERRORS.get(step.status, ERRORS[500])
    message = step.text or anthropic.removesuffix("_error").replace("_", " ").capitalize()
    if api == "anthropic":
        return {"type": "error", "error": {"type": step.code or anthropic, "message": message}}
    if api == "gemini":
        return {"error": {"code": step.status, "message": message, "status": step.code or google}}
    kind = step.code if step.code == "insufficient_quota" else anthropic
    return {"error": {"message": message, "type": kind, "param": None, "code": step.code or openai}}


# Each API's form of a step: the whole reply, and the events of its stream.


def pieces(text: str, event: Callable[[str], Json]) -> list[Json]:
    size = max(4, len(text) // 3 + 1)
    return [each for at in range(0, len(text), size) for each in (event(text[at : at + size]), MIDDLE)]


def as_anthropic(asked: Asked, step: Step) -> tuple[Json, list[Json]]:
    blocks: list[Json] = []
    events: list[Json] = []

    def add(block: Json, empty: Json, kind: str, name: str, text: str) -> None:
        def delta(**fields: str) -> Json:
            return {"type": "content_block_delta", "index": len(blocks), "delta": fields}

        events.append({"type": "content_block_start", "index": len(blocks), "content_block": block | empty})
        deltas = pieces(text, lambda piece: delta(type=kind, **{name: piece}))
        if "signature" in block:
            deltas = [*deltas[::2], delta(type="signature_delta", signature=block["signature"])]
        events.extend([*deltas, {"type": "content_block_stop", "index": len(blocks)}])
        blocks.append(block)

    if step.thought:
        block = {"type": "thinking", "thinking": step.thought, "signature": "c2lnbmVk"}
        add(block, {"thinking": "", "signature": ""}, "thinking_delta", "thinking", step.thought)
    if step.text:
        add({"type": "text", "text": step.text}, {"text": ""}, "text_delta", "text", step.text)
    for each in step.calls:
        block = {"type": "tool_use", "id": each.id, "name": each.name, "input": each.arguments}
        add(block, {"input": {}}, "input_json_delta", "partial_json", each.text)

    usage = {
        "input_tokens": step.usage.input,
        "cache_creation_input_tokens": step.usage.cache_write,
        "cache_read_input_tokens": step.usage.cache_read,
        "output_tokens": step.usage.output,
    }
    reason = "max_tokens" if step.truncated else "tool_use" if step.calls else "end_turn"
    stop = {"stop_reason": reason, "stop_sequence": None}
    whole: Json = {"id": f"msg_{next(numbers)}", "type": "message", "role": "assistant", "model": asked.model}
    start = whole | {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage | {"output_tokens": 1}}
    return whole | stop | {"content": blocks, "usage": usage}, [
        {"type": "message_start", "message": start},
        {"type": "ping"},
        *events,
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": step.usage.output}},
        {"type": "message_stop"},
    ]


def as_chat(asked: Asked, step: Step) -> tuple[Json, list[Json]]:
    head: Json = {"id": f"chatcmpl-{next(numbers)}", "created": int(time.time()), "model": asked.model}

    def chunk(delta: Json, reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return head | {"object": "chat.completion.chunk", "choices": [choice], "usage": None}

    def arguments(index: int) -> Callable[[str], Json]:
        return lambda piece: chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})

    message: Json = {"role": "assistant", "content": step.text or None}
    events = [chunk({"role": "assistant", "content": ""})]
    if step.thought:
        message["reasoning_content"] = step.thought
        events += pieces(step.thought, lambda piece: chunk({"reasoning_content": piece}))[::2]
    events += pieces(step.text, lambda piece: chunk({"content": piece}))
    for index, each in enumerate(step.calls):
        made = {"id": each.id, "type": "function", "function": {"name": each.name, "arguments": each.text}}
        message.setdefault("tool_calls", []).append(made)
        events.append(
            chunk({"tool_calls": [made | {"index": index, "function": {"name": each.name, "arguments": ""}}]})
        )
        events += pieces(each.text, arguments(index))

    prompt = step.usage.input + step.usage.cache_read
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": step.usage.output,
        "total_tokens": prompt + step.usage.output,
        "prompt_tokens_details": {"cached_tokens": step.usage.cache_read},
    }
    reason = "length" if step.truncated else "tool_calls" if step.calls else "stop"
    events.append(chunk({}, reason))
    if (asked.body.get("stream_options") or {}).get("include_usage"):
        events.append(chunk({}) | {"choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def as_responses(asked: Asked, step: Step) -> tuple[Json, list[Json]]:
    items: list[Json] = []
    events: list[Json] = []

    def add(item: Json, empty: Json, kind: str, text: str, opening: Json = None, **where: int) -> None:
        item["id"] = f"item_{next(numbers)}"
        place: Json = {"item_id": item["id"], "output_index": len(items)} | where
        events.append({"type": "response.output_item.added", "output_index": len(items), "item": item | empty})
        events.extend([opening | place] if opening else [])
        deltas = pieces(text, lambda piece: {"type": f"response.{kind}.delta", "delta": piece} | place)
        events.extend(deltas[::2] if item["type"] == "reasoning" else deltas)
        events.append({"type": "response.output_item.done", "output_index": len(items), "item": item})
        items.append(item)

    if step.thought:
        part: Json = {"type": "summary_text", "text": step.thought}
        opening = {"type": "response.reasoning_summary_part.added", "part": part | {"text": ""}}
        item: Json = {"type": "reasoning", "summary": [part]}
        add(item, {"summary": []}, "reasoning_summary_text", step.thought, opening, summary_index=0)
    if step.text:
        part = {"type": "output_text", "text": step.text, "annotations": []}
        opening = {"type": "response.content_part.added", "part": part | {"text": ""}}
        item = {"type": "message", "role": "assistant", "status": "completed", "content": [part]}
        add(item, {"content": [], "status": "in_progress"}, "output_text", step.text, opening, content_index=0)
    for each in step.calls:
        item = {"type": "function_call", "call_id": each.id, "name": each.name, "arguments": each.text}
        empty = {"arguments": "", "status": "in_progress"}
        add(item | {"status": "completed"}, empty, "function_call_arguments", each.text)

    prompt = step.usage.input + step.usage.cache_read
    usage = {
        "input_tokens": prompt,
        "input_tokens_details": {"cached_tokens": step.usage.cache_read},
        "output_tokens": step.usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": prompt + step.usage.output,
    }
    head = {"id": f"resp_{next(numbers)}", "object": "response", "created_at": int(time.time()), "model": asked.model}
    status = "incomplete" if step.truncated else "completed"
    whole: Json = head | {"status": status, "output": items, "usage": usage}
    whole["incomplete_details"] = {"reason": "max_output_tokens"} if step.truncated else None
    start = {"type": "response.created", "response": head | {"status": "in_progress", "output": [], "usage": None}}
    events = [start, *events, {"type": f"response.{status}", "response": whole}]
    return whole, [event if event is MIDDLE else event | {"sequence_number": at} for at, event in enumerate(events)]


def as_gemini(asked: Asked, step: Step) -> tuple[Json, list[Json]]:
    prompt, thinking = step.usage.input + step.usage.cache_read, step.usage.output // 4
    usage = {
        "promptTokenCount": prompt,
        "cachedContentTokenCount": step.usage.cache_read,
        "candidatesTokenCount": step.usage.output - thinking,
        "thoughtsTokenCount": thinking,
        "totalTokenCount": prompt + step.usage.output,
    }

    def chunk(parts: list[Json], last: bool = False) -> Json:
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        if last:
            candidate["finishReason"] = "MAX_TOKENS" if step.truncated else "STOP"
        so_far = usage if last else {"promptTokenCount": prompt, "totalTokenCount": prompt}
        return {"candidates": [candidate], "usageMetadata": so_far, "modelVersion": asked.model}

    thoughts: list[Json] = [{"text": step.thought, "thought": True}] if step.thought else []
    calls: list[Json] = [{"functionCall": {"name": each.name, "args": each.arguments}} for each in step.calls]
    events = [chunk([thought]) for thought in thoughts] + pieces(step.text, lambda piece: chunk([{"text": piece}]))
    whole = chunk(thoughts + ([{"text": step.text}] if step.text else []) + calls, last=True)
    return whole, [*events, chunk(calls or [{"text": ""}], last=True)]


FORMS = {"anthropic": as_anthropic, "chat": as_chat, "responses": as_responses, "gemini": as_gemini}
