"""Pipelines' settings, apart from their topics."""

from harness import guest

from .rig import Settings


def billing(workload: str) -> Settings:
    return {"handler": {"plugin": guest("bench_plugin"), "workload": workload}}


def forward() -> Settings:
    return {"handler": {"plugin": "forward"}}


def transform() -> Settings:
    return billing("transform")
