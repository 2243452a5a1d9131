"""A scripted OAuth provider."""

import base64
import hashlib
import json
from urllib.parse import parse_qsl

from online import SECRET


class Provider:
    """Its refresh tokens are good once each, and its API takes only the newest access token."""

    def __init__(self):
        self.issued = 0
        self.challenge = None
        self.polls = ["authorization_pending"]
        self.lifetime = 3600
        self.accepts = True

    def __call__(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if request.path == "/api":
            given = request.headers["Authorization"]
            return request.reply(given, 200 if self.accepts and given == f"Bearer access-token-{self.issued}" else 401)
        if request.path == "/device":
            reply = {
                "device_code": "dc",
                "user_code": "WDJB-MJHT",
                "verification_uri": "https://auth.test/go",
                "interval": 1,
            }
        elif error := self.flaw(form):
            return request.reply(json.dumps({"error": error, "error_description": str(form)}), 400)
        else:
            self.issued, self.accepts = self.issued + 1, True
            tokens = {f"{kind}_token": f"{kind}-token-{self.issued}" for kind in ("access", "refresh")}
            reply = tokens | {"expires_in": self.lifetime, "token_type": "Bearer"}
        request.reply(json.dumps(reply))

    def flaw(self, form):
        if (form["client_id"], form["client_secret"]) != ("app", SECRET):
            return "invalid_client"
        if form["grant_type"] == "refresh_token":
            return form["refresh_token"] != f"refresh-token-{self.issued}" and "invalid_grant"
        if form["grant_type"] == "authorization_code":
            challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
            return (form["code"], challenge.decode()) != ("the code", self.challenge) and "invalid_grant"
        return self.polls and self.polls.pop(0)
