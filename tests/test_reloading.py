"""Editing pipelines.toml while running."""

import signal

import pytest
from harness import Message, attempts, fixed, keys, probe, probe_build, scripted, stays, wait_for
from harness.live import Live, hang_up, lines, wait_for_lines


def write(reprise, **pipelines):
    """Each pipeline has a broker table of its own, under the same name."""
    reprise.configure(
        {
            "brokers": {name: it.brokers["main"] for name, it in pipelines.items()},
            "pipelines": {name: it.settings | {"broker": name} for name, it in pipelines.items()},
        }
    )


@pytest.fixture
def pair(reprise):
    """Starts two pipelines, `a` and `b`."""

    def start(broker, **settings):
        a, b = Live(reprise, broker, **settings), Live(reprise, broker)
        write(reprise, a=a, b=b)
        return a, b, reprise.start()

    return start


def test_a_pipeline_is_added_and_removed_while_another_goes_on(reprise, broker):
    a, b = Live(reprise, broker), Live(reprise, broker)
    write(reprise, a=a)
    host = reprise.start()
    members = a.wait_for_members()
    write(reprise, a=a, b=b)
    assert b.version(host) == "1"
    write(reprise, a=a)
    wait_for(lambda: not b.members(), "b to leave")
    b.produce(Message("late"))
    assert a.version(host) == "1"
    assert a.members() == members
    assert host.stop().summary("b")["handled"] == b.lag() == 1


def test_settings_change_in_place_and_waiting_messages_keep_their_count(reprise, broker, pair):
    a, b, host = pair(broker, retry=fixed(100, "unlimited"), breaker=False)
    a.produce(scripted("waits", "version 1 fail"))
    host.wait_for_calls(2, "waits")
    members = a.members()
    a.output = broker.create()
    a.settings |= {"handler": probe(version="new"), "output": a.output, "concurrency": 2}
    write(reprise, a=a, b=b)
    assert keys(a.wait_for_outputs(1)) == ["waits"]
    calls = host.calls("waits")
    assert attempts(calls) == list(range(1, len(calls) + 1))
    assert a.members() == members
    [line] = lines(host, "swapped|reconnecting")
    assert " a: swapped" in line


@pytest.mark.parametrize("change", ["topics", "broker", "order"])
def test_only_the_pipeline_whose_subscription_changed_reconnects(reprise, broker, pair, change):
    a, b, host = pair(broker)
    assert (a.version(host), b.version(host)) == ("1", "1")
    before = a.members(), b.members()
    if change == "topics":
        a.settings["topics"].append(broker.create())
    elif change == "broker":
        a.brokers["main"]["address"] = broker.address.replace("127.0.0.1", "localhost")
    else:
        a.settings["order"] = "partition"
    write(reprise, a=a, b=b)
    [line] = wait_for_lines(host, "swapped|reconnecting")
    reconnects = (change, broker.kind) != ("order", "kafka")
    assert (" a: reconnecting" if reconnects else " a: swapped") in line
    broker.produce(a.settings["topics"][-1], [Message("after")])
    host.wait_for_calls(1, "after")
    wait_for(lambda: (a.wait_for_members() != before[0]) == reconnects, "the right consumer")
    assert b.members() == before[1]
    assert host.stop().summary("a")["handled"] == 2


def test_a_new_order_applies_to_messages_that_are_held(reprise, broker, gate):
    it = Live(reprise, broker, order="partition", retry=fixed(100, "unlimited"), breaker=False)
    it.settings["handler"] = gate.probe()
    it.produce(scripted("a", gate.step), Message("b"), Message("a"))
    host = it.start()
    host.wait_for_calls(2, "a")
    assert not host.calls("b")
    it.settings["order"] = "key"
    it.write()
    host.wait_for_calls(1, "b")
    assert len({call.id for call in host.calls("a")}) == 1
    gate.open()
    it.wait_for_lag(0)
    assert host.stop().summary()["handled"] == 3


