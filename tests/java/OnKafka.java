import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.EnableKafkaRetryTopic;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.util.backoff.FixedBackOff;

/** Kafka's producer, and Spring's listeners. */
final class OnKafka {
  static void produceInEachCodec() {
    for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
      var settings = producerSettings();
      settings.putAll(Map.of("compression.type", codec, "linger.ms", 60_000));
      try (var producer = new KafkaProducer<String, String>(settings)) {
        for (int n = 0; n < Clients.BATCH; n++) {
          String key = codec + "-" + n;
          var record = new ProducerRecord<>(Clients.TOPIC, key, Clients.valueFor(key));
          record.headers().add("codec", codec.getBytes());
          producer.send(record);
        }
      }
    }
  }

  static void listen(Class<?> listener) {
    try (var context = new AnnotationConfigApplicationContext(Wiring.class, listener)) {
      Clients.STOP.join();
    }
  }

  @EnableKafka
  static class Wiring {
    @Bean
    KafkaTemplate<String, String> kafkaTemplate() {
      return new KafkaTemplate<>(new DefaultKafkaProducerFactory<>(producerSettings()));
    }

    @Bean
    ConcurrentKafkaListenerContainerFactory<String, String> kafkaListenerContainerFactory(
        KafkaTemplate<String, String> template) {
      var factory = new ConcurrentKafkaListenerContainerFactory<String, String>();
      factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(consumerSettings()));
      factory.getContainerProperties().setPollTimeout(200);
      factory.setCommonErrorHandler(
          new DefaultErrorHandler(
              new DeadLetterPublishingRecoverer(template), new FixedBackOff(0, 2)));
      return factory;
    }
  }

  static class Service {
    @KafkaListener(topics = "${topic}", groupId = "${group}")
    void listen(ConsumerRecord<String, String> record) {
      handle(record);
    }
  }

  @EnableKafkaRetryTopic
  static class RetryableService {
    @Bean
    KafkaAdmin kafkaAdmin() {
      return new KafkaAdmin(Map.of("bootstrap.servers", Clients.ADDRESS));
    }

    @Bean
    TaskScheduler taskScheduler() {
      return new ThreadPoolTaskScheduler();
    }

    @RetryableTopic(
        attempts = "3",
        backOff = @BackOff(delay = 100, multiplierString = "${multiplier:6000}", maxDelay = 600_000))
    @KafkaListener(topics = "${topic}", groupId = "${group}")
    void listen(ConsumerRecord<String, String> record) {
      handle(record);
    }
  }

  /** Spring itself turns the headers' bytes into these types. */
  static class Letters {
    @KafkaListener(topics = "${topic}", groupId = "${group}")
    void listen(
        @Payload String value,
        @Header(KafkaHeaders.RECEIVED_KEY) String key,
        @Header(KafkaHeaders.RECEIVED_PARTITION) int partition,
        @Header(KafkaHeaders.DLT_ORIGINAL_TOPIC) String topic,
        @Header(KafkaHeaders.DLT_ORIGINAL_PARTITION) int originalPartition,
        @Header(KafkaHeaders.DLT_ORIGINAL_OFFSET) long offset,
        @Header(KafkaHeaders.DLT_ORIGINAL_TIMESTAMP) long timestamp,
        @Header(KafkaHeaders.DLT_ORIGINAL_TIMESTAMP_TYPE) String clock,
        @Header(KafkaHeaders.DLT_ORIGINAL_CONSUMER_GROUP) String group,
        @Header(KafkaHeaders.DLT_EXCEPTION_FQCN) String kind,
        @Header(KafkaHeaders.DLT_EXCEPTION_MESSAGE) String reason) {
      Clients.report(
          Map.of(
              "key", key,
              "value", value,
              "partition", partition,
              "origin", List.of(topic, originalPartition, offset, timestamp, clock),
              "group", group,
              "failure", List.of(kind, reason)));
    }
  }

  private static void handle(ConsumerRecord<String, String> record) {
    Clients.report(Map.of("key", record.key()));
    if (record.key().startsWith(Clients.POISON)) throw new IllegalStateException("declined");
  }

  private static Map<String, Object> consumerSettings() {
    var settings =
        new HashMap<String, Object>(
            Map.of(
                "bootstrap.servers", Clients.ADDRESS,
                "auto.offset.reset", "earliest",
                "heartbeat.interval.ms", 300,
                "key.deserializer", StringDeserializer.class,
                "value.deserializer", StringDeserializer.class));
    String assignor = System.getProperty("assignor");
    if (assignor != null) settings.put("partition.assignment.strategy", assignor);
    return settings;
  }

  private static Map<String, Object> producerSettings() {
    return new HashMap<>(
        Map.of(
            "bootstrap.servers", Clients.ADDRESS,
            "batch.size", 256 * 1024,
            "key.serializer", StringSerializer.class,
            "value.serializer", StringSerializer.class));
  }
}
