"""A marker goes into each place that takes a secret, and none may come out anywhere."""

import base64
import json
import urllib.request

import pytest
from harness import PATIENCE, Message, Reply, fixed, free_port, probe, wait_for

MARK = "hush"
TOKEN = "hush-admin-0123456789"
ENV = {
    "SETTING": "hush-setting",
    "QUOTED": 'hush "quoted" & spaced',
    "SANDBOX": "hush-sandbox",
    "BROKER": "hush-broker",
    "ADMIN": TOKEN,
}
BASIC = base64.b64encode(b"hush-user:hush-password").decode()
CREDENTIALS = {
    "kafka": {
        "properties": {
            "sasl.username": "hush-name",
            "sasl.password": "${BROKER}",
            "ssl.key.password": "${file:secret}",
            "client.id": "hush-client",
            "debug": "all",
        }
    },
    "pulsar": {"token": "${BROKER}"},
}
RETRY_TOPICS = {"retry_mode": "topic", "retry": fixed(10, retries=1)}


def url(web, path):
    return web.url.replace("//", "//hush-user:hush-password@") + f"{path}?key=hush-query"


def echo_or_hang_up(request):
    if request.body == b"hang up":
        raise ConnectionError
    return Reply(500, f"{request.path} {request.headers}".encode())


def blabbing(web):
    """A handler that repeats its settings in every way that a plugin can."""
    secrets = "${SETTING} ${file:secret} ${UNSET:-hush-default} ${QUOTED}"
    says = [f"{how} {secrets}" for how in ("log", "print", "eprint")]
    # The first attempt fails with a reason. The second panics, and quotes the unknown step.
    script = ";".join([*says, "first 1 fail ${SETTING} " + secrets, "${SETTING}"])
    version = url(web, "/").replace("hush-user", "me")
    sandbox = {"env": {"GIVEN": "${SANDBOX}", "TYPED": "hush-typed"}}
    return probe(handler=script, version=version, sandbox=sandbox)


def calling(web, path):
    headers = {"x-key": "hush-header", "x-other": "${SETTING}"}
    return {"plugin": "http", "url": url(web, path), "headers": headers}


def assert_no_secret(texts):
    lines = [line for text in texts for line in text.splitlines()]
    assert [line for line in lines if MARK in line.lower() or BASIC in line] == []


def printed(reprise):
    return [text for host in reprise.hosts for text in (host.log, host.stdout)]


@pytest.fixture(autouse=True)
def secret_file(tmp_path):
    (tmp_path / "secret").write_text("hush-file\n")


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_secret_comes_out_of_a_host(reprise, pipeline, broker, web, log_format):
    web.respond = echo_or_hang_up
    listen = f"127.0.0.1:{free_port()}"
    # The last step fails, so that the messages stay stuck for the admin API to show.
    recover = [{"plugin": "dead-letter"}, {"plugin": "log"}, calling(web, "/alert")]
    pipelines = {
        name: pipeline(broker, handler=handler, recover=recover, **RETRY_TOPICS)
        for name, handler in (("blab", blabbing(web)), ("call", calling(web, "/pay")))
    }
    document = {
        "admin": {"listen": listen, "token": "${ADMIN}"},
        "brokers": {"main": broker.table() | CREDENTIALS[broker.kind]},
        "pipelines": {name: it.settings for name, it in pipelines.items()},
    }
    reprise.configure(document)
    # The most detailed level holds the lines of all the others.
    logging = "--log-level", "trace", "--log-format", log_format

    def command(*arguments):
        return reprise.command(*arguments, *logging, env=ENV)

    def get(path):
        request = urllib.request.Request(f"http://{listen}{path}")
        request.add_header("authorization", f"Bearer {TOKEN}")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=PATIENCE) as response:
            return response.read().decode()

    host = reprise.start(*logging, env=ENV)
    came_out = []
    for name, it in pipelines.items():
        it.produce(Message("a"), Message("b", "hang up"))
        letters = it.wait_for_dead_letters(2)
        copies = broker.read(broker.retry_topic(it.topic, it.group))
        assert len(copies) == 2
        path = f"/api/pipelines/{name}/messages"
        wait_for(lambda path=path: len(json.loads(get(path))["stuck"]) == 2, "stuck messages")
        came_out += [*map(repr, letters + copies), get(path)]
        command("dlt", "list", name)
        command("dlt", "list", name, "--json")

    # A reload that is refused, for a setting that holds a secret.
    document["pipelines"]["call"]["handler"] |= {"ok_statuses": "${SETTING}"}
    reprise.configure(document)
    reprise.refusal("reload", *logging, env=ENV)
    came_out += map(get, ["/api/status", "/metrics", "/healthz", "/readyz"])
    del document["pipelines"]["call"]["handler"]["ok_statuses"]
    reprise.configure(document)
    for arguments in ["status"], ["check"], ["check", "--online"]:
        command(*arguments)
        command(*arguments, "--json")
    command("skip", "blab", "--all")
    host.stop()
    [skipped] = reprise.directory.glob("skipped/*")
    reports = [request.body.decode() for request in web.requests if "/alert" in request.path]

    # The secrets were in use, and the plugin did repeat them.
    assert {request.headers["authorization"] for request in web.requests} == {f"Basic {BASIC}"}
    assert "*** *** *** ***" in host.log and all("***" in it for it in came_out[:2])
    assert_no_secret([*came_out, *printed(reprise), skipped.read_text(), *reports])


