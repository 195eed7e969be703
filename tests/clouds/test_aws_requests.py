"""What goes on the wire to AWS, and what is refused before."""

import json
import re
import sys
from urllib.parse import parse_qsl

import httpx2
import msgspec
import pytest

from specseek.search import Searcher
from specseek.settings import Config
from specseek.snippets import example_request
from support import run_cli
from support.gateway import SHOP_SPEC, answer

RUN = {"MinCount": 1, "MaxCount": 1}
SCAN = "/#X-Amz-Target=DynamoDB_20120810.Scan"


def scope_of(seen):
    return re.search(r"Credential=(\w+)/\d{8}/([\w-]+)/([\w-]+)/", seen.headers["authorization"]).groups()


@pytest.mark.parametrize(
    ("name", "region", "path", "url", "signed_for"),
    [
        ("ec2", "eu-west-1", "/#Action=DescribeVpcs", "https://ec2.eu-west-1.amazonaws.com/", "eu-west-1"),
        ("eks", "cn-north-1", "/clusters", "https://eks.cn-north-1.amazonaws.com.cn/clusters", "cn-north-1"),
        ("iam", "eu-west-1", "/#Action=ListUsers", "https://iam.amazonaws.com/", "us-east-1"),
        ("s3", "eu-west-1", "/pail/a b/c+d/", "https://s3.eu-west-1.amazonaws.com/pail/a%20b/c%2Bd/", "eu-west-1"),
    ],
)
def test_without_base_url_the_address_is_the_regions_own(cloud_index, open_desk, name, region, path, url, signed_for):
    """Nothing is sent."""
    prepared = open_desk(cloud_index, name, f'apis.{name}.auth = {{ region = "{region}" }}').prepare("GET", path)
    assert (prepared.url, prepared.aws.scope) == (url, (name, signed_for))


@pytest.mark.parametrize("name", ["ec2", "dynamodb", "sqs", "iam", "apigateway"])
def test_the_examples_that_search_shows_can_be_prepared(aws, api, cloud_index, name):
    desk, spec = aws(name, api.url), cloud_index.spec(name)
    for operation in spec.operations:
        assert desk.prepare(**msgspec.to_builtins(example_request(operation, spec))).operation == operation


def test_names_are_the_specs_where_the_wire_has_others(aws, api):
    api.answers = [answer(201, {"apiId": "a1", "createdDate": "2027-01-02T03:04:05+08:00"})]
    body = {"name": "a", "protocolType": "HTTP", "corsConfiguration": {"AllowOrigins": ["*"]}}
    reply = aws("apigateway", api.url).send("POST", "/v2/apis", body=body)
    assert json.loads(api.seen[0].body) == body | {"corsConfiguration": {"allowOrigins": ["*"]}}
    assert reply.body == {"ApiId": "a1", "CreatedDate": "2027-01-01T19:04:05Z"}


def test_an_approval_names_the_action_and_outlives_the_idempotency_token(aws, api):
    ec2, body = aws("ec2", api.url, 'writes = "ask"'), RUN | {"UserData": "aGk="}
    first, second, other = (
        ec2.prepare("POST", "/#Action=RunInstances", body=each) for each in (body, body, body | {"MaxCount": 9})
    )
    forms = [dict(parse_qsl(each.content.decode())) for each in (first, second)]
    assert forms[0]["ClientToken"] != forms[1]["ClientToken"] and forms[0]["UserData"] == "aGk="
    assert first.fingerprint == second.fingerprint != other.fingerprint
    assert (first.shown["url"], first.shown["body"]) == (
        f"{api.url}/#Action=RunInstances",
        RUN | {"UserData": "[redacted]"},
    )


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_by_default_only_reads_are_sent(aws, api, method):
    ec2, sts = aws("ec2", api.url, ""), aws("sts", api.url, "")
    assert ec2.error(method, "/#Action=MonitorInstances", query={"InstanceId": "i-1"}).code == "write_denied"
    assert "its response contains AWS keys" in sts.error(method, "/#Action=GetSessionToken").reason
    assert sts.prepare(method, "/#Action=GetCallerIdentity").decision.policy == "allow" and not api.seen


def test_a_rule_for_the_post_holds_for_its_twin(aws, api):
    rule = 'writes = "allow"\n[[rules]]\neffect = "deny"\nmethod = "POST"\npath = "/#Action=SendMessage"'
    error = aws("sqs", api.url, rule).error("GET", "/1/jobs/#Action=SendMessage", query={"MessageBody": "a"})
    assert error.code == "write_denied"


