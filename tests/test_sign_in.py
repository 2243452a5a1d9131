"""Signing in through OpenID Connect."""

import contextlib
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect

from online import SECRET
from openid import KEYS, Provider
from team import refusal


@pytest.fixture
def provider():
    with contextlib.closing(Provider()) as server:
        yield server


@pytest.fixture
def roost(make_home, provider):
    made = make_home(backend="container")
    made.env["ROOST_OIDC_CLIENT_SECRET"] = SECRET
    return made.up(*provider.flags(), "--oidc-domains", "team.example, Other.Example")


def post(roost, path, body=None):
    return roost.request("POST", path, body, {"Authorization": "", "Origin": roost.url})


def sign_in(roost, provider):
    begun = post(roost, "/sign-ins").json
    return post(roost, "/sign-ins/answer", provider.authorize(begun["url"]) | {"ticket": begun["ticket"]})


def name_after(roost, reply):
    assert reply.status == 201, reply.body
    return roost.api("GET", "/me", headers={"Authorization": "", "Cookie": reply.headers["Set-Cookie"].split(";")[0]})[
        "name"
    ]


def test_a_person_signs_in_from_the_app_and_then_a_terminal(roost, provider, phones):
    assert "sign in as robin@example.org" in roost.run("user", "add", "robin", "--email", "Robin@example.org")
    phone = phones(roost)
    phone.go("/")
    phone.tap("Sign in with 127.0.0.1")
    expect(phone.page.get_by_role("heading", name="Tasks")).to_be_visible()
    assert "code=" not in phone.page.url
    phone.go("/settings/account")
    expect(phone.text("You are robin, a member.")).to_be_visible()
    phone.tap("Sign in a terminal")
    token = roost.json(*phone.page.get_by_label("Run this").input_value().split()[1:])["ROOST_TOKEN"]
    [own] = roost.json("token", "ls", env={"ROOST_TOKEN": token})["items"]
    [device] = roost.json("device", "ls", env={"ROOST_TOKEN": token})["items"]
    assert (own["device"], own["expires_at"]) == (device["id"], device["expires_at"])
    assert device["expires_at"] is not None
    assert SECRET not in (roost.home / "server.log").read_text() + roost.run(
        "audit", "--user", "installation", "--json"
    )


def test_who_gets_in_and_as_whom(roost, provider):
    assert "Roost has no user for robin@example.org" in sign_in(roost, provider).json["detail"]
    roost.run("user", "add", "robin", "--email", "robin@example.org")
    provider.person["email_verified"] = False
    assert "no verified email" in sign_in(roost, provider).json["detail"]
    provider.person["email_verified"] = True
    assert name_after(roost, sign_in(roost, provider)) == "robin"

    provider.person["email"] = "renamed@example.org"
    assert name_after(roost, sign_in(roost, provider)) == "robin"
    provider.person = {"sub": "2", "email": "robin@example.org", "email_verified": True}
    assert sign_in(roost, provider).status == 403

    provider.person["email"] = "sam@notother.example"
    assert sign_in(roost, provider).status == 403
    provider.person["email"] = "Sam@other.example"
    provider.claims = {"email": None, "email_verified": None, "aud": ["roost", "api"], "azp": "roost"}
    provider.sign = lambda claims: jwt.encode(claims, KEYS["ES256"], "ES256")
    assert name_after(roost, sign_in(roost, provider)) == "sam@other.example"
    assert roost.json("user", "ls")["items"][0]["role"] == "member"


def test_an_answer_that_is_not_good_signs_nobody_in(roost, provider):
    roost.run("user", "add", "robin", "--email", "robin@example.org")
    for provider.claims, cause in [
        ({"iss": "https://other.example"}, "another issuer"),
        ({"aud": "other"}, "another client"),
        ({"aud": ["roost", "other"]}, "another client"),
        ({"azp": "other"}, "another client"),
        ({"exp": time.time() - 600}, "expired"),
        ({"exp": None}, "expired"),
        ({"nonce": None}, "another sign-in"),
        ({"sub": None}, "names nobody"),
    ]:
        reply = sign_in(roost, provider)
        assert (reply.status, cause in reply.json["detail"]) == (401, True), provider.claims

    provider.claims, good = {}, provider.sign
    stranger = rsa.generate_private_key(65537, 2048)
    for provider.sign in [
        lambda claims: jwt.encode(claims, None, "none"),
        lambda claims: jwt.encode(claims, SECRET * 2, "HS256"),
        lambda claims: jwt.encode(claims, stranger, "RS256", {"kid": "RS256"}),
        lambda claims: good(claims).rpartition(".")[0] + "." + good({}).rpartition(".")[2],
    ]:
        assert sign_in(roost, provider).status == 401

    provider.sign = good
    mine, theirs = post(roost, "/sign-ins").json, post(roost, "/sign-ins").json
    answer = provider.authorize(theirs["url"])
    assert (
        "not begun in this browser"
        in post(roost, "/sign-ins/answer", answer | {"ticket": mine["ticket"]}).json["detail"]
    )
    replies = [post(roost, "/sign-ins/answer", answer | {"ticket": theirs["ticket"]}) for _ in range(2)]
    assert [reply.status for reply in replies] == [201, 401]
    assert SECRET.encode() not in replies[1].body
    assert roost.request("POST", "/sign-ins", headers={"Origin": "http://other.test"}).status == 403

    failures = [post(roost, "/sign-ins/answer", answer | {"ticket": theirs["ticket"]}).status for _ in range(60)]
    assert failures[-1] == 429


def test_settings_that_cannot_work_are_refused_by_name(make_home, provider):
    roost = make_home(backend="container")
    assert "go together" in refusal(roost, "up", "--detach", "--oidc-issuer", provider.url)
    assert "https://" in refusal(roost, "up", "--detach", "--oidc-issuer", "http://id.example", "--oidc-client-id", "a")
    assert "no sign-in provider" in post(roost.up(), "/sign-ins").json["detail"]
    roost.restart("--oidc-issuer", provider.url + "/", "--oidc-client-id", "roost")
    assert "must be exactly that" in post(roost, "/sign-ins").json["detail"]
