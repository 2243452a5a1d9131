"""Images from OCI archives and registries."""

import base64
import gzip
import json
import tarfile
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import wait_for
from online import SECRET
from registry import Image, busybox, digest_of, directory, entry, hard_link, symlink, tar
from stores import contents_of, use_own_store


@pytest.fixture
def importer(make_home, folder):
    return use_own_store(make_home(backend="container"), folder).up()


def import_archive(roost, folder, archive):
    (folder / "image.tar").write_bytes(archive)
    return roost.json("image", "import", "mine", folder / "image.tar")


def test_layers_are_laid_over_each_other_with_their_whiteouts_owners_and_links(home, folder):
    many = [entry(f"many/{'n' * (number % 200)}{number}", b"x" * number * 9) for number in range(600)]
    below = tar(entry("a/gone"), entry("a/stays"), entry("b/old"), entry("c", b"file"), *many)
    above = tar(
        *(entry("a/.wh.gone"), entry("b/new"), entry("b/.wh..wh..opq"), directory("c"), symlink("c/up", "/a")),
        *(entry("c/é", b"one", uid=7, gid=8, mode=0o644), hard_link("c/two", "c/é"), entry("d", type=tarfile.BLKTYPE)),
    )
    roost = use_own_store(home, folder).up()
    import_archive(roost, folder, Image(busybox(), below, above, env=["A=b=c"], compression="zstd").archive())
    machine = roost.create("--image", "mine")
    assert roost.sh(machine, "cd /; echo $A $(whoami) a/* b/* c/up/*") == "b=c user a/stays b/new c/up/stays\n"
    assert roost.sh(machine, "stat -c '%u %g %h %s' /c/two; stat -c %F /d") == "7 8 2 3\nregular empty file\n"
    assert roost.sh(machine, "cat /many/* | tr -d x | wc -c; cat /many/* | wc -c") == f"0\n{9 * sum(range(600))}\n"


def test_what_docker_save_writes_is_imported_and_what_it_lacks_is_told(importer, folder):
    layer = busybox()
    files = [entry("config.json", Image(layer).config), entry("one/layer.tar", layer)]
    listing = json.dumps([{"Config": "config.json", "Layers": ["one/layer.tar"]}]).encode()
    (folder / "saved").write_bytes(gzip.compress(tar(*files, entry("manifest.json", listing))))
    assert b"It has no bash" in importer.attempt("image", "import", "mine", folder / "saved").stderr
    assert importer.sh(importer.create("--image", "mine"), "echo hi > note; cat note") == "hi\n"


def with_layer(*entries):
    return Image(busybox(), tar(*entries)).archive()


def with_swapped_layer(make_entry):
    image = Image(busybox())
    return image.archive(make_entry("blobs/" + digest_of(image.layers[0]).replace(":", "/"), image.layers[0]))


def bomb():
    """A gibibyte of zeros, as gzip members that follow each other."""
    head = tarfile.TarInfo("zeros")
    head.size = 1 << 30
    return gzip.compress(head.tobuf()) + gzip.compress(bytes(1 << 20)) * 1025


def test_a_hostile_or_damaged_archive_is_refused_and_leaves_nothing(importer, folder):
    outside = folder / "outside"
    outside.mkdir()
    (outside / "secret").write_text("secret")
    climb = "../" * 12 + str(outside)
    cases = [
        (with_layer(entry(f"{climb}/planted")), "leads out of its folder"),
        (Image(busybox()).archive(entry(f"{climb}/planted")), "leads out of its folder"),
        (with_layer(symlink("out", str(outside)), entry("out/planted")), "leads through a link"),
        (Image(busybox(), tar(symlink("out", climb)), tar(entry("out/.wh.secret"))).archive(), "through a link"),
        (with_layer(hard_link("stolen", f"{outside}/secret")), "hard link that leads out"),
        (with_layer(hard_link("stolen", f"{climb}/secret")), "leads out"),
        (with_swapped_layer(lambda name, _: symlink(name, f"{outside}/secret")), "link there that leads out"),
        (with_swapped_layer(lambda name, layer: entry(name, layer[::-1])), "another digest"),
        (Image(busybox(), bomb(), compression=None).archive(), "bomb"),
        (bomb(), "bomb"),
        (Image(busybox(), architecture="arm64").archive(), "only for: linux/arm64"),
        (Image(tar(entry("alone"))).archive(), "no /bin/sh"),
        (Image(busybox()).archive()[:9000], "cannot use the archive|damaged"),
        (busybox(), "no index.json"),
        (b"not an archive at all", "cannot use the archive"),
    ]
    before = contents_of(importer)
    for archive, said in cases:
        with pytest.raises(AssertionError, match=said):
            import_archive(importer, folder, archive)
        assert contents_of(importer) == before
    assert [file.name for file in outside.iterdir()] == ["secret"]


