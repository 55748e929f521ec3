"""Writes down what the hosts logged and the brokers stored. The checker defines the format."""

import json
import os
import re
import subprocess
from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

from .pipelines import DELAY_MS, RETRIES, RUNGS

CALL = re.compile(r'"message":"call (\S+) (\d+ \d+)( [\w: ]*)".*\n')
NOTICE = re.compile(r'^(?!.*"message":"call )(\{.*)\n', re.MULTILINE)
LOSS = re.compile(r"lost an assignment|subscribing again|outlasted `drain_timeout`")
# Calls that were already on their way may begin this long after a loss is logged.
LAST_CALLS_US = 1_000_000
# A loss that no fault provoked, as on a machine that is too busy, began at most this long before.
LONGEST_UNNOTICED_US = 30_000_000


class Record(NamedTuple):
    partition: int
    position: int
    # The last microsecond of the millisecond in which it was stored.
    time: int
    key: bytes | None
    value: bytes
    native: Any


def retry_topics(cluster, pipeline):
    """Those in use, each with its hold."""
    rungs = RUNGS.items() if pipeline.mode == "topic" else ()
    name = pipeline.name
    return {cluster.client.retry_topic(name, name, rung): hold for rung, hold in rungs}


def record(cluster, lives, sent, directory):
    commits, paths = list(cluster.commits()), []
    logs = [life.host.log for life in lives]
    assert not any("the plugin logs too fast" in log for log in logs), "attempts went unrecorded"
    calls = [calls_in(log) for log in logs]
    notices = [NOTICE.findall(log) for log in logs]
    for pipeline in cluster.pipelines:
        paths.append(directory / f"{pipeline.name}.recording")
        with paths[-1].open("w") as file:
            file.write(f"rules {pipeline.rules} {RETRIES} {DELAY_MS}\n")
            file.writelines(stored(cluster, pipeline, commits, sent))
            for host, life in enumerate(lives):
                file.writelines(fate(host, life, notices[host], pipeline.name))
            for host, its_calls in enumerate(calls):
                own = its_calls[pipeline.name].items()
                file.writelines(f"call {host} {times}{attempts}\n" for times, attempts in own)
    return paths


def calls_in(log):
    """By group, and then by their times, which join the lines of a long one."""
    calls = defaultdict(lambda: defaultdict(str))
    for group, times, attempts in CALL.findall(log):
        calls[group][times] += attempts
    return calls


def stored(cluster, pipeline, commits, sent):
    holds = retry_topics(cluster, pipeline)
    first_logs = {topic: 1000 * number for number, topic in enumerate([pipeline.name, *holds])}
    count = 0
    for it in cluster.records(pipeline.name):
        count += 1
        yield f"message {it.partition} {it.position} {id_of(it)} {(it.key or b'-').decode()}\n"
    assert count == sent, f"{sent} messages were sent to {pipeline.name}, and it has {count}"
    for topic, hold in reversed(holds.items()):
        for it in cluster.records(topic):
            log, attempts = first_logs[topic] + it.partition, cluster.attempts_of(it)
            yield f"copy {log} {it.position} {id_of(it)} {it.time} {attempts} {hold}\n"
    dead_letters = cluster.client.dead_letter_topic(pipeline.name, pipeline.name)
    for kind, topic in ("letter", dead_letters), ("output", pipeline.output):
        yield from (f"{kind} {id_of(it)} {it.time}\n" for it in cluster.records(topic))
    for topic, partition, position, time in commits:
        if topic in first_logs:
            yield f"commit {first_logs[topic] + partition} {position} {time}\n"


def id_of(record):
    return record.value.partition(b" ")[0].decode()


def fate(host, life, notices, name):
    """Only a kill, or a loss that the host itself logs, excuses anything."""
    for line in filter(re.compile(rf'["/]{name}\b').search, notices):
        is_loss, is_revoke = LOSS.search(line), '"revoked"' in line
        failed_commit = "the last commit failed" in line
        if not (is_loss or is_revoke or failed_commit):
            continue
        logged = json.loads(line)["timestamp"]
        time = round(datetime.fromisoformat(logged).timestamp() * 1e6)
        trouble = next((it for it in life.troubles if time in it), None)
        if is_revoke:
            yield f"handover {host} {time}\n"
        elif trouble:
            yield f"lost {host} {trouble.start} {time + LAST_CALLS_US}\n"
        elif is_loss:
            print(f"{name}: no fault provoked host {host}'s loss at {logged}")
            yield f"lost {host} {time - LONGEST_UNNOTICED_US} {time + LAST_CALLS_US}\n"
    kind, time = life.end
    yield f"{kind} {host} {time}\n"


def judge(recording):
    """The checker's summary, or else its account of the first violation."""
    command = [os.environ["REPRISE_CHECKER"], recording]
    verdict = subprocess.run(command, capture_output=True, text=True)
    if verdict.returncode:
        return {}, (verdict.stdout + verdict.stderr).strip() or "the checker was killed"
    return json.loads(verdict.stdout), None
