"""Tokens, as the gateway reads them from replies, and what they cost."""

import gzip
import json

from agents import begin, of_type, serving
from models import Model, Step, Usage
from online import SECRET

COUNTS = ("input", "output", "cache_read", "cache_write")
CHAT = "/v1/chat/completions"


def counts(charge):
    return tuple(charge[name] for name in COUNTS)


def post(path, **body):
    return (
        f"""curl -sS -o /dev/null -H "Authorization: Bearer $TOKEN" https://api.test{path} -d '{json.dumps(body)}';"""
    )


def totals(roost, *flags):
    return {total["model"]: total for total in roost.json("usage", *flags)["items"]}


def test_each_api_is_metered_from_a_machine_streamed_or_not(offline):
    roost = offline.roost.up()
    offline.web("api.test", Model(lambda _: 'Free: "usage": {"output_tokens": 1}', key=SECRET))
    offline.secret()
    roost.run("price", "set", "m", "--input", "1", "--output", "10", "--cache-read", "0.1", "--cache-write", "2")
    task = post("/v1/messages/count_tokens", model="m")
    for path in ("/v1/messages", CHAT, "/v1/responses"):
        task += post(path, model="m") + post(path, model="m", stream=True, stream_options={"include_usage": True})
    task += post("/v1beta/models/m:generateContent") + post("/v1beta/models/m:streamGenerateContent?alt=sse")
    session, _ = roost.start(task)
    assert roost.finish(session)["status"] == "completed"

    charges = of_type(roost, session, "usage")
    assert [counts(charge) for charge in charges] == [(100, 20, 1000, 50)] * 2 + [(100, 20, 1000, 0)] * 6
    assert [charge["cost"] for charge in charges] == [0.0005] * 2 + [0.0004] * 6
    assert {(charge["model"], charge["turn"]) for charge in charges} == {("m", 1)}

    roost.run("rm", session)
    roost.kill()
    total = totals(roost.up(), "--session", session)["m"]
    assert (counts(total), total["calls"], total["cost"]) == ((800, 160, 8000, 100), 8, 0.0034)


def test_a_reply_counts_though_it_is_compressed_cut_short_or_silent_on_its_tokens(online):
    model = Model([Step("Cut short", cut=True), "Silent", Step(status=429)], key="")
    packed = gzip.compress(
        json.dumps({"model": "packed", "usage": {"prompt_tokens": 7, "completion_tokens": 3}}).encode()
    )

    def handle(request):
        if request.path.startswith("/packed"):
            return request.reply(packed, headers={"Content-Encoding": "gzip"})
        return request.reply('{"sent": true}') if request.path.startswith("/mail") else model(request)

    online.web("api.test", handle)
    online.secret()
    assert json.loads(online.sh(f"curl -sS --compressed https://api.test/packed{CHAT} -d {{}}"))["model"] == "packed"
    script = post("/v1/messages", model="cut", stream=True) + post(CHAT, model="gpt-5", stream=True)
    online.roost.try_sh(online.machine, script + post(CHAT, model="refused") + post("/mail/messages"))
    found = totals(online.roost)
    assert {name: counts(total) for name, total in found.items()} == {
        "packed": (7, 3, 0, 0),
        "cut": (100, 1, 1000, 50),
        "gpt-5": (0, 0, 0, 0),
    }
    assert (found["gpt-5"]["cost"], found["gpt-5"]["unpriced_calls"]) == (None, 1)


def test_the_hosted_agent_is_metered_and_an_unknown_model_is_unpriced_until_it_has_a_price(quick):
    model = Model(lambda _: Step("Hello.", usage=Usage(1000, 100, 10_000, 0)))
    with serving(quick, model, "openai", "org/new:7b"), serving(quick, model, "anthropic", "claude-haiku-4-5-20251001"):
        session = begin(quick, "One")
        quick.finish(session)
        shown = quick.attempt("usage")
        assert (b"unpriced" in shown.stdout, b"$" in shown.stdout, b"not free" in shown.stderr) == (True, False, True)

        quick.run("price", "set", "org/new:7b", "--input", "2", "--output", "20")
        quick.run("send", session, "Two")
        quick.run("price", "rm", "org/new:7b")
        quick.run("send", session, "Three")
        other = begin(quick, "One", "--model", "claude-haiku-4-5-20251001")
        quick.finish(other)
        quick.run("price", "set", "claude-haiku-4-5", "--input", "0", "--output", "0")
        quick.run("send", other, "Two")

    charges = of_type(quick, session, "usage")
    assert [(charge["turn"], charge["cost"]) for charge in charges] == [(1, None), (2, 0.024), (3, None)]
    assert {counts(charge) for charge in charges} == {(1000, 100, 10_000, 0)}
    assert [charge["cost"] for charge in of_type(quick, other, "usage")] == [0.0025, 0]
    (total,) = totals(quick, "--session", session).values()
    assert (total["calls"], total["unpriced_calls"], total["cost"]) == (3, 2, 0.024)
    assert quick.run("usage", "--since", "1h").splitlines()[-1].split()[:4] == ["total", "5", "5,000", "500"]
    assert len(totals(quick, "--since", "2020-01-01")) == 2
    assert totals(quick, "--since", "2200-01-01") == {}


def test_a_price_overrides_the_built_in_one_and_a_wrong_one_is_refused(quick):
    def price():
        return next(
            (one["input"], one["built_in"]) for one in quick.json("price", "ls")["items"] if one["model"] == "o3"
        )

    quick.run("price", "set", "o3", "--input", "0.25", "--output", "1")
    assert price() == (0.25, False)
    quick.run("price", "rm", "o3")
    for body in ({"input": 1}, {"input": -1, "output": 1}, {"input": 1e9, "output": 1}, {"input": "1", "output": 1}):
        assert quick.request("PUT", "/prices/o3", body).status == 400
    assert price() == (2, True)
    for arguments, cause in [
        (["price", "rm", "o3"], "built-in"),
        (["price", "set", "o3", "--input", "nan", "--output", "1"], "takes dollars"),
        (["usage", "--since", "2030-13-45"], "2030-13-45"),
        (["usage", "--since", "lately"], "lately"),
        (["usage", "--session", "nobody"], "nobody"),
    ]:
        result = quick.attempt(*arguments)
        assert result.returncode != 0
        assert cause in result.stderr.decode()
