"""The starter handler's logic, on confluent-kafka."""

import json
import os

from confluent_kafka import Consumer, Producer

broker = {"bootstrap.servers": os.environ["BROKER"]}
reading = {
    "group.id": os.environ["GROUP"],
    "auto.offset.reset": "earliest",
    # By default a full queue stops fetching for a second.
    "fetch.queue.backoff.ms": 2,
}
consumer = Consumer(broker | reading)
producer = Producer(broker | {"enable.idempotence": True, "queue.buffering.max.messages": 0})
output = os.environ["OUTPUT"]
consumer.subscribe([os.environ["SOURCE"]])
while True:
    for message in consumer.consume(1000, 0.1):
        order = json.loads(message.value() or b"")
        if order["cents"] <= 0:
            raise ValueError("the order is empty")
        invoice = {"order": order["id"], "cents": order["cents"], "currency": "EUR"}
        producer.produce(output, json.dumps(invoice), message.key())
    producer.poll(0)
