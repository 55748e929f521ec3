//! Packs records into entries.
//!
//! A Key_Shared subscription sends a whole entry to the consumer that owns the entry's key. So
//! records share an entry only if they share that key.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use pulsar::proto::CompressionType;
use pulsar::proto::base_command::Type;

use super::extra::Extra;
use super::protobuf::{put_bytes, put_number, put_pair, put_sized};
use super::tags::{self, Tags};
use super::{command, properties};
use crate::message::{KeyHash, Record, Time};

/// The limits of Java's producer, which consumers are used to.
const MAX_RECORDS: usize = 1_000;
pub const MAX_BYTES: usize = 128 << 10;
/// What even an empty record adds to a batch.
const LEAST_METADATA: usize = 8;
/// Above the levels that clients use, so that what fitted when they compressed it fits again.
const ZSTD_LEVEL: i32 = 9;

/// The key as Pulsar stores it, and whether that is base64.
#[inline]
pub fn stored_key<'a>(record: &Record<'a>) -> Option<(Cow<'a, str>, bool)> {
    let key = record.key?;
    Some(match str::from_utf8(key) {
        Ok(text) if !Extra::read(record.key_extra).key_is_base64 => (text.into(), false),
        _ => (BASE64_STANDARD.encode(key).into(), true),
    })
}

/// Stands for the key by which a Key_Shared subscription dispatches a record.
#[inline]
pub fn dispatch_key(record: &Record<'_>) -> Option<KeyHash> {
    let ordering_key = Extra::read(record.key_extra).ordering_key;
    ordering_key.or(record.key).map(KeyHash::of)
}

/// Moves into `entry` as many records from the front as may share one, within `limit` bytes.
pub fn gather<'a>(
    records: impl Iterator<Item = Record<'a>>,
    limit: usize,
    entry: &mut Vec<Record<'a>>,
) {
    let kind = |record: &Record<'_>| {
        let schema = Extra::read(record.value_extra).schema;
        (dispatch_key(record), schema, record.timestamp)
    };
    let (mut shared, mut bytes) = (None, 0);
    entry.clear();
    for record in records.take(MAX_RECORDS) {
        let kind = kind(&record);
        bytes += record.size() + record.key_extra.len() + LEAST_METADATA;
        if *shared.get_or_insert(kind) != kind || (bytes > limit && !entry.is_empty()) {
            break;
        }
        entry.push(record);
    }
}

pub struct Envelope<'a> {
    pub producer_id: u64,
    pub producer_name: &'a str,
    pub sequence: u64,
    pub schema_version: Option<&'a [u8]>,
    pub now: Time,
}

/// Appends the frame that publishes gathered records as one entry, and gives the entry's size. It is
/// compressed only if it would pass `limit`, and left out if it still does.
pub fn put_frame(
    out: &mut Vec<u8>,
    envelope: &Envelope<'_>,
    records: &[Record<'_>],
    limit: usize,
) -> Option<usize> {
    // The fields of `CommandSend`.
    let mut send = Vec::with_capacity(32);
    put_number(&mut send, 1, envelope.producer_id);
    put_number(&mut send, 2, envelope.sequence);
    put_number(&mut send, 3, records.len() as u64);
    let start = out.len();
    for compress in [false, true] {
        let mut entry_start = start;
        put_sized(out, |out| {
            command::put(out, Type::Send, &send);
            entry_start = out.len();
            put_entry(out, envelope, records, compress);
        });
        let size = out.len() - entry_start;
        if size <= limit {
            return Some(size);
        }
        out.truncate(start);
    }
    None
}

pub fn put_entry(
    out: &mut Vec<u8>,
    envelope: &Envelope<'_>,
    records: &[Record<'_>],
    compress: bool,
) {
    out.extend_from_slice(&tags::CHECKSUM_MAGIC);
    out.extend_from_slice(&[0; 4]);
    let checked = out.len();
    // Only in a batch are properties compressed too.
    let is_batch = records.len() > 1 || compress;
    let mut batch = Vec::new();
    let payload = if is_batch {
        batch.reserve(records.iter().map(|record| record.size() + 32).sum());
        records.iter().for_each(|it| put_batched(&mut batch, it));
        &batch
    } else {
        records[0].value.unwrap_or_default()
    };
    let packed = compress
        .then(|| zstd::bulk::compress(payload, ZSTD_LEVEL).ok())
        .flatten();
    put_sized(out, |out| {
        let first = &records[0];
        let published = first.timestamp.unwrap_or(envelope.now);
        put_bytes(out, tags::PRODUCER_NAME, envelope.producer_name.as_bytes());
        put_number(out, tags::SEQUENCE_ID, envelope.sequence);
        put_number(out, tags::PUBLISH_TIME, published.0.cast_unsigned());
        put_number(out, tags::UNCOMPRESSED_SIZE, payload.len() as u64);
        if let Some(version) = envelope.schema_version {
            put_bytes(out, tags::SCHEMA_VERSION, version);
        }
        put_keys(out, &tags::ALONE, first);
        if packed.is_some() {
            put_number(out, tags::COMPRESSION, CompressionType::Zstd as u64);
        }
        match is_batch {
            true => put_number(out, tags::BATCH_SIZE, records.len() as u64),
            false => put_details(out, &tags::ALONE, first),
        }
    });
    out.extend_from_slice(packed.as_deref().unwrap_or(payload));
    let checksum = crc32c::crc32c(&out[checked..]);
    out[checked - 4..checked].copy_from_slice(&checksum.to_be_bytes());
}

#[inline]
fn put_batched(out: &mut Vec<u8>, record: &Record<'_>) {
    let value = record.value.unwrap_or_default();
    put_sized(out, |out| {
        put_number(out, tags::PAYLOAD_SIZE, value.len() as u64);
        put_keys(out, &tags::BATCHED, record);
        put_details(out, &tags::BATCHED, record);
    });
    out.extend_from_slice(value);
}

#[inline]
fn put_keys(out: &mut Vec<u8>, tags: &Tags, record: &Record<'_>) {
    if let Some((key, is_base64)) = stored_key(record) {
        put_bytes(out, tags.key, key.as_bytes());
        if is_base64 {
            put_number(out, tags.key_is_base64, 1);
        }
    }
    if let Some(key) = Extra::read(record.key_extra).ordering_key {
        put_bytes(out, tags.ordering_key, key);
    }
}

#[inline]
fn put_details(out: &mut Vec<u8>, tags: &Tags, record: &Record<'_>) {
    if !record.headers.is_empty() {
        let put = |name: &[u8], value: &[u8]| put_pair(out, tags.property, name, value);
        properties::from_headers(record.headers, put);
    }
    if let Some(time) = Extra::read(record.value_extra).event_time {
        put_number(out, tags.event_time, time);
    }
    if record.value.is_none() {
        put_number(out, tags.null_value, 1);
    }
}
