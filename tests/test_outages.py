"""A broker, or the service behind a handler, that goes away and comes back."""

from contextlib import closing

import pytest
from harness import SERVICE, Kafka, Message, Pulsar, Rehearsal, fixed, keys, scripted, stays
from harness.admin import Operated


# Kafka's absence outlasts the session, and Pulsar's the patience of its usual clients.
@pytest.mark.parametrize(("client", "seconds"), [(Pulsar, 60), (Kafka, 12)])
def test_work_resumes_by_itself_after_an_outage(own_server, pipeline, gate, client, seconds):
    server = own_server(client.kind)
    with closing(client(server.address)) as broker:
        it = pipeline(broker, output=True, handler=gate.probe(), retry=fixed(200, "unlimited"))
        it.produce(Message("before"), scripted("during", gate.step))
        operated = Operated(it)
        host = operated.host
        it.wait_for_lag(1)
        host.wait_for_calls(1, "during")
        server.stop()
        gate.open()
        cpu = host.cpu_seconds()
        stays(lambda: host.process.poll() is None, "the host to run", seconds)
        assert host.cpu_seconds() < cpu + seconds / 5
        operated.wait_for_hold("broker_unreachable")
        if client is Kafka:
            operated.wait_for_hold("publishing_stuck")
        assert [operated.request(path).status for path in ("/healthz", "/readyz")] == [200, 200]

    server.start()
    # Python's admin client for Kafka may never find a restarted coordinator.
    with closing(client(server.address)) as it.broker:
        it.produce(Message("after"))
        it.wait_for_lag(0)
        assert set(keys(it.outputs())) == {"before", "during", "after"}
        operated.wait_for_no_hold()
        host.stop()


# What follows runs on the virtual clock, with default settings. A message must be handled unless
# it says otherwise, so a case that passes has no dead letter and no backlog left.

POISON = {"key": "bad{n}", "value": "poison", "count": 1_000}


def down(until, **reply):
    """A service that takes a little time to answer, as a real one does."""
    return [{"until": until, "delay": "20ms"} | (reply or {"status": 503}), {"delay": "20ms"}]


@pytest.mark.parametrize(
    "traffic",
    [
        pytest.param({"key": "k{n}", "count": 15_000, "every": "50ms"}, id="busy"),
        pytest.param({"key": "k{n}", "count": 5_000, "keys": 500}, id="backlog"),
        pytest.param({"count": 5_000, "every": "150ms"}, id="keyless"),
        pytest.param({"key": "k{n}", "count": 12, "every": "1m"}, id="quiet"),
        pytest.param({"key": "k", "count": 1}, id="one-message"),
        pytest.param({"key": "k", "count": 720, "every": "1s"}, id="one-key"),
    ],
)
def test_ten_minutes_of_503_cause_no_dead_letter(reprise, traffic):
    verdict = Rehearsal(reprise, handler=SERVICE).passes(traffic, replies=down("10m"))
    assert 10 * 60_000 <= verdict["took_ms"] < 13 * 60_000


@pytest.mark.parametrize("reply", [{"status": 503}, {"error": "connection refused"}], ids=str)
@pytest.mark.parametrize(
    "traffic",
    [
        pytest.param({"count": 100}, id="at-once"),
        pytest.param({"count": 5_000, "keys": 100, "every": "4s"}, id="steady"),
    ],
)
def test_six_hours_down_cause_no_dead_letter_given_a_hundred_keys(reprise, traffic, reply):
    it = Rehearsal(reprise, handler=SERVICE)
    verdict = it.passes({"key": "k{n}"} | traffic, replies=down("6h", **reply))
    assert 360 * 60_000 <= verdict["took_ms"] < 363 * 60_000


def test_without_the_breaker_six_hours_down_empty_the_topic_into_dead_letters(reprise):
    expect = {"outcome": "dead-lettered", "attempts": 21, "kind": "http-503"}
    it = Rehearsal(reprise, handler=SERVICE, breaker=False)
    it.passes({"key": "k{n}", "count": 100, "expect": expect}, replies=down("6h"))


