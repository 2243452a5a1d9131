"""Memory as agents meet it: the hosted agent's tools and briefing, and the command in a machine."""

from agents import begin
from harness import wait_for_exit
from hosted import Chat, strict_model
from models import call
from test_memory_search import put

NOTES = {
    "entities/people/me.md": "I am Ada, and keep a walrus. [[tides]]\n",
    "workstreams/active/boat.md": "Mend the boat.\n",
    "timeline/daily/2024-05-08.md": "Sailed to Skye.\n",
    "knowledge/tides.md": "A walrus minds the tides.\n",
}


def test_the_hosted_agent_is_briefed_once_and_keeps_notes_without_a_machine(quick):
    put(quick, NOTES)
    with strict_model(quick) as model:
        chat = Chat(quick, model)
        results = chat.use(
            call("memory_write", path="knowledge/tea.md", content="Likes oolong.\n"),
            call("memory_edit", path="/memory/knowledge/tea.md", old_text="oolong", new_text="sencha"),
            call("memory_search", query="sencha"),
            call("memory_read", note="tides"),
            call("memory_write", path="key.md", content="ghp_" + "aB3dE9xYz" * 4),
        )
        chat.say("Thanks", "Welcome.")
    assert "knowledge/tea.md:1" in results[2]
    assert "linked from entities/people/me.md" in results[3]
    assert "nothing was written" in results[4]
    assert [model.asked[-1].text.count(text) for text in ("I am Ada", "Mend the boat", "Skye")] == [1, 1, 1]
    assert (len({asked.system for asked in model.asked}), chat.machine) == (1, None)
    assert [one["session"] for one in quick.json("memory", "log", "knowledge/tea.md")["items"]] == [chat.id] * 2


def test_the_hosted_agent_has_only_the_access_of_its_session(quick):
    put(quick, NOTES)
    with strict_model(quick) as model:
        model.then(
            call("memory_search", query="walrus"),
            call("memory_read", note="entities/people/me.md"),
            call("memory_read", note="tides"),
            call("memory_write", path="entities/x.md", content="x"),
            "Done.",
        )
        quick.finish(begin(quick, "Go", "--memory-folder", "knowledge"))
        found, hidden, read, refused = model.asked[-1].results
        assert "me.md" not in found + read
        assert ["tides.md" in found, "no note" in hidden, "only in knowledge" in refused] == [True] * 3
        assert "Ada" not in model.asked[-1].text
        for access, tools in [("read-only", ["memory_search", "memory_read"]), ("none", [])]:
            model.then("Hello.")
            quick.finish(begin(quick, "Hello", "--memory", access))
            assert [name for name in model.asked[-1].tools if name.startswith("memory")] == tools
        assert "Ada" not in model.asked[-1].text


def test_an_edit_of_a_note_is_made_once_across_a_crash(make_home):
    roost = make_home(backend="container").up(crash_at="tool.ran")
    put(roost, {"a.md": "one\n"})
    with strict_model(roost) as model:
        chat = Chat(roost, model)
        chat.post("Go", call("memory_edit", path="a.md", old_text="one", new_text="one more"), "Done.")
        wait_for_exit(roost.pid)
        roost.up()
        chat.finish()
    assert roost.run("memory", "show", "a") == "one more\n"


def test_the_command_in_a_machine_sees_only_its_folders(quick):
    put(quick, NOTES)
    machine = quick.create("--memory-folder", "knowledge")
    text = quick.sh(machine, "memory search walrus; memory links tides; memory lint; memory show tides")
    assert text == "knowledge/tides.md:1\n    A walrus minds the tides.\nA walrus minds the tides.\n"
    assert quick.try_sh(machine, "memory show entities/people/me.md").returncode != 0
    assert "tides" in quick.sh(machine, "memory search --limit=1 walrus " + "北京" * 9000)


def test_an_edit_leaves_the_rest_of_a_note_in_another_encoding_alone(quick):
    put(quick, {"a.md": "日本語のメモ\nold word\n".encode("shift_jis")})
    with strict_model(quick) as model:
        edits = [call("memory_edit", path="a.md", old_text="old", new_text=text) for text in ("é", "new")]
        Chat(quick, model).say("Edit", *edits, "Done.")
    assert quick.request("GET", "/memory/files?path=a.md").body.decode("shift_jis") == "日本語のメモ\nnew word\n"
