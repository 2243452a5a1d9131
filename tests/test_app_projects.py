"""Projects and checkpoints, in the app."""

from playwright.sync_api import expect


def test_a_project_is_added_mended_and_chosen_for_a_task(phone, quick):
    phone.go("/settings/projects")
    phone.tap("Add a project")
    phone.fill({"Name": "shop", "Setup script": "echo '<b>broken</b>'; false", "Variables": "MODE=a b"})
    phone.tap("Add")
    expect(phone.page.get_by_role("alert")).to_contain_text("exited with 1")
    expect(phone.page.locator("pre")).to_have_text("<b>broken</b>")
    phone.tap("Change it")
    phone.fill({"Setup script": "echo $MODE > made"})
    phone.tap("Save")
    expect(phone.text("Ready, prepared")).to_be_visible()
    phone.tap("New task")
    phone.page.get_by_label("Agent").select_option("shell")
    expect(phone.page.get_by_label("Project")).to_have_value("shop")
    phone.fill({"Task": "cat made"})
    phone.tap("Start")
    expect(phone.page.locator(".output")).to_have_text("a b")
    assert quick.json("ls")["items"][0]["project"] == "shop"


def test_variables_can_be_pasted_from_a_dotenv_file_and_stay_as_they_are_until_edited(phone, quick):
    exact = {"KEY": "one\ntwo=2", "QUOTED": '"a"'}
    quick.api("POST", "/projects", {"name": "shop", "variables": exact})

    def save(fields):
        phone.go("/settings/project-form?name=shop")
        phone.fill(fields)
        phone.tap("Save")
        expect(phone.text("Change it")).to_be_visible()
        return quick.api("GET", "/projects/shop")["variables"]

    assert save({"Start script": "true"}) == exact
    pasted = "# Local\n# OLD=1\nexport A=\"b c\"\n\nB = 'd=#e' \nC="
    assert save({"Variables": pasted}) == {"A": "b c", "B": "d=#e", "C": ""}


def test_a_machine_is_kept_forked_and_restored(phone, quick):
    session, machine = quick.start("echo one > file")
    quick.finish(session)
    phone.go(f"/sessions/{session}/machine")
    phone.tap("New checkpoint")
    phone.fill({"Name": "Before"})
    phone.tap("Keep")
    expect(phone.text("Before")).to_be_visible()
    quick.sh(machine, "echo two > file")
    phone.tap("Fork it now")
    phone.tap("Fork")
    expect(phone.text("is a fork of")).to_be_visible()
    phone.send("cat file")
    expect(phone.page.locator(".output")).to_have_text("two")

    phone.go(f"/sessions/{session}/machine")
    phone.tap("Restore or fork Before")
    phone.tap("Restore")
    expect(phone.page.get_by_text("The machine is restored.")).to_be_visible()
    assert quick.sh(machine, "cat file") == "one\n"
