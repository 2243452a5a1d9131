"""`roost model`, and which agent takes a task that names none."""

import contextlib

from hosted import strict_model
from models import KEY, Model
from outside import WebServer


def test_without_a_model_roost_says_how_to_add_one_and_takes_no_key_from_its_environment(make_home):
    roost = make_home(backend="container")
    model = Model(["Hello."], key="")
    with contextlib.closing(WebServer(model)) as server:
        url = f"http://{server.address}"
        roost.env |= {f"{name}_API_KEY": KEY for name in ("ANTHROPIC", "OPENAI", "GEMINI")}
        roost.env |= {f"{name}_BASE_URL": url for name in ("ANTHROPIC", "OPENAI")}
        refused = roost.up().attempt("run", "echo hello")
        assert (refused.returncode, refused.stdout) == (2, b"")
        assert b"roost model add" in refused.stderr
        assert b"--agent shell" in refused.stderr
        assert roost.json("ls")["items"] == roost.json("model", "ls")["items"] == []

        roost.run("model", "add", "local", "--api", "openai", "--url", url)
        assert roost.run("run", "echo hello") == "Hello.\n"
        assert [(asked.path, asked.key) for asked in model.asked] == [("/v1/chat/completions", "")]
        assert roost.json("ls")["items"][0]["agent"] == "roost"

        roost.restart("--agent", "shell")
        assert roost.run("run", "echo hello") == "hello\n"


def test_models_are_added_replaced_preferred_and_removed(quick):
    with strict_model(quick) as first, strict_model(quick, "gemini", "b", "--id", "b-2", "--max-output", "7") as second:
        first.then("First.")
        second.then("Second.", "Second again.")
        assert [quick.run("run", *flags, "Hi") for flags in ([], ["--model", "b"])] == ["First.\n", "Second.\n"]
        asked = second.asked[0]
        assert (asked.path, asked.model, asked.body["max_tokens"]) == ("/v1beta/openai/chat/completions", "b-2", 7)
        quick.run("model", "default", "b")
        assert quick.run("run", "Hi") == "Second again.\n"

        listed = quick.json("model", "ls")["items"]
        assert [(one["name"], one["is_default"]) for one in listed] == [("b", True), ("test-1", False)]
        assert KEY not in "".join(quick.run(noun, "ls", "--json") for noun in ("model", "secret"))

        quick.run("model", "rm", "b")
        first.key = "sk-test-replacement"
        assert b"key seems to be wrong" in quick.attempt("run", "Hi").stderr
        pasted = listed[1]["url"] + "/v1/messages/"
        quick.run("model", "add", "test-1", "--api", "anthropic", "--url", pasted, stdin=b"sk-test-replacement\r\n")
        first.then("Replaced.")
        quick.restart()
        assert quick.run("run", "Hi") == "Replaced.\n"

    local = ["--api", "openai", "--url", "http://127.0.0.1:9"]
    for arguments, key, complaint in [
        (["add", "a b", *local], KEY, "a model's name must be"),
        (["add", "x", *local, "--context", "5"], KEY, "1000 tokens or more"),
        (["add", "x", *local, "--max-output", "0"], KEY, "at least 1"),
        (["add", "x", *local], "two\nlines", "API key"),
        (["add", "x", *local], "sk-ant-oat01-abcdef", "subscription"),
        (["add", "x", "--api", "openai", "--url", "ftp://127.0.0.1:9"], KEY, "url"),
        (["add", "x", "--api", "openai", "--url", f"http://127.0.0.1:9/?key={KEY}"], KEY, "no query"),
        (["add", "x", "--api", "openai", "--url", f"http://me:{KEY}@127.0.0.1:9/"], KEY, "url"),
        (["default", "b"], "", "no model 'b'"),
        (["rm", "b"], "", "no model 'b'"),
    ]:
        result = quick.attempt("model", *arguments, stdin=key.encode())
        assert result.returncode != 0
        assert complaint in result.stderr.decode()
        assert KEY not in result.stderr.decode()
    assert [one["name"] for one in quick.json("model", "ls")["items"]] == ["test-1"]

    # A name with a slash, as vLLM and Ollama have them.
    assert quick.json("model", "add", "org/model:8b", *local)["id"] == "org/model:8b"
    quick.run("model", "rm", "org/model:8b")