KAFKA_MISTAKES = [
    {"acks": "${BROKER}"},
    {"linger.ms": "${BROKER}"},
    {"compression.type": "hush-typed"},
    {"no.such": "${BROKER}"},
    {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "${BROKER}"},
    {"security.protocol": "SSL", "ssl.key.pem": "${BROKER}"},
    {"security.protocol": "SSL", "ssl.key.location": "${BROKER}"},
    {"security.protocol": "SSL", "ssl.ca.location": "hush-typed"},
    {"security.protocol": "SSL", "ssl.keystore.location": "${BROKER}"},
    {"sasl.jaas.config": "password=hush-typed"},
    {"partition.assignment.strategy": "${BROKER}"},
]


def test_no_secret_comes_out_in_an_error(reprise, pipeline, kafka, pulsar, web):
    web.respond = lambda request: Reply(401, f"{request.path} {request.headers}".encode())
    oauth2 = {"issuer": url(web, "/"), "client_id": "a", "client_secret": "${BROKER}"}
    tables = [kafka.table() | {"properties": properties} for properties in KAFKA_MISTAKES]
    tables += [
        kafka.table() | {"address": f"me:hush-typed@{kafka.address}"},
        pulsar.table() | {"address": pulsar.address + "?token=${BROKER}"},
        pulsar.table() | {"tokn": "hush-typed"},
        pulsar.table() | {"oauth2": oauth2},
    ]
    settings = [
        {"handler": calling(web, "/") | {"ok_statuses": ["${SETTING}"]}},
        {"handler": calling(web, "/") | {"ok_statuses": "hush-typed"}},
        {"handler": calling(web, "/") | {"include": ["hush-typed"]}},
        {"handler": calling(web, "/") | {"url": "ftp://me:hush-typed@a/?${SETTING}"}},
        {"handler": calling(web, "/") | {"headers": {"a": ["hush-typed"]}}},
        {"handler": probe(sandbox={"http": [url(web, "/")]})},
        {"handler": probe(sandbox={"env": {"A": ["hush-typed"]}})},
        {"retry": fixed(1, "${file:secret}")},
        {"order": "${SETTING}"},
        {"group": "${file:secret} ${hush!}"},
    ]
    it = pipeline(kafka)
    documents = [{"brokers": {"main": table}} for table in tables]
    documents += [{"pipelines": {"main": it.settings | changed}} for changed in settings]
    documents += [{"admin": {"token": token}} for token in ("hush-short", ["hush-typed"])]
    documents.append({"admin": {"listen": "${ADMIN}"}})
    for document in documents:
        reprise.configure({"brokers": it.brokers, "pipelines": {"main": it.settings}} | document)
        assert "error" in reprise.refusal("run", "--until-idle", "--log-level", "trace", env=ENV)
    assert_no_secret(printed(reprise))
