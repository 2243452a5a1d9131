import io
import json
import zipfile
from urllib.parse import quote

import pytest

from online import SECRET

JAVA = """
import java.net.URI;
import java.net.http.*;

class Get {
  public static void main(String[] arguments) throws Exception {
    var request = HttpRequest.newBuilder(URI.create("https://api.test/"));
    request.header("Authorization", System.getenv("TOKEN"));
    System.out.print(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
  }
}
"""


@pytest.mark.timeout(3000)
@pytest.mark.parametrize("backend", ["container", pytest.param("qemu", marks=pytest.mark.slow)])
def test_real_tools_install_through_the_preset_and_trust_the_gateway(with_packages, backend):
    online = with_packages(backend)
    roost, server = online.roost, online.web("api.test")
    online.secret()
    npm = next(one["url"] for one in roost.json("egress", "registries")["items"] if one["tool"] == "npm").rstrip("/")
    # Debian's own npm is hundreds of packages, which take an emulated machine far longer than all the rest.
    session, online.machine = roost.start(f"""set -e
        sudo apt-get -qq update
        sudo DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends nodejs default-jre-headless >&2
        pip install --quiet requests
        curl -sSfL {npm}/npm/-/npm-10.9.2.tgz | tar -xz
        node package/bin/npm-cli.js install --prefix app --no-update-notifier is-odd >&2
        cd app; node -p 'require("is-odd")(3)'
        headers="{{'Authorization': '$TOKEN'}}"
        node -e "fetch('https://api.test/', {{headers: $headers}}).then(reply => reply.text()).then(console.log)"
        python3 -c "import requests; print(requests.get('https://api.test/', headers=$headers).text)"
        cat > Get.java <<'END'{JAVA}END
        java Get.java""")
    with roost.spawn("attach", session) as process:
        out, err = process.communicate()
    assert out == b"true\nhello\nhello\nhello", err.decode()[-3000:]
    assert [request.headers["Authorization"] for request in server.seen] == [SECRET] * 3
    assert roost.json("approvals", "--all")["items"] == []

    status, body = online.curl(f"-X PUT -d '{{}}' {npm}/roost-test")
    assert status == 403
    assert "downloads only" in body
    online.assert_no_trace_of(SECRET)


def make_wheel():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
        wheel.writestr("house.py", "print('from the mirror')")
        wheel.writestr("house-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: house\nVersion: 1\n")
        wheel.writestr("house-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("house-1.dist-info/RECORD", "")
    return data.getvalue()


def test_a_company_mirror_in_the_hosts_settings_serves_downloads_alone(offline):
    def mirror(request):
        if request.path == "/simple/house/":
            request.reply('<a href="/house-1-py3-none-any.whl">house</a>', headers={"Content-Type": "text/html"})
        elif request.path == "/cargo/config.json":
            request.reply(json.dumps({"dl": "https://crates.test/{crate}/{version}"}))
        elif request.path == "/moved":
            request.reply(status=302, headers={"Location": "https://store.test/file?signature=1"})
        else:
            request.reply(make_wheel())

    roost, secure, local = offline.roost, offline.web(None, mirror), offline.web(None, mirror, tls=False)
    site, login = f"https://private.test:{secure.port}", "staff:" + quote(SECRET, safe="")
    offline.dns.addresses["private.test"] = "127.0.0.1"
    for name, text in {
        ".config/pip/pip.conf": f"[global]\r\nindex-url = http://{login}@{local.address}/simple\r\n",
        ".npmrc": f"registry={site}/npm/\n//private.test/:_authToken={SECRET}\n",
        ".cargo/config.toml": f'source.crates-io.replace-with = "ours"\nsource.ours.registry = "sparse+{site}/cargo/"',
    }.items():
        (file := roost.home.parent / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    roost.env["HOME"] = str(roost.home.parent / "user")
    online = offline.up()

    assert online.sh("sudo pip install --quiet house; python3 -m house") == "from the mirror\n"
    assert online.sh("echo $NPM_CONFIG_REGISTRY") == f"{site}/npm/\n"
    assert f"sparse+{site}/cargo/" in online.sh("cat /.cargo/config.toml")
    for upload in ("-X PUT", "-X GET -d data", "-H 'Upgrade: websocket'"):
        assert "downloads only" in online.curl(f"{upload} {site}/npm/x")[1]
    assert secure.seen == []

    # A name that is allowed gets as far as being looked up.
    for lead, url in (
        (f"{site}/moved", "https://store.test/file"),
        (f"{site}/cargo/config.json", "https://crates.test/a/1"),
    ):
        assert online.curl(url)[0] == 403
        online.curl(lead)
        assert "cannot resolve" in online.curl(url)[1]
    assert online.curl("https://store.test/another")[0] == 403
    roost.run("egress", "level", "none")
    assert online.curl(f"{site}/moved")[0] == 403
    online.assert_no_trace_of(SECRET)
