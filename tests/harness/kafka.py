"""The other side of Kafka, through a client that is not Reprise."""

from contextlib import closing

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from .message import Message, unique
from .waiting import PATIENCE, wait_for


def results(futures):
    return [future.result(PATIENCE) for future in futures.values()]


def answers(ask, question):
    """Asks again while a new partition or coordinator is not ready."""

    def ask_once():
        futures = ask(question)
        return not any(it.exception(PATIENCE) for it in futures.values()) and futures

    return {key: it.result() for key, it in wait_for(ask_once, f"an answer to {question}").items()}


class Kafka:
    kind = "kafka"
    REPLICAS = 1
    KIND_HEADER = "kafka_dlt-exception-fqcn"
    REASON_HEADER = "kafka_dlt-exception-message"

    def __init__(self, address, properties=None):
        self.address = address
        self.properties = {"bootstrap.servers": address, "log_level": 2} | (properties or {})
        self.admin = AdminClient(self.properties)

    def close(self):
        del self.admin

    def table(self):
        """Its table in pipelines.toml. Short sessions make rebalances and crashes quick."""
        properties = {"heartbeat.interval.ms": 300, "session.timeout.ms": 10_000}
        return {"kind": "kafka", "address": self.address, "properties": properties}

    def dead_letter_topic(self, topic, group):
        return f"{topic}.DLT"

    def retry_topic(self, topic, group, rung=""):
        return f"{topic}.{group}.retry{rung}"

    def create(self, topic=None, partitions=1, config=None):
        topic = topic or unique("t")
        wanted = NewTopic(topic, partitions, self.REPLICAS, config=config or {})
        results(self.admin.create_topics([wanted]))
        self._wait_for_leaders(topic, partitions)
        return topic

    def grow(self, topic, partitions):
        results(self.admin.create_partitions([NewPartitions(topic, partitions)]))
        self._wait_for_leaders(topic, partitions)

    def _wait_for_leaders(self, topic, partitions):
        wait_for(lambda: len(self.partitions(topic)) == partitions, f"{topic} to appear")
        self.ends(topic)

    def delete(self, topic):
        results(self.admin.delete_topics([topic]))
        wait_for(lambda: not self.exists(topic), f"{topic} to go")

    def delete_records(self, topic, before, partition=0):
        results(self.admin.delete_records([TopicPartition(topic, partition, before)]))

    def partitions(self, topic):
        return sorted(self.admin.list_topics(topic, PATIENCE).topics[topic].partitions)

    def exists(self, topic):
        return bool(self.partitions(topic))

    def config(self, topic):
        [entries] = answers(self.admin.describe_configs, [ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in entries.items()}

    def configure(self, topic, config):
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in config.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
        results(self.admin.incremental_alter_configs([resource]))
        wait_for(lambda: config.items() <= self.config(topic).items(), "the new settings")

    def produce(self, topic, messages, properties=None):
        settings = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "message.max.bytes": 10_000_000,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
        }
        errors = []
        producer = Producer(
            self.properties | settings | (properties or {}),
            on_delivery=lambda error, _: errors.append(error),
        )
        # Asking now spares the second that the producer would take to look for the topic.
        producer.list_topics(topic, PATIENCE)
        for message in messages:
            producer.produce(
                topic,
                message.value,
                message.key,
                partition=-1 if message.partition is None else message.partition,
                timestamp=message.timestamp or 0,
                headers=message.headers,
            )
        assert producer.flush(PATIENCE) == 0 and not any(errors), errors

    def read(self, topic):
        """Everything that is there now, partition by partition. Nothing if there is no topic."""
        unread = {partition for partition, end in self.ends(topic).items() if end}
        if not unread:
            return []
        settings = {"enable.partition.eof": True, "fetch.wait.max.ms": 10}
        messages = []
        with closing(self.consumer(unique("reader"), settings)) as consumer:
            consumer.assign([TopicPartition(topic, it, OFFSET_BEGINNING) for it in unread])
            while unread:
                record = consumer.poll(PATIENCE)
                assert record is not None, f"{topic} did not end"
                if error := record.error():
                    assert error.code() == KafkaError._PARTITION_EOF, error
                    unread.discard(record.partition())
                else:
                    messages.append(to_message(record))
        return sorted(messages, key=lambda message: message.partition)

    def consumer(self, group, properties=None):
        settings = {"group.id": group, "enable.auto.commit": False}
        return Consumer(self.properties | settings | (properties or {}))

    def ends(self, topic):
        wanted = {TopicPartition(topic, it): OffsetSpec.latest() for it in self.partitions(topic)}
        found = answers(self.admin.list_offsets, wanted) if wanted else {}
        return {at.partition: it.offset for at, it in found.items()}

    def commits(self, topic, group):
        """By partition, each with its `offset` and `metadata`."""
        question = [ConsumerGroupTopicPartitions(group)]
        found = answers(self.admin.list_consumer_group_offsets, question)[group]
        return {it.partition: it for it in found.topic_partitions if it.topic == topic}

    def committed(self, topic, group):
        return {partition: it.offset for partition, it in self.commits(topic, group).items()}

    def commit(self, topic, group, offset, partition=0, metadata=None):
        at = TopicPartition(topic, partition, offset, *([metadata] if metadata else []))
        with closing(self.consumer(group)) as consumer:
            consumer.commit(offsets=[at], asynchronous=False)

    def lag(self, topic, group):
        committed = self.committed(topic, group)
        return sum(end - committed.get(partition, 0) for partition, end in self.ends(topic).items())

    def members(self, group):
        """Each member's id, and the (topic, partition) pairs that it holds."""
        found = answers(self.admin.describe_consumer_groups, [group])[group]
        return {
            member.member_id: {
                (it.topic, it.partition) for it in member.assignment.topic_partitions
            }
            for member in found.members
        }


def to_message(record):
    return Message(
        record.key(),
        record.value(),
        record.headers() or [],
        record.partition(),
        record.timestamp()[1],
        record.offset(),
        record,
    )
