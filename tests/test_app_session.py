"""A session in the app: its chat, changes, files and terminal."""

import contextlib
import re
from pathlib import Path

from playwright.sync_api import expect

from agents import begin, define, of_type
from github import PROJECT, URL
from harness import ROOT, until
from hosted import Chat, strict_model
from models import call
from outside import WebServer, say_hello
from vaults import write


def test_a_turn_shows_its_plan_tools_approvals_and_cost_and_can_be_stopped(phone, quick):
    with strict_model(quick) as model:
        quick.run(
            "price", "set", "test-1", "--input", "1000", "--output", "0", "--cache-read", "0", "--cache-write", "0"
        )
        chat = Chat(quick, model, ask=True)
        steps = [
            call("write_file", path="a.txt", content="one\n"),
            call("write_file", path="a.txt", content="two\n"),
            call("ask_user", question="Which?", options=["Red", "Blue"]),
        ]
        chat.post("Go", *steps, call("shell", command="echo \u202egnp.exe; sleep 600"), "# Next\n\n**Done**")
        phone.go(f"/sessions/{chat.id}")
        expect(phone.page.locator(".approval .added")).to_contain_text("one")
        phone.tap("Allow once")
        expect(phone.page.locator(".approval .removed")).to_contain_text("one")
        phone.tap("Allow once")
        expect(phone.control("Blue")).to_be_enabled()
        expect(phone.control("Answer")).to_be_disabled()
        phone.tap("Blue")
        expect(phone.page.locator(".approval pre")).to_have_text("echo ‹U+202E›gnp.exe; sleep 600")
        phone.tap("Allow once")
        phone.send("And then")
        expect(phone.text("Queued")).to_be_visible()
        phone.tap("Stop")
        expect(phone.page.locator(".markdown strong")).to_have_text("Done")
    assert "The user answered: Blue" in chat.results
    expect(phone.page.locator(".header")).to_contain_text("$0.50")
    expect(phone.page.locator(".tool .diff")).to_have_count(0)
    phone.page.locator(".tool summary").first.click()
    expect(phone.page.locator(".tool .diff")).to_contain_text("a.txt")
    phone.tap("About this session")
    phone.tap("Remove this session")
    phone.page.get_by_role("button", name="Remove", exact=True).click()
    expect(phone.text("No tasks yet")).to_be_visible()


def test_a_long_session_opens_at_its_end_with_its_plan_and_queue_and_reads_back_whole(phone, quick):
    script = f"""
update("plan", entries=[{{"content": "Count", "status": "in_progress"}}])
update("available_commands_update", availableCommands=[{{"name": "review", "description": "Look"}}])
os.system("{until("go")}")
for n in range(600): update("tool_call", toolCallId=str(n), title=f"step {{n}}", status="completed")
os.system("sleep 600")"""
    session = begin(define(quick), script, "--agent", "scripted")
    quick.await_event(session, "plan")
    quick.run("send", "--detach", session, "say('Later')")
    quick.sh(session, "touch go")
    quick.await_event(session, "tool.started", title="step 599")
    phone.go(f"/sessions/{session}")
    expect(phone.text("step 599")).to_be_in_viewport()
    expect(phone.page.locator(".plan")).to_contain_text("Count")
    expect(phone.page.locator(".unsent")).to_contain_text("Later")
    assert phone.page.locator(".tool").count() <= 200
    phone.fill({"Message": "/re"})
    expect(phone.control("/review")).to_be_visible()
    while (shown := phone.page.locator(".tool").count()) < 600:
        top = phone.page.locator(".tool .mono").first.inner_text()
        phone.page.locator(".scroller .scroll").evaluate("(view) => view.scrollTo(0, 0)")
        expect(phone.page.locator(".tool")).not_to_have_count(shown)
        expect(phone.page.get_by_text(top, exact=True)).to_be_in_viewport()
    expect(phone.page.locator(".tool .mono")).to_have_text([f"step {n}" for n in range(600)])


