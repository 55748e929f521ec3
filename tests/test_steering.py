"""`reprise pause`, `resume`, `retry-now` and `skip`."""

import json
import stat
from pathlib import Path

from harness import Message, attempts, fixed, keys, probe, scripted, stays
from harness.admin import Operated

AN_HOUR = 3_600_000


def test_a_pause_lasts_through_reloads_until_resume(pipeline, broker):
    it = pipeline(broker)
    host = Operated(it)
    host.wait_for_no_hold()
    assert "paused" in host.command("pause", "main")
    it.produce(*(Message("a") for _ in range(20)))
    host.wait_for(state="paused", lag=20)
    it.settings["concurrency"] = 3
    host.write()
    assert "swapped" in host.command("reload")
    it.settings["topics"] = [it.topic, broker.create()]
    host.write()
    assert "reconnected" in host.command("reload")
    host.host.wait_for(lambda: host.status()["unsettled"] > 0, "it to read again")
    stays(lambda: not host.host.calls(), "no call")
    assert "`reprise resume`" in host.command("status")
    assert host.request("/readyz").status == 200
    assert host.json("resume", "main") == {"paused": False}
    host.wait_for(state="running", handled=20, lag=0)
    assert len(host.host.calls()) == 20


def test_a_paused_host_stops_without_waiting_or_losing(pipeline, broker):
    it = pipeline(broker, drain_timeout="10m")
    host = Operated(it)
    host.command("pause", "main")
    it.produce(Message("a"), Message("b"))
    host.wait_for(received=2)
    assert host.host.stop().calls() == []
    assert len(it.run().calls()) == 2


def test_retry_now_ends_one_wait_or_all(pipeline, broker, mode):
    it = pipeline(broker, partitions=3, retry_mode=mode, retry=fixed(AN_HOUR, 1))
    it.produce(*(scripted(f"k{n}", "first 1 fail", partition=n) for n in range(3)))
    host = Operated(it)
    host.wait_for(retried=3, waiting=3, holds=[])
    chosen = host.host.wait_for(lambda: host.messages()["waiting"][2:], "the list")[0]["id"]
    assert chosen in host.host.log
    assert "no message `nothing` waits" in host.refusal("retry-now", "main", "nothing")
    assert host.json("retry-now", "main", chosen) == {"retried": 1, "breaker_closed": False}
    host.wait_for(handled=1, waiting=2)
    assert "2 messages" in host.command("retry-now", "main")
    host.wait_for(handled=3, waiting=0, lag=0)
    assert sorted(attempts(host.host.calls())) == [1, 1, 1, 2, 2, 2]


def test_retry_now_closes_the_breaker_and_leaves_deferred_messages(pipeline, kafka, gate):
    handler, retry = gate.probe(handler=gate.step), fixed(AN_HOUR, 1)
    it = pipeline(kafka, handler=handler, retry=retry, filters=[probe()], breaker={"after": 3})
    it.produce(Message("later", headers={"probe-filter": f"defer {AN_HOUR}"}))
    it.produce(*(Message(f"k{n}") for n in range(3)))
    host = Operated(it)
    assert "The last failure was file" in host.wait_for_hold("breaker_open")
    assert host.metric("held_back", reason="breaker_open") == 1
    assert "no message" in host.refusal("retry-now", "main", "mistyped")
    gate.open()
    assert host.json("retry-now", "main") == {"retried": 3, "breaker_closed": True}
    host.wait_for(handled=3, deferred=1, waiting=1, holds=[])


def test_skip_saves_a_stuck_message_privately_and_frees_its_key(pipeline, broker):
    it = pipeline(broker, recover=[probe(recover="fail down no room")], retry=fixed(AN_HOUR, 1))
    it.produce(scripted("a", "permanent bad", value=b"\xff\x00"), Message("a"))
    it.produce(scripted("b", "permanent"), scripted("c", "permanent"), scripted("d", "fail"))
    host = Operated(it)
    host.wait_for(stuck=3, waiting=1)
    assert "3 messages are stuck" in host.holds()["stuck"]
    listed = host.messages()
    [stuck], [waiting] = [it for it in listed["stuck"] if it["key"] == "a"], listed["waiting"]
    assert (stuck["failure"]["kind"], stuck["stuck"]["reason"]) == ("bad", "down: no room")
    assert "is stuck on this host" in host.refusal("skip", "main", waiting["id"])
    assert "required" in host.refusal("skip", "main")
    assert host.request("/api/pipelines/main/skip", "POST", {}).status == 400

    answer = host.json("skip", "main", stuck["id"])
    file = Path(answer["file"])
    assert [stat.S_IMODE(it.stat().st_mode) for it in (file, file.parent)] == [0o600, 0o700]
    host.wait_for(skipped=1, handled=1, stuck=2)
    copies = broker.create()
    host.command("produce", copies, file)
    [copy] = broker.read(copies)
    assert (copy.key, copy.value) == (b"a", b"\xff\x00")
    assert copy.header("probe-handler") == b"permanent bad"

    lines = Path(host.json("skip", "main", "--all")["file"]).read_text().splitlines()
    assert [json.loads(line)["key"] for line in lines] == ["b", "c"]
    host.wait_for(skipped=3, stuck=0, unsettled=1, lag=1, holds=[])


def test_skip_settles_nothing_that_it_cannot_save(pipeline, kafka, tmp_path, gate):
    (tmp_path / "taken").write_text("a file, where a directory should be")
    it = pipeline(kafka, recover=[gate.probe(recover=gate.step), {"plugin": "dead-letter"}])
    it.produce(scripted("a", "permanent"))
    host = Operated(it, skipped="taken")
    host.wait_for(stuck=1)
    assert "nothing was skipped" in host.refusal("skip", "main", "--all")
    gate.open()
    host.command("retry-now", "main")
    host.wait_for(recovered=1, skipped=0, lag=0)
    assert keys(it.dead_letters()) == ["a"]


def test_skip_takes_a_message_whose_recover_step_is_running(pipeline, kafka):
    it = pipeline(kafka, recover=[probe(recover="sleep 2000; fail")])
    it.produce(scripted("a", "permanent"))
    host = Operated(it)
    host.host.wait_for_calls(2, hook="recover")
    assert host.request("/api/pipelines/main/skip", "POST", {"all": True}).json()["skipped"] == 1
    host.wait_for(skipped=1, unsettled=0, lag=0)
