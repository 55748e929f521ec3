// The starter handler's logic, on franz-go.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

type Order struct {
	ID    uint64 `json:"id"`
	Cents int64  `json:"cents"`
}

type Invoice struct {
	Order    uint64 `json:"order"`
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(os.Getenv("BROKER")),
		kgo.ConsumerGroup(os.Getenv("GROUP")),
		kgo.ConsumeTopics(os.Getenv("SOURCE")),
		kgo.DefaultProduceTopic(os.Getenv("OUTPUT")),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	)
	check(err)
	ctx := context.Background()
	confirm := func(_ *kgo.Record, err error) { check(err) }
	for {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			var order Order
			check(json.Unmarshal(record.Value, &order))
			if order.Cents <= 0 {
				log.Fatal("the order is empty")
			}
			invoice, err := json.Marshal(Invoice{order.ID, order.Cents, "EUR"})
			check(err)
			client.Produce(ctx, &kgo.Record{Key: record.Key, Value: invoice}, confirm)
		})
	}
}