def test_changes_are_read_pushed_and_made_a_pull_request(phones, offline, github):
    roost = offline.roost
    phone = phones(roost).pair()
    phone.tap("New task")
    phone.page.get_by_label("Agent").select_option("shell")
    task = r"echo '-- more' >> README; printf 'a\r\n' > 'é \"x\"'; head -c 99 /dev/zero > blob; echo done"
    phone.fill({"Task": task.replace('\\"', '"'), "Repository": URL})
    phone.tap("Start")
    expect(phone.page.locator(".output")).to_have_text("done")
    phone.tap("Changes")
    expect(phone.page.locator(".diff summary")).to_have_text(
        ["README +1 −0", "blob new, binary+0 −0", 'é "x" new+1 −0']
    )
    expect(phone.page.locator(".diff-line").nth(1)).to_have_text("2+-- more")
    phone.tap("Push")
    expect(phone.text("Pushed")).to_be_visible()
    assert len(github.git(PROJECT, "branch", "--list", "roost/*").split()) == 1
    phone.tap("Pull request")
    phone.fill({"Title": "More", "Description": "Because"})
    phone.tap("Push and open")
    expect(phone.control("Pull request #1")).to_have_attribute("href", "https://git.test/team/project/pull/1")
    assert (github.pulls[0]["title"], github.pulls[0]["body"]) == ("More", "Because")


def test_files_are_browsed_read_and_downloaded(phone, quick):
    session, machine = quick.start("mkdir 'a #?%'; echo inside > 'a #?%/note'; ln -s 'a #?%' link")
    quick.finish(session)
    quick.api("PUT", f"/machines/{machine}/files?path=bird.png", (ROOT / "web/static/icon.png").read_bytes())
    phone.go(f"/sessions/{session}/files")
    phone.text("bird.png").click()
    expect(phone.page.locator(".picture")).to_have_js_property("naturalWidth", 512)
    for folder in ("link", "a #?%"):
        phone.go(f"/sessions/{session}/files")
        phone.page.locator(".pane .rows").get_by_text(folder).click()
        phone.page.locator(".pane .rows").get_by_text("note").click()
        expect(phone.page.locator("pre.card")).to_have_text("inside")
    with phone.page.expect_download() as download:
        phone.tap("Download")
    assert Path(download.value.path()).read_text() == "inside\n"


def test_the_terminal_is_loaded_on_demand_has_its_keys_and_outlives_the_connection(phone, quick):
    asked = []
    phone.page.on("request", lambda request: asked.append(request.url))
    session = quick.start("touch a-long-name")[0]
    phone.go(f"/sessions/{session}")
    expect(phone.page.locator(".header")).to_contain_text("Done")
    assert not [url for url in asked if "terminal" in url]
    phone.tap("Terminal")
    screen, keyboard = phone.page.locator(".xterm-rows"), phone.page.keyboard
    expect(screen).to_contain_text("/workspace$")

    keyboard.type("echo >> count; ls a-lo")
    phone.tap("Tab")
    expect(screen).to_contain_text("a-long-name")
    keyboard.press("Enter")
    phone.tap("Up")
    keyboard.type("\nprintf '\\e[38;2;1;200;3mgre%s\\e[m\\n' en; echo go$((1+1)); cat -v\n")
    expect(screen).to_contain_text("go2")
    expect(screen.get_by_text("green")).to_have_css("color", "rgb(1, 200, 3)")
    for key in ("Esc", "Left", "Down", "Right"):
        phone.tap(key)
    expect(screen).to_contain_text("^[^[[D^[[B^[[C")
    phone.tap("Ctrl")
    keyboard.type("c")
    expect(screen).to_contain_text(re.compile(r"\^C.*workspace\$"))

    phone.context.set_offline(True)
    keyboard.type("echo >> count; kept=4$((1+1)); echo $kept\n")
    phone.context.set_offline(False)
    expect(screen).to_contain_text("42")
    keyboard.type("printf '\\e[6n'; read -rsd R; echo asked$((1+1))\n")
    expect(screen).to_contain_text("asked2")
    phone.page.reload()
    expect(screen).to_contain_text("asked2")
    keyboard.type("echo $kept$(wc -l < count); exit\n")
    expect(screen).to_contain_text("423")
    expect(phone.control("New shell")).to_be_visible()


