"""Memory in the app."""

from playwright.sync_api import expect

from vaults import read, write

ANN = "entities/people/ann.md"


def test_notes_are_browsed_searched_and_followed_both_ways(phone, quick):
    write(
        quick,
        ANN,
        "---\nid: ann\n---\nShe leads [[Apollo|the launch]], and [[nothing]]. See [this](../../README.md).\n",
    )
    write(quick, "entities/projects/moon/_index.md", "---\naliases: [Apollo]\n---\nA rocket of quartz.\n")
    phone.tap("Memory")
    for name in ("entities", "people", "ann.md"):
        phone.tap(name)
    expect(phone.page.locator(".markdown a")).to_have_text(["the launch", "this"])
    phone.tap("the launch")
    expect(phone.text("A rocket of quartz.")).to_be_visible()
    phone.text("ann.md").click()
    phone.tap("this")
    expect(phone.page.locator("h1")).to_have_text("README.md")
    phone.tap("Memory")
    phone.fill({"Search memory": "quartz"})
    phone.text("moon/_index.md").click()
    phone.page.go_back()
    expect(phone.text("moon/_index.md")).to_be_visible()

    quick.finish(quick.start("echo in the timeline")[0])
    quick.run("memory", "sync")
    phone.go("/memory/timeline")
    expect(phone.page.locator("article")).to_contain_text("echo in the timeline")


def test_a_notes_text_waits_for_its_links_so_that_none_moves_under_a_finger(phone, quick):
    write(quick, ANN, "[[README|First]] and [second](bo.md)\n")
    held = []
    phone.context.route("**/memory/links?*", lambda route: held.append(route))
    with phone.page.expect_response("**/memory/files?*") as text:
        phone.go(f"/memory/note?path={ANN}")
    text.value.finished()
    phone.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert phone.page.locator(".markdown").count() == 0
    held[0].continue_()
    expect(phone.page.locator(".markdown a")).to_have_text(["First", "second"])


def test_an_edit_keeps_line_ends_and_never_silently_undoes_an_agents(phone, quick):
    write(quick, ANN, "\ufeffOne\r\n")
    phone.go(f"/memory/note?path={ANN}")
    phone.tap("Edit")
    phone.page.get_by_label("Text").press("Control+End")
    phone.page.keyboard.type("Mine\n")
    write(quick, ANN, "\ufeffOne\r\nTheirs\r\n")
    phone.page.reload()
    expect(phone.control("Discard it")).to_be_visible()
    phone.tap("Save")
    expect(phone.page.locator(".diff .removed")).to_contain_text("Theirs")
    assert "Theirs" in read(quick, ANN)
    phone.tap("Save")
    phone.tap("History")
    assert read(quick, ANN) == "\ufeffOne\r\nMine\r\n"
    phone.page.locator(".commit summary").nth(1).click()
    expect(phone.page.locator(".diff .added")).to_contain_text("Theirs")
    phone.tap("Restore this version")
    expect(phone.page.locator(".markdown")).to_contain_text("Theirs")

    phone.go("/memory?path=entities/people")
    phone.tap("New note")
    phone.fill({"Name": "ann", "Text": "New"})
    phone.tap("Save")
    expect(phone.page.get_by_role("alert")).to_contain_text("already")
    phone.fill({"Name": "bo"})
    phone.tap("Save")
    phone.tap("Edit")
    assert read(quick, "entities/people/bo.md") == "New"
    phone.tap("Delete this note")
    phone.tap("Delete")
    expect(phone.page.locator("h1")).to_have_text("people")
    expect(phone.control("bo.md")).to_have_count(0)


def test_forgetting_shows_first_what_will_go(phone, quick):
    write(quick, ANN, "Her code word is marzipan.\n")
    phone.go("/memory/forget")
    phone.fill({"The text": "marzipan"})
    phone.tap("Show what would go")
    expect(phone.text(ANN)).to_be_visible()
    assert "marzipan" in read(quick, ANN)
    phone.tap("Forget for good")
    expect(phone.text("Forgotten")).to_be_visible()
    assert read(quick, ANN) == "Her code word is [forgotten].\n"

    phone.go(f"/memory/note?path={ANN}")
    for name in ("Forget", "Show what would go", "Forget for good"):
        phone.tap(name)
    expect(phone.text("Forgotten")).to_be_visible()
    assert quick.api("GET", f"/memory/log?path={ANN}")["items"] == []
