"""Points E2B's SDK at a server of the test's own."""

import contextlib
import http.client
import json
import os
import re
from urllib.parse import urlsplit

from harness import Reply


def use_key(monkeypatch, roost, *flags):
    """As a user would, by the variables alone."""
    variables = roost.json("token", "create", "--e2b", *flags)
    for name in list(os.environ):
        if re.fullmatch(r"E2B_\w+|\w+_proxy", name, re.I):
            monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


def machine_of(sandbox):
    return "m_" + sandbox.sandbox_id[1:]


def send(roost, method, url, body=None, **headers):
    """To loopback, whichever host the URL names."""
    parts = urlsplit(url)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if parts.netloc:
        headers["Host"] = parts.netloc
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    with contextlib.closing(http.client.HTTPConnection(urlsplit(roost.url).netloc, timeout=120)) as connection:
        connection.request(method, f"{parts.path}?{parts.query}".rstrip("?"), data, headers)
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())


def control(roost, method, path, body=None, **headers):
    return send(roost, method, path, body, **{"X_API_Key": os.environ["E2B_API_KEY"]} | headers)
