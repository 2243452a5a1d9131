"""OAuth connections, and short-lived cloud credentials."""

import json
import re
import subprocess
import urllib.request
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from oauth import Provider
from online import SECRET
from sandboxes import send

BEARER = '-H "Authorization: Bearer $CLOUD"'
POLICY = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::mine", "arn:aws:s3:::mine/*"]}],
}


def connect(online, *flow):
    options = ["--host", "auth.test", "--client-id", "app", "--client-secret", "--token-url", "https://auth.test/token"]
    process = online.roost.spawn("secret", "connect", "CLOUD", *options, *flow, stdin=subprocess.PIPE)
    process.stdin.write(SECRET.encode())
    process.stdin.close()
    return process


def connect_by_device(online):
    with connect(online, "--device-url", "https://auth.test/device") as process:
        said = process.stderr.read().decode()
    return process.returncode, said


def test_a_browser_signs_in_with_pkce_and_the_host_keeps_the_tokens(online):
    provider = Provider()
    online.web("auth.test", provider)
    with connect(online, "--authorize-url", "https://auth.test/authorize?tenant=1", "--scope", "read") as process:
        url = next(line for line in process.stderr if b"https://" in line).decode().strip()
        query = dict(parse_qsl(urlsplit(url).query))
        assert {"tenant": "1", "scope": "read", "code_challenge_method": "S256"}.items() <= query.items()
        provider.challenge = query["code_challenge"]
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(OSError, match="404"):
            browser.open(query["redirect_uri"] + "?code=forged&state=wrong")
        with browser.open(
            query["redirect_uri"] + "?" + urlencode({"code": "the code", "state": query["state"]})
        ) as page:
            assert b"close this page" in page.read()
        assert process.wait() == 0

    assert online.curl(f"{BEARER} https://auth.test/api") == (200, online.sh('printf "Bearer $CLOUD"'))
    assert provider.issued == 1
    assert b"no value to rotate" in online.roost.attempt("secret", "set", "CLOUD", stdin=b"plain").stderr
    online.assert_no_trace_of("access-token", "refresh-token", SECRET)


def test_tokens_are_refreshed_once_for_many_requests_also_after_a_crash(online):
    provider = Provider()
    provider.lifetime = 0.001
    online.web("auth.test", provider, "--method", "GET")
    code, said = connect_by_device(online)
    assert code == 0
    assert "https://auth.test/go" in said
    assert "WDJB-MJHT" in said

    provider.lifetime = 3600
    many = f"curl -sSf --parallel --parallel-immediate {BEARER} https://auth.test/api{{,,,,,,,}}"
    assert online.sh(many).count("Bearer roost_standin") == 8
    assert provider.issued == 2

    online.roost.kill()
    online.roost.up()
    provider.accepts = False
    assert [online.curl(f"{BEARER} https://auth.test/api")[0] for _ in range(2)] == [401, 200]

    provider.accepts = False
    assert [online.curl(f"{BEARER} https://auth.test/api")[0] for _ in range(3)] == [401] * 3
    assert provider.issued == 3

    online.roost.restart()
    provider.issued = 99
    assert online.curl(f"{BEARER} https://auth.test/api")[0] == 401
    status, body = online.curl(f"{BEARER} https://auth.test/api")
    assert status == 403
    assert "invalid_grant; `roost secret connect`" in body
    online.assert_no_trace_of("access-token", "refresh-token", SECRET)


def test_a_refused_sign_in_leaves_the_old_secret(online):
    provider = Provider()
    provider.polls = ["access_denied"]
    online.web("auth.test", provider)
    old = online.secret(name="CLOUD", host="auth.test")
    code, said = connect_by_device(online)
    assert code == 1
    assert "access_denied" in said
    assert online.roost.json("secret", "ls")["items"] == [old]


def add_role(roost, folder, url, key, *flags):
    (folder / "policy.json").write_text(json.dumps(POLICY, indent=2), encoding="utf-8-sig")
    options = ["--arn", "arn:aws:iam::123456789012:role/agent", "--policy", folder / "policy.json", "--sts-url", url]
    return roost.attempt("secret", "role", "storage", "--key-id", "longlived", *options, *flags, stdin=key.encode())


def test_a_machine_gets_short_lived_credentials_and_never_the_key(everywhere, folder):
    def sts(request):
        signed = {name: request.headers[name] for name in ("Host", "Content-Type", "X-Amz-Date")}
        expected = AWSRequest("POST", "https://auth.test/", signed, request.body)
        expected.context["timestamp"] = signed["X-Amz-Date"]
        signer = SigV4Auth(Credentials("longlived", SECRET), "sts", "us-east-1")
        signature = signer.signature(signer.string_to_sign(expected, signer.canonical_request(expected)), expected)
        if not request.headers["Authorization"].endswith(signature):
            return request.reply(
                "<ErrorResponse><Error><Code>SignatureDoesNotMatch</Code></Error></ErrorResponse>", 403
            )
        request.reply("".join(f"<{name}>{value}</{name}>" for name, value in temporary.items()))

    temporary = {
        "AccessKeyId": "ASIA1",
        "SecretAccessKey": "brief",
        "SessionToken": "t/+=",
        "Expiration": "2099-01-01T00:00:00Z",
    }
    roost, server = everywhere.roost, everywhere.web("auth.test", sts)
    assert b"SignatureDoesNotMatch" in add_role(roost, folder, "https://auth.test/", "wrong").stderr
    assert b"--allow-http" in add_role(roost, folder, "http://auth.test/", SECRET).stderr
    assert roost.json("secret", "ls")["items"] == []
    assert add_role(roost, folder, "https://auth.test/", SECRET).returncode == 0

    ask = "$(sed -n 's/^credential_process = //p' $AWS_CONFIG_FILE)"
    assert json.loads(everywhere.sh(ask)) == temporary | {"Version": 1}
    form = dict(parse_qsl(server.seen[-1].body.decode()))
    assert (json.loads(form["Policy"]), form["DurationSeconds"]) == (POLICY, "900")
    assert form["RoleSessionName"] == f"roost-{everywhere.machine}"
    assert roost.json("audit", "--type", "credential")["items"][0]["secrets"] == ["storage"]

    key = roost.json("token", "create", "--e2b")["E2B_API_KEY"]
    limited = "m_" + send(roost, "POST", "/v2/sandboxes", {"templateID": "base"}, X_API_Key=key).json["sandboxID"][1:]
    refused = roost.try_sh(limited, "printenv AWS_CONFIG_FILE; sh /etc/roost/aws-credentials")
    assert (refused.stdout, b"not among this machine's secrets" in refused.stderr) == (b"", True)

    roost.run("secret", "rm", "storage")
    assert b"no such AWS role" in roost.try_sh(everywhere.machine, "sh /etc/roost/aws-credentials").stderr
    everywhere.assert_no_trace_of(SECRET)


@pytest.mark.slow
def test_boto3_in_a_vm_is_held_to_the_session_policy_by_minio(with_packages, minio, folder):
    online = with_packages("qemu")
    roost = online.roost
    assert add_role(roost, folder, minio.url + "/", SECRET, "--allow-http").returncode == 0
    roost.run("egress", "allow", "s3.test", "--to", minio.address)
    online.sh("pip install --quiet --no-compile boto3")
    output = online.python("""
import os
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
import boto3, botocore.config
s3 = boto3.client("s3", endpoint_url="http://s3.test", config=botocore.config.Config(s3={"addressing_style": "path"}))
s3.create_bucket(Bucket="mine")
s3.put_object(Bucket="mine", Key="a note", Body=b"kept")
print(s3.get_object(Bucket="mine", Key="a note")["Body"].read())
try:
    s3.create_bucket(Bucket="yours")
except s3.exceptions.ClientError as error:
    print(error)
""")
    assert re.match(r"b'kept'\n.*AccessDenied", output)
    online.assert_no_trace_of(SECRET)