def test_a_pin_is_filled_in_and_cannot_be_passed_by(aws, api):
    dynamodb, s3 = (
        aws("dynamodb", api.url, 'pin = { TableName = "mine" }'),
        aws("s3", api.url, 'pin = { Bucket = "mine" }'),
    )
    assert json.loads(dynamodb.prepare("POST", SCAN).content) == {"TableName": "mine"}
    assert s3.prepare("GET", "/{Bucket}/{Key}", params={"Key": "a/b"}).path == "/mine/a/b"
    assert dynamodb.error("POST", SCAN, query={"tablename": "other"}).code == "parameter_pinned"
    assert s3.error("GET", "/other/a").code == "parameter_pinned"
    ec2 = aws("ec2", api.url, 'pin = { VpcId = "vpc-1" }')
    assert b"VpcId.1=vpc-1" in ec2.prepare("POST", "/#Action=DescribeVpcs").content
    assert ec2.error("POST", "/#Action=DescribeVpcs", body={"VpcIds": ["vpc-2"]}).code == "parameter_pinned"


@pytest.mark.parametrize(
    ("name", "method", "path", "call", "cause"),
    [
        ("ec2", "GET", "/#Action=DescribeVpcs", {"query": {"Action": "DeleteVpc"}}, "Action is DescribeVpcs"),
        ("ec2", "POST", "/#Action=DescribeVpcs", {"body": {"Action": "DeleteVpc"}}, "Action is DescribeVpcs"),
        ("ec2", "POST", "/#Action=DescribeVpcs", {"body": {"Filtres": []}}, "nearest: Filters"),
        ("ec2", "POST", "/#Action=DescribeVpcs", {"body": "<xml/>"}, "give its body as an object"),
        ("ec2", "POST", "/#Action=DeleteVpc", {}, 'Missing required parameter in input: "VpcId"'),
        ("ec2", "POST", "/#Action=RunInstances", {"body": RUN | {"MinCount": "hush"}}, "Invalid type for parameter"),
        ("dynamodb", "POST", SCAN, {"headers": {"X-Amz-Target": "DynamoDB_20120810.DeleteTable"}}, "X-Amz-Target is"),
        ("dynamodb", "POST", SCAN, {"body": {"TableName": "abc", "ExclusiveStartKey": {"a": {"B": "?"}}}}, "base64"),
        ("s3", "GET", "/pail/a", {"query": {"Bucket": "other"}}, "belongs in the path"),
        ("s3", "GET", "/pail/a", {"headers": {"Host": "127.0.0.1"}}, "no header parameter"),
        ("s3", "GET", "/pail/a", {"headers": {"Range": "a\r\nb: c"}}, "not allowed in headers"),
        ("s3", "GET", "/pail/a/../../other/b", {}, "segment"),
        ("s3", "POST", "/pail/a#select&select-type=2", {}, "stream of events"),
        ("retired", "POST", "/screendata", {}, "no model of Amazon Honeycode"),
    ],
)
def test_a_bad_call_names_its_cause(aws, api, name, method, path, call, cause):
    error = aws(name, api.url).error(method, path, **call)
    assert cause in error.reason and "hush" not in error.reason and not api.seen


def test_a_broken_answer_is_never_taken_for_an_empty_one(aws, api):
    api.answers = [answer(200, b'{"clusters": ["a"'), answer(200, b"<DescribeVpcsResponse><vpc"), answer(404, b"gone")]
    assert aws("eks", api.url).error("GET", "/clusters").code == "response_malformed"
    assert aws("ec2", api.url).error("POST", "/#Action=DescribeVpcs").code == "response_malformed"
    assert aws("ec2", api.url).send("POST", "/#Action=DescribeVpcs").body == "gone"
    api.answers = [answer(200, b"<Error><Code>InternalError</Code></Error>")]
    copy = aws("s3", api.url).send("PUT", "/pail/b", headers={"x-amz-copy-source": "pail/a"})
    assert (copy.status, copy.body["Error"]["Code"], len(api.seen)) == (500, "InternalError", 4)


