"""Search, links and lint."""

import contextlib
import json
import unicodedata
from urllib.parse import urlencode

from harness import wait_for
from outside import WebServer


def put(roost, notes):
    for path, text in notes.items():
        roost.api("PUT", "/memory/files?" + urlencode({"path": path}), text.encode() if isinstance(text, str) else text)


def hits(roost, query, **more):
    return roost.api("GET", "/memory/search?" + urlencode({"q": query} | more))["items"]


def paths(roost, query, **more):
    return [hit["path"] for hit in hits(roost, query, **more)]


def test_notes_are_found_by_stem_alias_date_and_filter_in_any_script(quick):
    put(
        quick,
        {
            "p/ada.md": "---\ntype: person\naliases: [Countess]\n---\nShe bought two kayaks.\n",
            "d/2024-05-08.md": "Mended the kayak.\n",
            "d/b.md": "# 9 June 2024\nMended the kayak.\n",
            "zh.md": "我明天去東京開會\n",
            "th.md": "ฉันชอบกินข้าวผัดมาก\n",
        },
    )
    best = quick.json("memory", "search", "buying", "kayak")["items"][0]
    assert (best["path"], best["line"], best["snippet"]) == ("p/ada.md", 5, "She bought two kayaks.")
    assert [paths(quick, text) for text in ("countess", "東京", "ข้าว")] == [["p/ada.md"], ["zh.md"], ["th.md"]]
    assert paths(quick, "kayak on May 8th, 2024")[0] == "d/2024-05-08.md"
    assert paths(quick, "kayak", type="Person") == paths(quick, "kayak", folder="p/") == ["p/ada.md"]
    assert paths(quick, "kayak", since="2024-06", until="2024") == ["d/b.md"]
    assert [paths(quick, "kayak", limit=1, after=at)[0] for at in range(3)] == paths(quick, "kayak")


def test_a_note_is_found_and_shown_however_it_was_saved(quick):
    text = "---\ntype: place\n---\n\nThe Café Zürich\n"
    notes = {f"{name}.md": text.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")}
    notes |= {"crlf.MD": text.replace("\n", "\r\n"), "cr.md": text.replace("\n", "\r")}
    notes |= {"nfd.md": unicodedata.normalize("NFD", text), "odd.md": "---\ntype: place\na: [\n---\nCafe Zurich"}
    put(quick, notes)
    assert {hit["path"]: hit["line"] for hit in hits(quick, "zürich", type="place")} == dict.fromkeys(notes, 5)
    assert quick.attempt("memory", "show", "utf-16").stdout == notes["utf-16.md"]


def test_any_text_is_a_query(quick):
    put(quick, {"a.md": "walrus\n"})
    for text in ('"walrus', "walrus AND NOT (", "-walrus*", "x:walrus\0", b"\xff walrus", "walrus " * 3000):
        assert "a.md" in paths(quick, text)
    assert paths(quick, "") == paths(quick, "\0\"'") == []
    assert quick.run("memory", "search", "--", "--walrus " * 10_000).startswith("a.md:1")


def test_links_resolve_and_lint_lists_what_is_wrong(quick):
    links = "---\nup: '[[boat]]'\n---\n[[A1|her]]\n![[countess#Life]]\n`[[code]]`\n\n```\n[[code]]\n```\n[[gone]]\n"
    put(
        quick,
        {
            "ada.md": "---\nid: a1\naliases: Countess\n---\n",
            "boat/_index.md": "---\nid: [\n---\n<!-- conflict: another writer had this instead -->\n",
            "from.md": links,
            "z/twin.md": "---\nid: a1\n---\n",
        },
    )
    found = [link["path"] for link in quick.json("memory", "links", "from")["links"]]
    assert found == ["boat/_index.md", "ada.md", "ada.md", None]
    assert [link["line"] for link in quick.json("memory", "links", "Countess")["backlinks"]] == [4, 5]
    kinds = [one["kind"] for one in quick.json("memory", "lint")["items"]]
    assert kinds == ["front_matter", "conflict", "broken_link", "duplicate_id"]


def test_the_index_follows_changes_and_is_made_anew_if_damaged(quick):
    put(quick, {"a.md": "walrus", "b.md": "walrus"})
    commit = quick.api("GET", "/memory")["commit"]
    assert paths(quick, "walrus") == ["a.md", "b.md"]
    put(quick, {"a.md": "narwhal"})
    quick.api("DELETE", "/memory/files?path=b.md")
    assert (paths(quick, "walrus"), quick.run("memory", "show", "b.md", "--at", commit)) == ([], "walrus")
    quick.run("down")
    next(quick.home.rglob("search.db")).write_bytes(b"junk" * 2000)
    assert paths(quick.up(), "narwhal") == ["a.md"]


def test_search_is_hybrid_with_an_endpoint_and_goes_by_words_while_it_is_down(quick):
    def embed(request):
        texts = json.loads(request.body)["input"]
        near = ["sedan" in text or "automobile" in text for text in texts]
        request.reply(json.dumps({"data": [{"embedding": [int(one), int(not one)]} for one in near]}))

    put(quick, {"a.md": "A blue sedan.\n", "b.md": "A walrus.\n"})
    with contextlib.closing(WebServer(embed)) as server:
        quick.run("memory", "embeddings", "--url", f"http://127.0.0.1:{server.port}", "--model", "m", stdin=b"k" * 20)
        wait_for(lambda: quick.json("memory", "embeddings")["pending"] == 0, "the vectors", 20)
        assert paths(quick, "automobile") == ["a.md"]
        assert server.seen[-1].headers["Authorization"] == "Bearer " + "k" * 20
        server.handler = lambda request: request.reply(status=503)
        assert (paths(quick, "automobile"), paths(quick, "walrus")) == ([], ["b.md"])
        assert "503" in quick.run("memory", "embeddings")


def test_odd_notes_cost_little_and_are_found(quick):
    repeats = "---\nx: &a [" + "b," * 9000 + "b]\n" + "alias: *a\n" * 9000 + "---\nwombat\n"
    marks = "quokka a" + "\u0301" * 500_000 + "\u0316" * 500_000
    put(quick, {"a.md": repeats, "b.md": marks, "c.md": "Le “CAFÉ” naïve résumé".encode("cp1252"), "d.md": "Łódź"})
    found = [paths(quick, word) for word in ("wombat", "quokka", "naive", "lodz")]
    assert found == [["a.md"], ["b.md"], ["c.md"], ["d.md"]]
