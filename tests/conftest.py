"""Fixtures for the black-box tests. README.md says how to write one."""

import os
import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from harness import Gate, Kafka, KafkaRelay, Pipeline, Pulsar, Reprise, Server, Web, servers


def pytest_configure(config):
    """The first process owns the brokers' directory, and xdist's workers inherit its name."""
    if not hasattr(config, "workerinput"):
        directory = Path(tempfile.mkdtemp(prefix="reprise-brokers-"))
        os.environ[servers.DIRECTORY] = str(directory)
        config.add_cleanup(lambda: shutil.rmtree(directory, ignore_errors=True))
        config.add_cleanup(lambda: servers.stop_all(directory))


def pytest_collection_modifyitems(items):
    """Tests with a broker of their own take longest, so they must not come last."""
    items.sort(key=lambda item: "own_server" not in item.fixturenames)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and "reprise" in getattr(item, "funcargs", {}):
        for host in item.funcargs["reprise"].hosts:
            report.sections.append((str(host.log_file), host.log_tail()))
    return report


@pytest.fixture(scope="session")
def kafka():
    with closing(Kafka(servers.shared("kafka"))) as client:
        yield client


@pytest.fixture(scope="session")
def pulsar():
    with closing(Pulsar(servers.shared("pulsar"))) as client:
        yield client


@pytest.fixture(params=["kafka", "pulsar"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["memory", "redeliver", "topic"])
def mode(request):
    return request.param


@pytest.fixture
def own_server():
    """Starts a broker that the test may stop or reconfigure: `own_server("kafka", "key=value")`."""
    with ExitStack() as started:

        def start(kind, *settings, port=None):
            directory = Path(tempfile.mkdtemp(dir=os.environ[servers.DIRECTORY]))
            server = Server(kind, directory, *settings, port=port)
            started.callback(server.kill)
            server.start()
            return server

        yield start


@pytest.fixture
def relay(kafka):
    with closing(KafkaRelay(kafka.address)) as front:
        yield front


@pytest.fixture
def reprise(tmp_path):
    with closing(Reprise(tmp_path)) as runner:
        yield runner


@pytest.fixture
def pipeline(reprise):
    """Makes a pipeline with a fresh topic and group: `pipeline(kafka, order="none")`."""
    return lambda broker, **settings: Pipeline(reprise, broker, **settings)


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


@pytest.fixture
def web():
    with closing(Web()) as server:
        yield server