def test_a_changed_group_waits_for_a_restart(reprise, broker):
    it = Live(reprise, broker)
    host = it.start()
    assert it.version(host) == "1"
    it.settings |= {"group": f"{it.group}-typo", "handler": probe(version="new")}
    it.write()
    wait_for_lines(host, "swapped")
    assert lines(host, "a new `group` takes effect at the next restart")
    assert it.version(host) == "new"
    it.wait_for_lag(0)
    assert [call.id.split(":")[0] for call in host.stop().calls()] == [it.group] * 2
    assert it.run().summary()["handled"] == 2


def test_a_broken_file_changes_nothing(reprise, broker, pair):
    a, b, host = pair(broker)
    members, sound = a.wait_for_members(), dict(b.settings)
    a.settings["handler"]["version"] = "edited"
    mistakes = [
        ({"concurency": 1}, "unknown key `concurency`"),
        ({"handler": probe(setup="refuse")}, "told to refuse"),
        ({"output": b.topic}, b.topic),
        ({"topics": [f"{b.topic}-missing"]}, "has no topic"),
        ("[pipelines", "not valid TOML"),
        ("", "there is no broker"),
    ]
    for count, (mistake, reason) in enumerate(mistakes, 1):
        if isinstance(mistake, str):
            reprise.configure(mistake)
        else:
            b.settings = sound | mistake
            write(reprise, a=a, b=b)
        [line] = wait_for_lines(host, "ERROR", count)[count - 1 :]
        assert "not reloaded" in line and "pipelines.toml:" in line and reason in line
    assert (a.version(host), b.version(host)) == ("1", "1")
    assert a.members() == members
    b.settings = sound
    write(reprise, a=a, b=b)
    wait_for_lines(host, "swapped")
    assert a.version(host) == "edited"


def test_a_broken_plugin_or_file_does_not_block_another_swap(reprise, kafka, pair):
    a, b, host = pair(kafka)
    a.deploy(b"broken")
    b.deploy(probe_build("2"))
    wait_for_lines(host, "swapped")
    assert (a.version(host), b.version(host)) == ("1", "2")
    b.settings["concurrency"] = 3
    write(reprise, a=a, b=b)
    wait_for_lines(host, "swapped", 2)
    # The broken plugin was not loaded again for the other pipeline's sake.
    assert len(lines(host, "not reloaded")) == 1
    reprise.configure("[broken")
    wait_for_lines(host, "not valid TOML")
    b.deploy(probe_build("3"))
    wait_for_lines(host, "swapped", 3)
    assert b.version(host) == "3"


def test_a_plugin_that_comes_with_a_refused_edit_waits_for_it(reprise, kafka):
    it = Live(reprise, kafka)
    host = reprise.start(*it.write(watch=False))
    it.deploy(probe_build("2"))
    it.write(watch="maybe")
    hang_up(host)
    wait_for_lines(host, "not reloaded")
    assert it.version(host) == "1"
    assert not lines(host, "swapped")


def test_an_edit_that_names_a_missing_plugin_is_applied_when_that_arrives(reprise, kafka):
    it = Live(reprise, kafka)
    host = it.start()
    it.file = it.file.with_name("next.wasm")
    it.settings["handler"]["plugin"] = it.file.name
    it.write()
    wait_for_lines(host, "not reloaded")
    it.deploy(probe_build("2"))
    wait_for_lines(host, "swapped")
    assert it.version(host) == "2"


def test_an_edit_that_means_the_same_changes_nothing(reprise, kafka, pair):
    a, b, host = pair(kafka)
    write(reprise, b=b, a=a)
    a.deploy(probe_build("1"))
    hang_up(host)
    stays(lambda: not lines(host, "swapped|reconnecting|ERROR"), "no change", 1.5)


def test_handling_goes_on_during_a_reload_and_sigterm_cuts_it_short(reprise, kafka):
    it = Live(reprise, kafka)
    host = it.start()
    it.settings["handler"] |= {"setup": "spin", "sandbox": {"timeout": "1h"}}
    assert it.version(host) == "1"
    cpu = host.cpu_seconds()
    it.write()
    host.wait_for(lambda: host.cpu_seconds() > cpu + 0.5, "the new version to spin")
    assert it.version(host) == "1"
    host.process.send_signal(signal.SIGTERM)
    assert host.finish().summary()["handled"] == 2
    assert it.lag() == 0
