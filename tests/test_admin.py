"""The admin side itself: its probes, who may use it, and edits to `[admin]`."""

import signal
import socket

import pytest
from harness import Message, free_port, scripted
from harness.admin import Operated

TOKEN, NEW_TOKEN = "first-token-0123456789", "second-token-0123456789"
PAUSE = "/api/pipelines/main/pause"


def test_a_draining_host_is_alive_and_answers_but_is_not_ready(pipeline, kafka):
    it = pipeline(kafka)
    it.produce(scripted("a", "sleep 15000"))
    host = Operated(it)
    host.host.wait_for_calls(1)
    assert [host.request(path).status for path in ("/healthz", "/readyz")] == [200, 200]
    host.host.process.send_signal(signal.SIGTERM)
    host.wait_for(state="stopping", running=1)
    assert [host.request(path).status for path in ("/healthz", "/readyz")] == [200, 503]
    assert host.request("/api/reload", "POST").status == 503


def test_a_failed_pipeline_makes_the_host_unready_until_a_reload(reprise, pipeline, pulsar):
    it, other = pipeline(pulsar), pipeline(pulsar)
    host = Operated(it)
    document = {"admin": host.table, "watch": False, "brokers": it.brokers}
    pipelines = {"main": it.settings, "other one": other.settings}
    reprise.configure(document | {"pipelines": pipelines}, host.file[1].name)
    rival = pulsar.client.subscribe(other.topic, other.group)
    assert "refused" in host.refusal("reload")
    assert "consumers of another type" in host.command("status", "other one")
    assert [host.request(path).status for path in ("/healthz", "/readyz")] == [200, 503]
    assert host.metric("pipeline_up", pipeline="other one") == 0
    assert "not running" in host.refusal("pause", "other one")
    rival.close()
    assert "other one: started" in host.command("reload")
    assert host.request("/readyz").status == 200


def test_beyond_loopback_it_refuses_to_start_without_a_token(reprise, pipeline, kafka):
    file = pipeline(kafka).write(admin={"listen": f"0.0.0.0:{free_port()}"})
    assert "add a `token`" in reprise.refusal("run", *file)


def test_a_port_that_is_taken_is_refused_before_anything_is_read(reprise, pipeline, kafka):
    it = pipeline(kafka)
    it.produce(Message("a"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        file = it.write(admin={"listen": f"127.0.0.1:{taken.getsockname()[1]}"})
        assert "cannot listen on" in reprise.refusal("run", *file)
    assert len(it.run().calls()) == 1


def test_all_but_the_probes_need_the_token(reprise, pipeline, kafka):
    host = Operated(pipeline(kafka), token=TOKEN)
    reads = ["/metrics", "/api/status", "/api/history", "/api/pipelines/main/messages"]
    for wrong in (None, "Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}"):
        assert {host.request(path, authorization=wrong).status for path in reads} == {401}
        assert host.request(PAUSE, "POST", authorization=wrong).status == 401
    for path in ("/healthz", "/readyz"):
        assert host.request(path, authorization=None, host="pod.example:9464").status == 200
    answers = [host.request(path, host="reprise.example") for path in reads]
    assert {it.status for it in answers} == {200}
    assert "main: running" in host.command("status")

    named = ("status", "--admin", f"localhost:{host.port}")
    assert "REPRISE_ADMIN_TOKEN" in reprise.refusal(*named)
    assert "main: running" in reprise.command(*named, env={"REPRISE_ADMIN_TOKEN": TOKEN}).stdout
    assert TOKEN not in host.host.log + "".join(it.text for it in answers)


def test_another_sites_page_can_neither_read_nor_act(pipeline, kafka):
    host = Operated(pipeline(kafka))
    own = f"127.0.0.1:{host.port}"
    rebound = f"shop.example:{host.port}"
    for headers in (
        {"host": rebound},
        {"host": rebound, "origin": f"http://{rebound}", "sec_fetch_site": "same-origin"},
        {"host": "localhost.example"},
        {"host": "127.0.0.1.example"},
        {"origin": "https://shop.example"},
        {"origin": "http://127.0.0.1:3000"},
        {"origin": "null"},
        {"sec_fetch_site": "same-site"},
        {"sec_fetch_site": "cross-site", "sec_fetch_dest": "document"},
    ):
        for method, path in [("GET", "/api/status"), ("POST", PAUSE), ("OPTIONS", PAUSE)]:
            answer = host.request(path, method, **headers)
            assert answer.status == 403, (headers, method)
            assert "access-control-allow-origin" not in answer.headers
    assert host.request(PAUSE).status == 405
    assert host.status()["state"] == "running"

    for name in (own, f"localhost:{host.port}", "[::1]:1"):
        answer = host.request(PAUSE, "POST", host=name, origin=f"http://{name}")
        assert answer.json() == {"paused": True}
    policy = answer.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy


def test_edits_to_the_admin_table_take_effect(pipeline, kafka):
    host = Operated(pipeline(kafka), watch=True, token=TOKEN)
    host.table["token"] = NEW_TOKEN
    host.write()
    host.host.wait_for(lambda: host.request("/metrics").status == 200, "the new token to work")
    assert host.request("/metrics", authorization=f"Bearer {TOKEN}").status == 401

    with socket.create_server(("127.0.0.1", 0)) as taken:
        host.table["listen"] = f"127.0.0.1:{taken.getsockname()[1]}"
        host.write()
        host.host.wait_for_log("not reloaded.*cannot listen on")
        assert host.metric("reload_refused") == 1

    old, new = host.port, free_port()
    host.table["listen"] = f"127.0.0.1:{new}"
    host.write()
    host.host.wait_for_log(f"listening.*:{new}")
    host.port = new
    assert host.metric("reload_refused") == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", old))


def test_commands_reach_the_host_while_its_file_has_a_mistake(pipeline, kafka):
    it = pipeline(kafka)
    host = Operated(it)
    it.settings["concurency"] = 1
    host.write()
    refused = host.reprise.spawn("reload", *host.file)
    assert (refused.wait(), "did you mean `concurrency`" in refused.stdout) == (1, True)
    assert "paused" in host.command("pause", "main")
    assert "did you mean `main`" in host.refusal("pause", "mian")


def test_commands_say_why_they_reach_no_host(reprise, pipeline, kafka):
    it = pipeline(kafka)
    assert "has no [admin] table" in reprise.refusal("status", *it.write())
    host = Operated(it)
    host.host.stop()
    assert f"no host answers at 127.0.0.1:{host.port}" in host.refusal("status")
