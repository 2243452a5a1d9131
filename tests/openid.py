"""A scripted OpenID Connect provider. Its tokens are signed by PyJWT."""

import base64
import hashlib
import json
import time
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from devices import base64url
from online import SECRET
from outside import WebServer

KEYS = {"RS256": rsa.generate_private_key(65537, 2048), "ES256": ec.generate_private_key(ec.SECP256R1())}


class Provider(WebServer):
    """It signs in `person` with no questions. `claims` go over its own in the ID token, and None leaves one out."""

    def __init__(self):
        super().__init__(self.answer)
        self.url = f"http://{self.address}"
        self.person = {"sub": "1", "email": "robin@example.org", "email_verified": True}
        self.claims, self.codes = {}, {}
        self.sign = lambda claims: jwt.encode(claims, KEYS["RS256"], "RS256", {"kid": "RS256"})

    def flags(self):
        return "--oidc-issuer", self.url, "--oidc-client-id", "roost"

    def authorize(self, url):
        """Gives the query with which a browser comes back."""
        asked = dict(parse_qsl(urlsplit(url).query))
        assert (asked["client_id"], asked["response_type"], asked["code_challenge_method"]) == ("roost", "code", "S256")
        code = f"code {len(self.seen)} {len(self.codes)}"
        self.codes[code] = asked
        return {"code": code, "state": asked["state"]}

    def answer(self, request):
        path = urlsplit(request.path).path
        if path == "/authorize":
            back = self.authorize(request.path)
            return request.reply(
                status=302, headers={"Location": f"{self.codes[back['code']]['redirect_uri']}?{urlencode(back)}"}
            )
        if path == "/token":
            return self.issue(request)
        keys = [
            jwt.get_algorithm_by_name(name).to_jwk(key.public_key(), True) | {"kid": name} for name, key in KEYS.items()
        ]
        places = {"authorization_endpoint": "/authorize", "token_endpoint": "/token", "jwks_uri": "/keys"}
        places |= {"userinfo_endpoint": "/me", "issuer": ""}
        metadata = {name: self.url + place for name, place in places.items()}
        request.reply(json.dumps({"/keys": {"keys": keys}, "/me": self.person}.get(path, metadata)))

    def issue(self, request):
        form = dict(parse_qsl(request.body.decode()))
        asked = self.codes.pop(form["code"], {})
        challenge = base64url(hashlib.sha256(form["code_verifier"].encode()).digest())
        client = "Basic " + base64.b64encode(f"roost:{quote(SECRET, safe='')}".encode()).decode()
        given = (request.headers["Authorization"], challenge, form["redirect_uri"])
        if given != (client, asked.get("code_challenge"), asked.get("redirect_uri")):
            return request.reply(json.dumps({"error": "invalid_grant", "error_description": SECRET}), 400)
        claims = {"iss": self.url, "aud": "roost", "exp": time.time() + 300, "nonce": asked["nonce"]}
        claims = {name: value for name, value in (claims | self.person | self.claims).items() if value is not None}
        request.reply(json.dumps({"id_token": self.sign(claims), "access_token": "access", "token_type": "Bearer"}))
