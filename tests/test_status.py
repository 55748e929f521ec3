"""What `reprise status` and /metrics say of a running host."""

import re
from contextlib import closing

from harness import ROOT, Message, fixed, now_ms, probe, probe_build, scripted
from harness.admin import Operated
from harness.live import Live
from pulsar import ProducerAccessMode

AN_HOUR = 3_600_000


def test_metrics_count_what_became_of_messages(pipeline, broker):
    it = pipeline(broker, output=True, filters=[probe()], retry=fixed(10, 1))
    dropped = Message("c", headers={"probe-filter": "drop"})
    it.produce(Message("a"), scripted("b", "first 1 fail busy"), dropped)
    it.produce(scripted("d", "fail busy"), scripted("e", "sleep 300; permanent bad"))
    host = Operated(it)
    host.wait_for(received=5, handled=2, dropped=1, recovered=2, unsettled=0, lag=0)
    assert host.metric("messages_total", outcome="handled", pipeline="main") == 2
    assert host.metric("messages_total", outcome="recovered") == 2
    assert [host.metric("failures_total", kind=kind) for kind in ("busy", "bad")] == [3, 1]
    totals = ("attempts", "retries", "given_up", "outputs")
    assert [host.metric(f"{name}_total") for name in totals] == [6, 2, 2, 2]
    assert host.metric("call_duration_seconds_sum") >= 0.3
    assert host.metric("plugin_memory_bytes", hook="handler") >= 65_536
    assert (host.metric("partitions"), host.metric("oldest_unsettled_age_seconds")) == (1, 0)
    assert "main: running, and nothing holds it back" in host.command("status")


def test_every_metric_in_the_alert_rules_and_the_manual_exists(pipeline, kafka):
    it = pipeline(kafka)
    it.produce(scripted("a", "permanent"))
    host = Operated(it)
    host.wait_for(recovered=1, lag=0)
    samples = host.samples()
    served = {re.sub("_(bucket|sum|count)$", "", name) for name, _, _ in samples}
    assert set(re.findall(r"reprise_\w+", (ROOT / "docs/admin.md").read_text())) == served
    selectors = re.findall(r"(reprise_\w+)(?:\{(.*?)\})?", (ROOT / "deploy/alerts.yml").read_text())
    assert len(selectors) > 10
    for name, matchers in selectors:
        series = [labels for found, labels, _ in samples if found == name]
        assert series, name
        for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
            assert set(values.split("|")) <= {it[label] for it in series}, (name, label)


def test_a_plugin_cannot_multiply_series_or_break_their_lines(pipeline, kafka):
    it = pipeline(kafka)
    it.produce(
        scripted("a", 'permanent a"b\\'), *(scripted("a", f"permanent k{n}") for n in range(99))
    )
    host = Operated(it)
    host.wait_for(recovered=100)
    kinds = {it["kind"]: n for name, it, n in host.samples() if name == "reprise_failures_total"}
    assert (len(kinds), kinds["other"], kinds[r"a\"b\\"]) == (17, 84, 1)


def test_waiting_messages_are_listed_with_their_reasons(pipeline, broker):
    it = pipeline(broker, retry=fixed(AN_HOUR, 1), filters=[probe()])
    began = now_ms()
    it.produce(scripted("a", "fail busy the \x1b[2Jtill is shut"), Message("a"), Message("a"))
    it.produce(Message("b", headers={"probe-filter": f"defer {2 * AN_HOUR}"}))
    host = Operated(it)
    status = host.wait_for(waiting=2, unsettled=4, stuck=0, lag=4)
    failed, deferred = host.messages()["waiting"]
    assert (failed["key"], failed["attempts"], failed["behind"]) == ("a", 1, 2)
    assert failed["failure"] == {"kind": "busy", "reason": "the \x1b[2Jtill is shut"}
    assert began + AN_HOUR <= failed["next_at"] < deferred["next_at"]
    assert (failed["state"], deferred["state"]) == ("retrying", "deferred")
    assert status["oldest_unsettled"] == failed["timestamp"] >= began
    assert failed["id"] in host.host.log
    printed = host.command("status", "main")
    assert re.search(rf"waiting +{re.escape(failed['id'])}.*2 behind it.*till is shut", printed)
    assert "\x1b" not in printed
    assert host.json("status", "main")["messages"] == host.messages()


def test_the_oldest_age_goes_by_the_messages_timestamp(pipeline, kafka):
    it = pipeline(kafka, retry=fixed(AN_HOUR, 1))
    it.produce(scripted("a", "fail", timestamp=now_ms() - AN_HOUR), scripted("b", "fail"))
    host = Operated(it)
    host.wait_for(waiting=2)
    assert host.metric("oldest_unsettled_age_seconds") >= 3600