def test_a_profiles_keys_sign_and_never_come_back(aws, api, home, monkeypatch):
    keys = "aws_access_key_id = other\naws_secret_access_key = dummy-of-ops\naws_session_token = dummy-session-token"
    (home / "config").write_text(f"[profile ops]\nregion = ap-east-1\n{keys}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(home / "config"))
    s3 = aws("s3", api.url, auth='profile = "ops"')
    api.answers = [answer(200, b"dummy-of-ops dummy-session-token"), answer(200, b"\xffdummy-session-token")]
    assert s3.send("GET", "/pail/a").body["Body"] == "[redacted-credential] [redacted-credential]"
    assert s3.error("GET", "/pail/a").code == "credential_in_answer"
    assert scope_of(api.seen[0]) == ("other", "ap-east-1", "s3")
    assert api.seen[0].headers["x-amz-security-token"] == "dummy-session-token"


def test_a_checksum_that_follows_the_body_is_signed_as_such(cloud_index, open_desk):
    """botocore does this only over https, so the transport is a stand-in."""
    sent = []
    transport = httpx2.MockTransport(lambda request: sent.append(request) or httpx2.Response(200))
    toml = 'apis.s3 = { base_url = "https://127.0.0.1:1", auth = { region = "eu-west-1" }, writes = "allow" }'
    s3 = open_desk(cloud_index, "s3", toml, transport=transport)
    assert s3.send("PUT", "/pail/a", headers={"x-amz-sdk-checksum-algorithm": "CRC32"}, body="hello").ok
    [request] = sent
    assert request.content == b"5\r\nhello\r\n0\r\nx-amz-checksum-crc32:NhCmhg==\r\n\r\n"
    assert request.headers["x-amz-content-sha256"] == "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
    assert request.headers["content-length"] == str(len(request.content)) and "transfer-encoding" not in request.headers


def test_what_is_missing_is_named(aws, api, cloud_index, open_desk, monkeypatch):
    assert "No AWS region" in aws("eks", api.url, auth='profile = "absent"').error("GET", "/clusters").reason
    unsigned = open_desk(cloud_index, "eks", f'apis.eks.base_url = "{api.url}"').error("GET", "/clusters")
    assert unsigned.code == "signing_unsupported" and 'type = "aws"' in unsigned.action
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "${AWS_SECRET_ACCESS_KEY}")
    assert "not filled in" in aws("eks", api.url).error("GET", "/clusters").reason
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    eks = aws("eks", api.url)
    with pytest.raises(Exception, match="found no keys"):
        eks.gateway.check_sendable(eks.prepare("GET", "/clusters"))
    monkeypatch.setitem(sys.modules, "botocore", None)
    assert "extra `aws`" in eks.error("GET", "/clusters").action and not api.seen


@pytest.mark.parametrize(("key", "service"), [("", "execute-api"), (', service = "es"', "es")])
def test_an_api_behind_aws_is_only_signed(shop_with, api, key, service):
    shop = shop_with(f'auth = {{ type = "aws", region = "eu-west-1"{key} }}')
    shop.send("GET", "/items?q=a+b/c", query={"ids": [1, 2]})
    assert (api.seen[0].query, scope_of(api.seen[0])) == ("q=a%20b%2Fc&ids=1%2C2", ("dummy", "eu-west-1", service))


def test_twins_are_one_hit(cloud_index):
    searcher = Searcher(cloud_index.folder, config=Config())

    def found(query, **options):
        return [(hit.method, hit.path, hit.effect) for hit in searcher.search(query, limit=30, **options).results]

    hits = found("list my queues", apis="sqs")
    assert hits[0] == ("POST", "/#Action=ListQueues", "read") and len(hits) == 5
    assert (
        found("GET /#Action=DeleteVpc")[0] == found("GET_DeleteVpc")[0] == ("POST", "/#Action=DeleteVpc", "destructive")
    )
    assert found("list my queues", apis="sqs", methods="GET")[0] == ("GET", "/#Action=ListQueues", "read")


def test_add_writes_these_credentials_and_tries_them(api):
    command = f"'{sys.executable}' -c \"print('from-the-command')\""
    for options in (["--aws-region", "eu-west-1"], ["--auth-command", command]):
        done = run_cli("add", "shop", SHOP_SPEC, "--base-url", api.url, "--try", "/items", *options)
        assert done.returncode == 0, done.stderr
    assert scope_of(api.seen[0])[1] == "eu-west-1" and api.seen[1].headers["authorization"] == "Bearer from-the-command"
