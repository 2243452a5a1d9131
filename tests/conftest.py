import contextlib
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from github import GitHub
from harness import BINARY, Roost
from minio import Minio
from online import Online
from outside import Certificate
from phone import Phone, chromium
from postgres import Postgres
from recipes import ensure_recipe
from registry import Registry
from sandboxes import use_key


def pytest_addoption(parser):
    parser.addoption("--roost", type=Path, default=BINARY, help="the binary to test")
    parser.addoption("--backends", default="qemu,container", help="those that the contract runs on")
    parser.addoption("--programs", type=Path, help="a folder to put on the server's PATH")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and the programs that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_generate_tests(metafunc):
    backends = metafunc.config.getoption("--backends").split(",")
    has_its_own = any(mark.args[0] == "home" for mark in metafunc.definition.iter_markers("parametrize"))
    if "home" in metafunc.fixturenames and not has_its_own:
        metafunc.parametrize("home", backends, indirect=True)
    if "vmm" in metafunc.fixturenames:
        vmms = [] if metafunc.definition.get_closest_marker("about_qemu") else sorted(set(backends) - {"container"})
        metafunc.parametrize("vmm", vmms or ["qemu"])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        backend = next((item.callspec.params[name] for name in ("home", "vmm") if name in item.fixturenames), None)
        if backend in item.config.getoption("--backends").split(","):
            item.add_marker(pytest.mark.contract)
        if item.get_closest_marker("slow_in_a_vm") and ("qemu" in item.name or "firecracker" in item.name):
            item.add_marker(pytest.mark.slow)
        # Whichever comes first builds the image.
        if "recipe" in item.fixturenames and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(1800))


@pytest.fixture
def folder():
    """Not in /tmp, which may be RAM, and open to the tests that run as another user."""
    path = Path(tempfile.mkdtemp(prefix="roost-test-", dir="/var/tmp"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def make_home(request, folder):
    """Makes homes whose servers are not yet started, and checks afterwards that each ended cleanly."""
    made = []

    def make(home=None, backend="qemu"):
        made.append(Roost(home or folder / f"home{len(made)}", request.config.getoption("--roost").resolve(), backend))
        if programs := request.config.getoption("--programs"):
            made[-1].env["PATH"] += f":{programs}"
        return made[-1]

    yield make
    # A restored home has the machines of another, so all rest before any is checked.
    if len(made) > 1:
        for roost in made:
            roost.attempt("down")
    for roost in made:
        log = roost.home / "server.log"
        try:
            roost.close()
        finally:
            text = log.read_text() if log.exists() else ""
            print(text)
        assert not re.search("Sanitizer|runtime error|background task failed", text)


@pytest.fixture
def home(request, make_home):
    """The contract: a test that takes this, or `roost`, runs on every backend."""
    return make_home(backend=request.param)


@pytest.fixture
def roost(home):
    return home.up()


@pytest.fixture
def machine(roost):
    return roost.create()


@pytest.fixture
def vm(make_home, vmm):
    """The part of the contract that only a virtual machine has."""
    return make_home(backend=vmm).up()


@pytest.fixture
def quick(make_home):
    """For what does not depend on the backend."""
    return make_home(backend="container").up()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate.make(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def offline(make_home, certificate):
    """As `online`, for a test that has settings to make before it calls up()."""
    with Online(make_home(backend="container"), certificate) as made:
        yield made


@pytest.fixture
def online(offline):
    return offline.up()


@pytest.fixture
def everywhere(home, certificate):
    """As `online`, on every backend."""
    with Online(home, certificate) as made:
        yield made.up()


@pytest.fixture
def online_vm(make_home, vmm, certificate):
    with Online(make_home(backend=vmm), certificate) as made:
        yield made.up()


@pytest.fixture
def with_packages(make_home, certificate):
    """Makes an `online` that can reach this host's real registries, with this host's settings for them."""
    with contextlib.ExitStack() as stack:

        def make(backend):
            made = stack.enter_context(Online(make_home(backend=backend), certificate))
            env = made.roost.env
            del env["ROOST_DNS_SERVER"]
            wanted = ("HOME", "PIP_INDEX_URL", "NPM_CONFIG_REGISTRY", "npm_config_registry")
            env |= {name: os.environ[name] for name in wanted if name in os.environ}
            env["ROOST_PROXY"] = os.environ.get("https_proxy", "")
            return made.up()

        yield make


@pytest.fixture
def recipe(with_packages):
    """Gives the name of a recipe's image. Containers build it, since emulation would take ten times as long."""
    return lambda name: ensure_recipe(name, lambda: with_packages("container").roost)


@pytest.fixture
def registry(folder):
    with contextlib.closing(Registry(folder)) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(Postgres()) as server:
        yield server


@pytest.fixture
def minio(folder):
    with contextlib.closing(Minio(folder)) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with chromium() as made:
        yield made


@pytest.fixture
def phones(browser, make_home):
    """Makes browsers that are not yet paired, and checks afterwards that the app had no fault in any."""
    made = []

    def make(roost, **options):
        made.append(Phone(browser, roost, **options))
        return made[-1]

    yield make
    for phone in made:
        phone.close()
    assert [fault for phone in made for fault in phone.faults] == []


@pytest.fixture
def phone(phones, quick):
    return phones(quick).pair()


@pytest.fixture
def github(offline, folder):
    offline.roost.up()
    host = GitHub(folder / "git")
    offline.web("git.test", host)
    offline.secret(host="git.test")
    return host


@pytest.fixture
def e2b_server(quick, monkeypatch):
    use_key(monkeypatch, quick)
    return quick