def test_an_image_comes_from_a_registry_also_as_a_dockerfiles_base(importer, registry, folder):
    other, ours = (Image(busybox(), env=[f"CPU={cpu}"], architecture=cpu) for cpu in ("arm64", "amd64"))
    reference = registry.push("library/small", other, ours, tag="1.0")
    assert importer.json("image", "import", "mine", reference)["config"]["variables"] == {"CPU": "amd64"}
    assert "no manifests/latest" in importer.attempt("image", "import", "x", reference[:-4]).stderr.decode()

    (folder / "Dockerfile").write_text("FROM small:1.0\nRUN echo $CPU > /cpu")
    importer.run("image", "build", "built", folder, "--registry", registry.address)
    assert importer.sh(importer.create("--image", "built"), "cat /cpu") == "amd64\n"


def test_a_private_registrys_password_goes_only_where_its_secret_allows(offline, folder):
    image = Image(busybox())

    def serve(request):
        if request.headers["Authorization"] != "Bearer issued":
            challenge = 'Bearer realm="https://auth.test/token",service="api.test"'
            return request.reply(status=401, headers={"WWW-Authenticate": challenge})
        if "/manifests/" in request.path:
            return request.reply(image.manifest)
        return request.reply(status=307, headers={"Location": "https://other.test/" + request.path.split("/")[-1]})

    def sign_in(request):
        assert parse_qs(urlsplit(request.path).query) == {"service": ["api.test"], "scope": ["repository:team/a:pull"]}
        is_known = request.headers["Authorization"] == "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
        request.reply('{"token": "issued"}', 200 if is_known else 401)

    roost = use_own_store(offline.roost, folder).up()
    offline.web("api.test", serve)
    tokens = offline.web("auth.test", sign_in)
    blobs = offline.web("other.test", lambda request: request.reply(image.blobs()[request.path[1:]]))
    command = ["image", "import", "mine", "api.test/team/a"]
    login = ["--username", "me", "--secret", "TOKEN"]
    assert b"--username and --secret" in roost.attempt(*command).stderr
    offline.secret()
    assert b"--host auth.test" in roost.attempt(*command, *login).stderr
    assert [seen.headers["Authorization"] for seen in tokens.seen] == [None]
    offline.secret(host="auth.test")
    roost.run(*command, *login)
    assert [seen.headers["Authorization"] for seen in blobs.seen] == [None, None]


def test_an_images_own_mirror_counts_as_packages_for_its_machines_alone_and_is_never_private(offline, folder):
    roost = use_own_store(offline.roost, folder).up()
    offline.dns.addresses["private.test"] = "127.0.0.1"
    sources = entry("etc/apt/sources.list.d/own.sources", b"Types: deb\nURIs: http://private.test/own/\n")
    import_archive(roost, folder, with_layer(sources))
    for image in ("default", "mine"):
        fetch = "curl" if image == "default" else "wget"
        roost.sh(roost.create("--image", image), f"{fetch} http://private.test/own/Release || true")
    details = wait_for(lambda: len(log := offline.log()) == 2 and sorted(one["detail"] for one in log), "the log")
    assert details[0].startswith("it leads to a loopback address")
    assert details[1].startswith("level packages allows only package registries")
