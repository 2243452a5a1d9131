"""GitHub, in the app."""

from playwright.sync_api import expect

from github import PROJECT, URL, GitHub
from online import SECRET


def test_one_form_connects_and_a_task_and_a_project_pick_a_repository_and_branch(offline, phones, folder):
    roost, host = offline.roost.up(), GitHub(folder / "git")
    offline.web("git.test", host)
    host.listed = [f"team/other-{number}" for number in range(150)] + host.listed
    host.commit(PROJECT, {"README": "the next one\n"}, branch="next")
    phone = phones(roost).pair()
    page = phone.page

    phone.go("/settings/github")
    phone.fill({"Host": "git.test", "Token": "wrong"})
    link = "https://git.test/settings/tokens/new?scopes=repo&description=Roost"
    expect(phone.control("Make a token")).to_have_attribute("href", link)
    phone.tap("Connect")
    expect(page.get_by_role("alert")).to_contain_text("Bad credentials")
    phone.fill({"Token": SECRET})
    phone.tap("Connect")
    expect(phone.text("mona on git.test")).to_be_visible()
    expect(page.get_by_label("Token", exact=True)).to_have_value("")
    expect(page.get_by_label("Host", exact=True)).to_have_value("git.test")

    def pick():
        phone.tap("Pick from GitHub")
        expect(page.get_by_text("Search to find 121 more.")).to_be_visible()
        phone.fill({"Search": "PROJ"})
        assert phone.violations() == []
        phone.tap("team/project Private")
        phone.tap("Pick a branch")
        phone.tap("next")

    phone.go("/new")
    page.get_by_label("Agent").select_option("shell")
    phone.fill({"Task": "cat README"})
    phone.tap("Pick from GitHub")
    phone.tap("Close")
    pick()
    phone.tap("Start")
    expect(page.locator(".output")).to_have_text("the next one")

    phone.go("/settings/project-form")
    phone.fill({"Name": "shop"})
    pick()
    phone.tap("Add")
    phone.tap("Change it")
    expect(page.get_by_label("Branch", exact=True)).to_have_value("next")
    assert roost.api("GET", "/projects/shop")["repo"] == URL
    phone.go("/new?project=shop")
    phone.tap("Pick a branch")
    phone.tap("main")
    phone.fill({"Task": "cat README"})
    phone.tap("Start")
    expect(page.locator(".output")).to_have_text("read me")

    phone.go("/settings/github")
    phone.tap("Disconnect git.test")
    phone.tap("Disconnect")
    expect(phone.text("Pick your repositories")).to_be_visible()
    assert roost.json("secret", "ls")["items"] == []
