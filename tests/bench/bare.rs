//! The baseline: a loop on rdkafka with Reprise's client settings and allocator, but with no
//! plugin, ordering, retries or commits. It takes BROKER, GROUP, SOURCE and OUTPUT as the peers do.

use std::env;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::Parser;
use futures::TryStreamExt;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use rdkafka::consumer::{BaseConsumer, Consumer, StreamConsumer};
use rdkafka::message::BorrowedMessage;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{ClientConfig, Message};
use reprise::broker::kafka::{hasten_producer_id, settings};
use reprise::config::Kafka;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGEST_RECORD: usize = 4 << 20;
const MOST_UNCONFIRMED: i32 = 50_000;
/// A pipeline's default `concurrency`.
const REQUESTS_IN_FLIGHT: usize = 64;

#[derive(Parser)]
enum Command {
    /// Copy each message to the output
    Forward,
    /// Post each value, and publish the reply
    Post { url: http::Uri },
    /// Answer every post
    Serve { address: String },
}

struct Output {
    producer: ThreadedProducer<DefaultProducerContext>,
    topic: String,
}

impl Output {
    fn record<'a>(&'a self, cause: &'a BorrowedMessage) -> BaseRecord<'a, [u8], [u8]> {
        BaseRecord {
            key: cause.key(),
            ..BaseRecord::to(&self.topic)
        }
    }

    fn send(&self, record: BaseRecord<'_, [u8], [u8]>) -> Result<()> {
        while self.producer.in_flight_count() > MOST_UNCONFIRMED {
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(self.producer.send(record).map_err(|(error, _)| error)?)
    }
}

fn variable(name: &str) -> Result<String> {
    env::var(name).with_context(|| format!("reading {name}"))
}

fn connect() -> Result<(ClientConfig, Output)> {
    let broker = Kafka {
        address: variable("BROKER")?,
        ..Kafka::default()
    };
    let mut consumer = settings::consumer(&broker, &variable("GROUP")?);
    consumer.set("enable.partition.eof", "false");
    let output = Output {
        producer: settings::producer(&broker, LARGEST_RECORD).create()?,
        topic: variable("OUTPUT")?,
    };
    hasten_producer_id(output.producer.client(), &output.topic);
    Ok((consumer, output))
}

fn forward() -> Result<()> {
    let (settings, output) = connect()?;
    let consumer: BaseConsumer = settings.create()?;
    consumer.subscribe(&[&variable("SOURCE")?])?;
    for message in consumer.iter() {
        let message = message?;
        output.send(BaseRecord {
            payload: message.payload(),
            headers: message.headers().map(|headers| headers.detach()),
            ..output.record(&message)
        })?;
    }
    Ok(())
}

async fn post(url: http::Uri) -> Result<()> {
    let (settings, output) = connect()?;
    let consumer: StreamConsumer = settings.create()?;
    consumer.subscribe(&[&variable("SOURCE")?])?;
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    let client = Client::builder(TokioExecutor::new()).build(tcp);
    let call = async |message: BorrowedMessage<'_>| {
        let value = Bytes::copy_from_slice(message.payload().unwrap_or_default());
        let request = http::Request::post(&url).body(Full::new(value))?;
        let response = client.request(request).await?;
        ensure!(response.status().is_success(), "{}", response.status());
        let reply = response.into_body().collect().await?.to_bytes();
        output.send(output.record(&message).payload(&reply))
    };
    let messages = consumer.stream().err_into();
    messages
        .try_for_each_concurrent(REQUESTS_IN_FLIGHT, call)
        .await
}

async fn serve(address: String) -> Result<()> {
    let listener = tokio::net::TcpListener::bind(&address).await?;
    eprintln!("bare: ready at {address}");
    let answer = axum::routing::post(async |_: Bytes| r#"{"receipt":7}"#);
    Ok(axum::serve(listener, axum::Router::new().route("/", answer)).await?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Forward => forward(),
        Command::Post { url } => post(url).await,
        Command::Serve { address } => serve(address).await,
    }
}
