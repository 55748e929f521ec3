"""Each limit and grant, with a message that keeps to it and one that breaks it."""

import os
import re
from contextlib import closing

import pytest
from harness import Message, Reply, Web, fixed, guest, keys, probe, scripted


@pytest.fixture
def outcomes(pipeline, kafka):
    """Runs scripts once each. Gives the value of each one's output, or its kind of failure."""

    def run(sandbox, *scripts, **options):
        it = pipeline(kafka, output=True, handler=probe(sandbox=sandbox), retry=fixed(1, 0))
        it.produce(*(scripted(str(n), script, value="ok") for n, script in enumerate(scripts)))
        it.run(**options)
        found = [(output.key, output.value.decode()) for output in it.outputs()]
        for letter in it.dead_letters():
            found.append((letter.key, f"failed: {letter.header(kafka.KIND_HEADER).decode()}"))
        return [outcome for _, outcome in sorted(found)]

    return run


@pytest.mark.parametrize(
    ("kept", "broken", "kind"),
    [
        ("busy 5", "spin", "timeout"),
        ("sleep 5", "sleep 3600000", "timeout"),
        ("grow 8", "grow", "memory"),
        ("", "recurse", "trap"),
        ("", "trap", "trap"),
        ("huge 100000", "huge 2000000", "output"),
    ],
    ids=["spinning", "sleeping", "memory", "recursion", "trap", "output"],
)
def test_breaking_a_limit_costs_that_message_alone(pipeline, kafka, kept, broken, kind):
    handler = probe(sandbox={"timeout": "2s", "memory": "32MiB"})
    it = pipeline(kafka, output=True, handler=handler, retry=fixed(10, 1))
    scripts = {100: broken, 101: kept}
    it.produce(*(scripted(f"k{n % 7}", scripts.get(n), headers={"n": str(n)}) for n in range(200)))
    it.run()
    [letter] = it.dead_letters()
    assert (letter.header("n"), letter.header(kafka.KIND_HEADER)) == (b"100", kind.encode())
    assert letter.header("reprise-attempts") == (b"1" if kind == "output" else b"2")
    outputs = it.outputs()
    assert sorted(int(output.header("n")) for output in outputs) == [*range(100), *range(101, 200)]
    assert {output.header("probe-attempt") for output in outputs} == {b"1"}


def test_waiting_and_computing_share_one_time_limit(outcomes):
    found = outcomes({"timeout": "500ms"}, "sleep 400; busy 400", "busy 400; sleep 400")
    assert found == ["failed: timeout"] * 2


def test_time_yielded_to_other_calls_is_not_counted(pipeline, kafka):
    count = 16 * len(os.sched_getaffinity(0))
    handler = probe(sandbox={"timeout": "900ms"})
    it = pipeline(kafka, handler=handler, concurrency=count, retry=fixed(1, 0))
    # `busy` goes by the clock, so each call has a core for a small part of its second.
    it.produce(*(scripted(f"k{n}", "busy 1000; sleep 5") for n in range(count)))
    assert it.run().summary()["handled"] == count


def test_work_that_no_tick_can_interrupt_is_bounded(outcomes):
    kept = f"random {2**20}", f"write {2**14}", f"print {'x' * 100_000}"
    broken = f"random {2**26 + 1}", f"write {2**14 + 1}"
    assert outcomes({}, *kept, *broken) == ["ok"] * 3 + ["failed: trap"] * 2


def test_a_slow_leak_of_handles_costs_no_message(pipeline, kafka, web):
    # With a grant there are no batches, which would be run again after a trap.
    handler = probe(sandbox={"http": [web.url]})
    it = pipeline(kafka, handler=handler, concurrency=1, retry=fixed(1, 0))
    it.produce(*(scripted(f"k{n}", "leak 100") for n in range(30)), scripted("all", "leak 1025"))
    it.run()
    [letter] = it.dead_letters()
    assert letter.key == b"all" and b"limit of 1024 open" in letter.header(kafka.REASON_HEADER)


def test_a_result_too_large_for_the_host_costs_that_message_alone(outcomes):
    huge, next = outcomes({"memory": "512MiB"}, "huge 80000000", "")
    assert huge.startswith("failed: ") and next == "ok"


@pytest.mark.parametrize("fault", ["missing", "bad-tag", "cut-short", "endless", "skipped"])
def test_a_malformed_result_costs_that_message_alone(pipeline, kafka, fault):
    it = pipeline(kafka, handler={"plugin": guest("malformed")}, retry=fixed(1, 1))
    it.produce(*(Message(fault if n == 100 else f"k{n}") for n in range(200)))
    assert {"handled": 199, "retried": 1}.items() <= it.run().summary().items()
    assert keys(it.dead_letters()) == [fault]


def test_a_trap_gives_its_dead_letter_a_backtrace(pipeline, kafka):
    it = pipeline(kafka, retry=fixed(1, 0))
    it.produce(scripted("a", "no-such-step"))
    it.run()
    [letter] = it.dead_letters()
    assert b"unknown step" in letter.header(kafka.REASON_HEADER)
    assert letter.header("kafka_dlt-exception-stacktrace")


def test_a_plugin_that_spins_does_not_hold_up_another_pipeline(pipeline, kafka, reprise):
    handler = probe(handler="spin", sandbox={"timeout": "1h"})
    spinning = pipeline(kafka, handler=handler, drain_timeout="0s")
    calm = pipeline(kafka, output=True)
    pipelines = {"spinning": spinning.settings, "calm": calm.settings}
    reprise.configure({"brokers": calm.brokers, "pipelines": pipelines})
    spinning.produce(*(Message(f"k{n}") for n in range(8)))
    host = reprise.start()
    host.wait_for_calls(1)
    calm.produce(Message("a"))
    assert keys(calm.wait_for_outputs(1)) == ["a"]
    assert host.stop().summary("spinning")["handled"] == 0


