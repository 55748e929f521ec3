// The starter handler's logic, on KafkaJS.
import { Kafka, logLevel, Partitioners } from "kafkajs";

const { BROKER, GROUP, SOURCE, OUTPUT } = process.env;
const kafka = new Kafka({ brokers: [BROKER], logLevel: logLevel.ERROR });
const consumer = kafka.consumer({ groupId: GROUP });
const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });

function bill({ key, value }) {
  const order = JSON.parse(value);
  if (order.cents <= 0) throw new Error("the order is empty");
  return { key, value: JSON.stringify({ order: order.id, cents: order.cents, currency: "EUR" }) };
}

await producer.connect();
await consumer.connect();
await consumer.subscribe({ topics: [SOURCE], fromBeginning: true });
await consumer.run({
  eachBatch: ({ batch }) => producer.send({ topic: OUTPUT, messages: batch.messages.map(bill) }),
});