@pytest.mark.parametrize("status", [500, 422], ids=["retried", "permanent"])
@pytest.mark.parametrize(
    "healthy",
    [
        pytest.param({"count": 1_000}, id="right-behind"),
        pytest.param({"count": 600, "every": "1s"}, id="steady"),
        pytest.param({"count": 6, "every": "100s", "at": "45s"}, id="rare"),
    ],
)
def test_a_thousand_poison_messages_hold_up_other_keys_less_than_a_minute(reprise, healthy, status):
    outcome = {500: "waiting", 422: "dead-lettered"}[status]
    Rehearsal(reprise, handler=SERVICE).passes(
        POISON | {"expect": {"outcome": outcome}},
        {"key": "good{n}", "expect": {"attempts": 1, "took": {"max": "1m"}}} | healthy,
        replies=[{"body_contains": "poison", "status": status, "delay": "20ms"}, {"delay": "20ms"}],
        limit="12m",
    )


def poisoned(delay="20ms"):
    return [{"body_contains": "poison", "status": 500, "delay": delay}, {"delay": "20ms"}]


def among_poison(*runs, poison=POISON):
    """Runs of poison of these lengths, all at once, with a healthy message between each two."""
    messages = []
    for n, count in enumerate(runs):
        if n > 0:
            messages.append({"key": f"good{n}", "expect": {"attempts": 1, "took": {"max": "1m"}}})
        if count > 0:
            run = {"key": f"bad{n}-{{n}}", "count": count, "expect": {"outcome": "waiting"}}
            messages.append(poison | run)
    return messages


@pytest.mark.parametrize("delay", ["20ms", "1s"])
@pytest.mark.parametrize(
    "runs",
    [(0, 1000), (170, 830), (999, 1), (1000, 1000), (200,) * 5, (50,) * 20],
    ids=lambda runs: "-".join(map(str, runs[:5])),
)
def test_healthy_messages_are_found_within_a_minute_wherever_they_lie(reprise, runs, delay):
    it = Rehearsal(reprise, handler=SERVICE)
    it.passes(*among_poison(*runs), replies=poisoned(delay), limit="61s")


def test_on_retry_topics_more_poison_than_fits_the_buffer_is_passed_within_a_minute(reprise):
    it = Rehearsal(reprise, handler=SERVICE, retry_mode="topic", buffer="1MiB")
    large = {"value": "poison" + "." * 8_000}
    it.passes(*among_poison(1000, 0, poison=large), replies=poisoned(), limit="61s")


def test_a_message_that_failed_in_an_outage_is_not_left_behind_poison(reprise):
    Rehearsal(reprise, handler=SERVICE).passes(
        POISON | {"expect": {"outcome": "waiting"}},
        {"key": "good{n}", "count": 20, "expect": {"took": {"max": "4m"}}},
        replies=[{"until": "2m", "status": 503}, *poisoned()],
        limit="5m",
    )


@pytest.mark.parametrize(("retries", "calls"), [(20, 1_200), (0, 200)])
def test_a_service_that_is_down_for_ten_minutes_is_spared(reprise, retries, calls):
    """A call past these finds no reply, which is trouble for the case."""
    it = Rehearsal(reprise, handler=SERVICE, retry={"plugin": "exponential", "retries": retries})
    verdict = it.verdict(
        {"key": "k{n}", "count": 3_000, "expect": {"outcome": "waiting"}},
        replies=[{"status": 503, "times": calls, "delay": "20ms"}],
        limit="10m",
    )
    assert not verdict["trouble"]
    assert verdict["passed"] == (retries > 0)


@pytest.mark.parametrize("delay", ["20ms", "1h"], ids=["fails", "times-out"])
def test_a_healthy_message_waits_a_minute_at_most_whenever_it_comes(reprise, delay):
    for second in range(100, 180, 10):
        Rehearsal(reprise, handler=SERVICE).passes(
            POISON | {"expect": {"outcome": "waiting"}},
            {"key": "good", "at": f"{second}s", "expect": {"took": {"max": "1m"}}},
            replies=[{"body_contains": "poison", "status": 500, "delay": delay}, {}],
            limit="5m",
        )