def test_what_a_plugin_prints_is_tagged_and_stays_text(pipeline, kafka):
    it = pipeline(kafka)
    it.produce(scripted("a", "log by-log; print by-stdout; eprint by-stderr; log red\x1b[31m"))
    host = it.run()
    for words in "by-log", "by-stdout", "by-stderr", "red\\W":
        [line] = re.findall(f".*\\b{words}.*", host.log)
        assert "main" in line and "probe" in line
    assert "\x1b" not in host.log
    assert host.summary()["handled"] == 1


@pytest.mark.parametrize(("lines", "cut"), [(100, False), (200_000, True)])
def test_a_flood_of_log_lines_is_cut_short(pipeline, kafka, lines, cut):
    it = pipeline(kafka, handler=probe(sandbox={"timeout": "1m"}))
    it.produce(scripted("a", f"flood {lines}"))
    host = it.run()
    logged = host.log.count("x" * 100)
    assert 0 < logged < lines / 2 if cut else logged == lines
    assert host.summary()["handled"] == 1


def test_a_huge_log_line_is_cut_short(pipeline, kafka):
    it = pipeline(kafka)
    it.produce(scripted("a", "flood 1 5000000"))
    log = it.run().log
    assert "x" * 1000 in log and len(log) < 100_000


def test_only_a_granted_origin_can_be_called(outcomes, web):
    with closing(Web()) as other:
        detour = Reply(302, headers={"location": other.url})
        web.respond = lambda request: detour if request.path == "/away" else Reply(200, b"hello")
        scripts = f"get {web.url}/here", f"get {other.url}", f"get {web.url}/away"
        granted, refused, redirected = outcomes({"http": [web.url]}, *scripts)
        assert (granted, redirected) == ("hello", "failed: http-302")
        assert refused.startswith("failed: ")
        assert other.requests == []


def test_what_the_host_holds_of_a_request_is_bounded(outcomes):
    expected = {
        "request 4096 4096 65000": "ok",
        "request 4097 1 1": "failed: method",
        "request 1 4097 1": "failed: authority",
        "request 1 1 65536": "failed: path",
        "body 65536": "ok",
        "body 65537": "failed: trap",
    }
    assert outcomes({}, *expected) == [*expected.values()]


def test_a_body_of_many_chunks_is_sent_whole(pipeline, kafka, web):
    it = pipeline(kafka, handler=probe(sandbox={"http": [web.url]}))
    value = bytes(range(256)) * 2000
    it.produce(scripted("a", f"post {web.url}", value=value))
    it.run()
    assert [request.body for request in web.requests] == [value]


def test_no_origin_is_granted_by_default(outcomes, web):
    [outcome] = outcomes({}, f"get {web.url}")
    assert outcome.startswith("failed: ")
    assert web.requests == []


def test_only_a_granted_topic_can_be_published_to(outcomes, kafka):
    granted, other = kafka.create(), kafka.create()
    scripts = f"publish {granted}", f"publish {granted}; publish {other}"
    assert outcomes({"topics": [granted]}, *scripts) == ["ok", "failed: denied"]
    assert (keys(kafka.read(granted)), kafka.read(other)) == (["0"], [])


def test_only_files_in_a_granted_directory_can_be_read(outcomes, tmp_path):
    granted, private = tmp_path / "granted", tmp_path / "private"
    granted.mkdir()
    (granted / "rates").write_text("1.25")
    private.write_text("not for plugins")
    (granted / "link").symlink_to(private)
    paths = granted / "rates", private, granted / "../private", granted / "link"
    found = outcomes({"files": [granted]}, *(f"file {path}" for path in paths))
    assert found == ["1.25"] + ["failed: file"] * 3


def test_only_granted_variables_can_be_read(outcomes):
    sandbox = {"env": {"REGION": "north"}}
    found = outcomes(sandbox, "env REGION", "env HOSTS_OWN", env={"HOSTS_OWN": "private"})
    assert found == ["north", "failed: env"]


def test_an_interpolated_setting_is_scrubbed_from_failure_reasons(pipeline, kafka):
    handler = probe(handler="fail refused the password ${PASSWORD} is wrong")
    recover = [{"plugin": "dead-letter"}, {"plugin": "log"}]
    it = pipeline(kafka, handler=handler, retry=fixed(1, 1), recover=recover)
    it.produce(Message("a"))
    host = it.run(env={"PASSWORD": "open-sesame"})
    [letter] = it.dead_letters()
    assert letter.header(kafka.REASON_HEADER) == b"the password *** is wrong"
    assert "open-sesame" not in host.log


def test_instances_that_cannot_start_are_an_outage(pipeline, kafka, tmp_path):
    granted = tmp_path / "granted"
    granted.mkdir()
    handler, retry = probe(sandbox={"files": [granted]}), probe(retry="first 9 delay 1")
    it = pipeline(kafka, output=True, handler=handler, retry=retry, breaker={"after": 2})
    host = it.start()
    granted.rmdir()
    # The trap ends the instance that was made at load.
    it.produce(scripted("a", "first 1 trap"))
    host.wait_for(lambda: "breaker has opened" in host.log or it.dead_letters(), "an outcome")
    granted.mkdir()
    assert {call.kind for call in host.calls(hook="retry")[1:]} == {"start"}
    assert keys(it.wait_for_outputs(1)) == ["a"]
