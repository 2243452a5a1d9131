"""A session of the hosted agent, with a scripted model."""

import contextlib
import json
import re

from agents import serving
from harness import output_of, wait_for
from models import Model

APIS = ["anthropic", "openai"]


class Chat:
    def __init__(self, roost, model, /, **fields):
        self.roost, self.model = roost, model
        self.id = roost.api("POST", "/sessions", fields)["id"]
        self.path = f"/sessions/{self.id}"
        self.turn = 0

    def post(self, text, *steps, files=()):
        """Adds `steps` to the model's script, and sends a message."""
        self.model.then(*steps)
        self.turn = self.roost.api("POST", self.path + "/messages", {"text": text, "files": list(files)})["turn"]

    def finish(self, status="completed", turn=None):
        finished = self.roost.finish(self.id, turn or self.turn)
        assert finished["status"] == status, finished
        return finished

    def say(self, text, *steps, status="completed", files=()):
        self.post(text, *steps, files=files)
        return self.finish(status)

    def use(self, *calls):
        """Has the model make these calls, one after another, and gives what it was told of each."""
        self.say("Go", *calls, "Done.")
        return self.results[-len(calls) :]

    def upload(self, name, data):
        return self.roost.api("POST", f"{self.path}/files?name={name}", data)["id"]

    def events(self, kind=None):
        """Of the latest turn."""
        events = self.roost.events(self.id)
        return [event for event in events if event.get("turn") == self.turn and kind in (None, event["type"])]

    def fields(self, kind, name):
        return [event[name] for event in self.events(kind)]

    def await_output(self):
        return wait_for(lambda: output_of(self.events()), "a piece of the reply").decode()

    @property
    def shown(self):
        """The reply, for a client that obeys `output.discarded`."""
        events = self.events()
        discarded = [at for at, event in enumerate(events) if event["type"] == "output.discarded"]
        return output_of(events[max(discarded, default=0) :]).decode()

    @property
    def results(self):
        return [text.removeprefix("Error: ") for text in self.model.asked[-1].results]

    @property
    def machine(self):
        return self.roost.api("GET", self.path)["machine"]

    def sh(self, script):
        return self.roost.sh(self.machine, script)


@contextlib.contextmanager
def strict_model(roost, api="anthropic", name="test-1", *flags):
    """Afterwards, checks that the script was used up, and that each request kept to its API's rules."""
    model = Model()
    with serving(roost, model, api, name, *flags):
        yield model
    assert model.steps == []
    for asked in model.asked:
        (check_anthropic if api == "anthropic" else check_openai)(asked.body)


def check_anthropic(body):
    assert body["max_tokens"] > 0
    assert json.dumps(body).count('"cache_control"') <= 4
    roles = [message["role"] for message in body["messages"]]
    assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
    seen, open_calls = [], []
    for message in body["messages"]:
        blocks = message["content"]
        assert [block["tool_use_id"] for block in blocks[: len(open_calls)]] == open_calls
        assert all(block["type"] != "tool_result" for block in blocks[len(open_calls) :])
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        assert all(block["signature"] for block in blocks if block["type"] == "thinking")
        calls = [block for block in blocks if block["type"] == "tool_use"]
        assert all(isinstance(call["input"], dict) and re.fullmatch(r"[\w-]+", call["id"]) for call in calls)
        open_calls = [call["id"] for call in calls]
        seen += open_calls
    assert len(seen) == len(set(seen))


def check_openai(body):
    open_calls, role = [], None
    for message in body["messages"]:
        # Many chat templates refuse two messages in a row from one side.
        assert message["role"] == "tool" or message["role"] != role
        role = message["role"]
        if role == "tool":
            assert message["tool_call_id"] == open_calls.pop(0)
            continue
        assert open_calls == []
        assert message["content"] or message["tool_calls"]
        for call in message.get("tool_calls", []):
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            open_calls.append(call["id"])
    assert (open_calls, role in ("user", "tool")) == ([], True)
