"""A paired device without a browser, and the push service behind it."""

import base64
import json
import os

import http_ece
import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from harness import wait_for
from outside import WebServer


def try_code(roost, code, **headers):
    return roost.request("POST", "/devices", {"code": code}, {"Authorization": "", "Origin": roost.url} | headers)


class Device:
    def __init__(self, roost):
        self.roost = roost
        reply = try_code(roost, roost.json("pair")["code"])
        self.id, self.set_cookie = reply.json["id"], reply.headers["Set-Cookie"]

    @property
    def headers(self):
        return {"Authorization": "", "Origin": self.roost.url, "Cookie": self.set_cookie.split(";")[0]}

    def request(self, method, path, body=None, headers=None):
        return self.roost.request(method, path, body, self.headers | (headers or {}))


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class PushService(WebServer):
    """Holds a browser's keys. `statuses` are its next answers."""

    def __init__(self):
        self.key, self.auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self.statuses = []
        super().__init__(lambda request: request.reply(status=self.statuses.pop(0) if self.statuses else 201))
        self.origin = f"http://127.0.0.1:{self.port}"

    @property
    def subscription(self):
        point = self.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {"p256dh": base64url(point), "auth": base64url(self.auth)}
        return {"way": "push", "url": self.origin + "/push/abc?x=1", "keys": keys}

    def notices(self, count):
        """Waits for that many, and gives all, as the http_ece library decrypts them."""
        wait_for(lambda: len(self.seen) >= count, f"{count} pushes")
        return [
            json.loads(http_ece.decrypt(one.body, private_key=self.key, auth_secret=self.auth)) for one in self.seen
        ]

    def claims(self, public_key):
        """Of the last push's signature, as PyJWT checks it."""
        token, named = self.seen[-1].headers["Authorization"].removeprefix("vapid t=").split(", k=")
        assert named == public_key
        key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), base64.urlsafe_b64decode(named + "="))
        return jwt.decode(token, key, ["ES256"], audience=self.origin)
