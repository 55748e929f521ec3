"""Drives the `reprise` binary and real brokers from outside."""

from .cases import SERVICE, Rehearsal
from .gate import Gate
from .kafka import Kafka
from .kafka_relay import KafkaRelay
from .message import Message, keys, scripted, unique
from .pipeline import Pipeline, fixed, guest, probe, probe_build
from .proxy import Proxy
from .pulsar import Pulsar
from .reprise import ROOT, Call, Host, Reprise, attempts, calls_of, gaps
from .servers import Server, free_port
from .waiting import PATIENCE, now_ms, stays, wait_for
from .web import Reply, Web

__all__ = [
    "PATIENCE",
    "ROOT",
    "SERVICE",
    "Call",
    "Gate",
    "Host",
    "Kafka",
    "KafkaRelay",
    "Message",
    "Pipeline",
    "Proxy",
    "Pulsar",
    "Rehearsal",
    "Reply",
    "Reprise",
    "Server",
    "Web",
    "attempts",
    "calls_of",
    "fixed",
    "free_port",
    "gaps",
    "guest",
    "keys",
    "now_ms",
    "probe",
    "probe_build",
    "scripted",
    "stays",
    "unique",
    "wait_for",
]