def test_markup_from_an_agent_stays_text_and_loads_nothing(phone, quick):
    with contextlib.closing(WebServer(say_hello)) as remote, strict_model(quick) as model:
        tag = f"<img src=http://{remote.address} onerror=alert(1)>"
        name = "<img src=x onerror=alert(1)>.html"
        pieces = [
            "<script>alert(1)</script>",
            tag,
            "[a](javascript:alert(1))",
            "[b](JaVa&#115;cript:alert(1))",
            "<javascript:alert(1)>",
            "[c](data:text/html,x)",
            "[d](../api/v1/tokens)",
        ]
        text = "\n\n".join(
            [*pieces, f"![far](http://{remote.address}/a.png)", f"| a |\n|---|\n| {tag} |", "[[javascript:alert(1)]]"]
        )
        write(quick, f"knowledge/{name}.md", text)
        chat = Chat(quick, model)
        chat.say(tag, call("write_file", path=name, content=text), call("send_file", path=name), text)
        chat.post("More", call("ask_user", question=tag, options=[tag]))
        phone.page.on("dialog", lambda dialog: phone.faults.append(dialog.message))

        def check(*shown):
            for piece in shown:
                expect(phone.text(piece).locator("visible=true").first).to_be_visible()
            assert phone.page.locator("main").locator("script, img, iframe, [onerror]").count() == 0
            links = phone.page.locator(".markdown a").evaluate_all("(all) => all.map((one) => one.href)")
            assert set(links) <= {f"http://{remote.address}/a.png", f"http://{remote.address}/"}

        check(tag)
        phone.go(f"/sessions/{chat.id}")
        check(*pieces, name, "Image: far")
        (file,) = of_type(quick, chat.id, "file")
        for path in (f"/sessions/{chat.id}/files/{file['id']}", f"/machines/{chat.machine}/files?path={name}"):
            headers = phone.page.evaluate(
                "async (url) => Object.fromEntries((await fetch(url)).headers)", "/api/v1" + path
            )
            assert "sandbox" in headers["content-security-policy"]
        phone.tap("Changes")
        check(name, tag)
        phone.tap("Files")
        phone.page.locator(".pane .rows").get_by_text(name).click()
        check(tag)
        phone.go("/memory?q=alert")
        phone.text(f"knowledge/{name}.md").click()
        check(*pieces, "Image: far")
    assert remote.seen == []

    # Even a fault in the app could not make markup of text, or reach another host.
    tries = """async (url) => Promise.allSettled([
        (async () => document.body.innerHTML = "<b>")(), fetch(url, { mode: "no-cors" }),
        Object.assign(new Image(), { src: url }).decode(), import("data:text/javascript,1"),
    ]).then((all) => all.map((one) => one.status))"""
    assert phone.faults == []
    assert phone.page.evaluate(tries, quick.url.replace("127.0.0.1", "localhost") + "/app/icon.png") == ["rejected"] * 4
    phone.page.close()
    phone.faults.clear()


def test_a_task_that_was_refused_can_be_corrected(phone, quick):
    phone.go("/new")
    phone.page.get_by_label("Agent").select_option("shell")
    phone.fill({"Task": "echo mended", "Repository": "ftp://git.test/a"})
    phone.tap("Start")
    phone.tap("Edit")
    expect(phone.page.get_by_label("Repository")).to_have_value("ftp://git.test/a")
    phone.fill({"Repository": ""})
    phone.tap("Start")
    expect(phone.page.locator(".output")).to_have_text("mended")
    phone.go("/")
    expect(phone.page.locator(".unsent")).to_have_count(0)


def test_a_reply_that_would_take_long_to_lex_is_shown_as_it_is(phone, quick):
    marks = "*a *a *a *a *a \n" * 2500
    with strict_model(quick) as model:
        chat = Chat(quick, model)
        chat.say("Code", f"**Look**\n\n```\n{marks}```")
        chat.say("Prose", marks)
    phone.go(f"/sessions/{chat.id}")
    expect(phone.page.locator(".markdown .verbatim")).to_have_count(1)
    expect(phone.page.locator(".markdown strong")).to_have_text("Look")
