// The starter handler's logic, on librdkafka and cJSON.
#include <cjson/cJSON.h>
#include <err.h>
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>

// `settings` holds names and values in turn, and ends with NULL.
static rd_kafka_t *client(rd_kafka_type_t type, const char *const *settings) {
  char why[512];
  rd_kafka_conf_t *conf = rd_kafka_conf_new();
  for (; *settings; settings += 2)
    if (rd_kafka_conf_set(conf, settings[0], settings[1], why, sizeof why)) errx(1, "%s", why);
  rd_kafka_t *made = rd_kafka_new(type, conf, why, sizeof why);
  if (!made) errx(1, "%s", why);
  return made;
}

static void bill(const rd_kafka_message_t *message, rd_kafka_topic_t *output) {
  cJSON *order = cJSON_ParseWithLength(message->payload, message->len);
  cJSON *id = cJSON_GetObjectItem(order, "id"), *cents = cJSON_GetObjectItem(order, "cents");
  if (!cJSON_IsNumber(id) || !cJSON_IsNumber(cents)) errx(1, "an order needs `id` and `cents`");
  if (cents->valueint <= 0) errx(1, "the order is empty");

  char invoice[128];
  int length = snprintf(invoice, sizeof invoice, "{\"order\":%d,\"cents\":%d,\"currency\":\"EUR\"}",
                        id->valueint, cents->valueint);
  if (rd_kafka_produce(output, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK,
                       invoice, length, message->key, message->key_len, NULL))
    errx(1, "%s", rd_kafka_err2str(rd_kafka_last_error()));
  cJSON_Delete(order);
}

int main(void) {
  const char *broker = getenv("BROKER");
  // A full queue stops fetching for a second, and older versions have no setting to shorten that.
  rd_kafka_t *consumer = client(
      RD_KAFKA_CONSUMER, (const char *[]){"bootstrap.servers", broker, "group.id", getenv("GROUP"),
                                          "auto.offset.reset", "earliest", "queued.min.messages",
                                          "1000000", "queued.max.messages.kbytes", "262144", NULL});
  rd_kafka_t *producer =
      client(RD_KAFKA_PRODUCER,
             (const char *[]){"bootstrap.servers", broker, "enable.idempotence", "true", NULL});
  rd_kafka_topic_t *output = rd_kafka_topic_new(producer, getenv("OUTPUT"), NULL);
  rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(topics, getenv("SOURCE"), RD_KAFKA_PARTITION_UA);
  rd_kafka_subscribe(consumer, topics);
  for (;;) {
    rd_kafka_message_t *message = rd_kafka_consumer_poll(consumer, 100);
    if (!message) continue;
    if (message->err) errx(1, "%s", rd_kafka_message_errstr(message));
    bill(message, output);
    rd_kafka_message_destroy(message);
  }
}