def test_a_full_buffer_is_named(pipeline, broker):
    it = pipeline(broker, retry=fixed(AN_HOUR, 1), buffer="1MiB", breaker=False)
    it.produce(*(scripted(f"k{n}", "fail", value="v" * 10_000) for n in range(300)))
    host = Operated(it)
    assert "Raise `buffer`" in host.wait_for_hold("buffer_full")
    assert host.metric("held_back", reason="buffer_full") == 1
    host.wait_for(lag=300)


def test_the_rate_limit_is_named(pipeline, kafka):
    it = pipeline(kafka, rate="1/m")
    it.produce(Message("a"), Message("b"))
    assert "rate limit" in Operated(it).wait_for_hold("rate_limit")


def test_an_output_that_is_refused_is_named_until_it_is_stored(pipeline, pulsar):
    it = pipeline(pulsar, output=True)
    with closing(
        pulsar.client.create_producer(it.output, access_mode=ProducerAccessMode.Exclusive)
    ):
        it.produce(Message("a"))
        host = Operated(it)
        assert it.output in host.wait_for_hold("publishing_stuck")
        assert host.status()["oldest_unsettled"]
    host.wait_for(unsettled=0, holds=[])


def test_a_host_without_partitions_says_so_and_is_ready(pipeline, broker):
    it = pipeline(broker, order="partition")
    hosts = [Operated(it), Operated(it)]
    hosts[0].host.wait_for(
        lambda: sorted(list(host.holds()) for host in hosts) == [[], ["no_partitions"]],
        "one host to have the partition",
    )
    assert [host.request("/readyz").status for host in hosts] == [200, 200]


def test_pulsars_limit_on_unacknowledged_messages_is_named(pipeline, pulsar):
    it = pipeline(pulsar, handler=probe(handler="fail", quiet=True), retry=fixed(AN_HOUR, 1))
    messages = (Message("k") for _ in range(70_000))
    it.produce(*messages, batching_enabled=True, batching_max_messages=100)
    assert "maxUnackedMessagesPerConsumer" in Operated(it).wait_for_hold("unacknowledged_limit")


def test_swaps_rollbacks_and_refusals_are_on_record(reprise, kafka):
    it = Live(reprise, kafka)
    host = Operated(it)
    assert (it.version(host.host), host.command("reload")) == ("1", "nothing has changed\n")
    it.deploy(probe_build("2"))
    assert re.match(rf"main: swapped: {it.file.name} \w+ → \w+\n", host.command("reload"))
    it.produce(scripted("a", "version 2 trap"))
    host.wait_for(handled=2)
    it.deploy(b"not a plugin")
    assert "refused" in host.refusal("reload")
    assert "A reload was refused" in host.command("status")
    assert host.metric("reload_refused") == 1

    refused, rolled_back, swapped, started = changes = host.status()["changes"]
    assert [it["kind"] for it in changes] == ["refused", "rolled_back", "swapped", "started"]
    assert refused["version"] == rolled_back["version"] == started["version"] != swapped["version"]
    assert host.metric("plugin_info", hook="handler", version=started["version"]) == 1
    assert host.metric("changes_total", kind="rolled_back") == 1
    it.deploy(probe_build("3"))
    host.command("reload")
    assert (host.metric("reload_refused"), host.status()["counts"]["handled"]) == (0, 2)


def test_check_online_reports_a_pulsar_backlog_and_disturbs_nothing(reprise, pulsar):
    it = Live(reprise, pulsar)

    def check():
        return reprise.command("check", "--online", *it.write()).stdout

    it.produce(*[Message("a")] * 7)
    assert re.search("the group is new to it.*a backlog of 7", check())
    assert not pulsar.subscriptions(it.topic, it.group)
    host = it.start()
    it.wait_for_lag(0)
    members = it.wait_for_members()
    assert "`reprise status` shows it" in check()
    assert it.members() == members
    host.stop()
    it.produce(*[Message("a")] * 3)
    assert re.search(r"the group resumes at \S+@\d+:7, with a backlog of 3", check())
    assert len(it.run().calls()) == 3


def test_a_reason_cannot_steer_the_terminal_as_text_or_as_json(pipeline, kafka):
    it, reason = pipeline(kafka, retry=fixed(AN_HOUR, 1)), "é\x9b2J\u202egnp\u2066.exe"
    it.settings["handler"] = probe(quiet=True)
    it.produce(scripted("a", f"fail busy {reason}"))
    admin = Operated(it)
    admin.wait_for(retried=1)
    text, as_json = admin.command("status", "main"), admin.command("status", "main", "--json")
    assert r"é\u{9b}2J\u{202e}gnp\u{2066}.exe" in text
    assert r"é\u009b2J\u202egnp\u2066.exe" in as_json
    assert not re.search("[\x9b\u202e\u2066]", text + as_json + admin.host.log)
