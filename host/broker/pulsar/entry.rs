//! Reads an entry, which is what Pulsar stores and acknowledges: one message, or a batch of them.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use pulsar::proto::{CompressionType, MessageIdData};
use reprise_frames::Clock;

use super::client::Partition;
use super::extra::Extra;
use super::protobuf::{self, take, take_sized};
use super::schema::SchemaId;
use super::tags::{self, Tags};
use super::{properties, unacked};
use crate::message::{Frame, Headers, KeyHash, LARGEST_MESSAGE};

/// About what a frame adds to a message, apart from the topic's name.
const FRAME_OVERHEAD: usize = 64;

/// Ledger and entry. Ids rise in the order of publishing, and the broker uses -1 for "before all".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryId(pub i64, pub i64);

impl EntryId {
    pub fn of(id: &MessageIdData) -> Self {
        Self(id.ledger_id.cast_signed(), id.entry_id.cast_signed())
    }

    pub fn to_proto(self) -> MessageIdData {
        MessageIdData {
            ledger_id: self.0.cast_unsigned(),
            entry_id: self.1.cast_unsigned(),
            ..Default::default()
        }
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

/// An entry whose checksum and metadata are in order.
pub struct Entry {
    pub id: EntryId,
    bytes: Vec<u8>,
    metadata: Range<usize>,
    batch_size: Option<usize>,
    pub publish_time: u64,
    compression: u64,
    unpacked_size: usize,
    pub schema_version: Vec<u8>,
}

impl Entry {
    pub fn open(id: EntryId, bytes: Vec<u8>) -> Result<Self> {
        let mut rest = &bytes[..];
        if let Some(checked) = rest.strip_prefix(&tags::CHECKSUM_MAGIC) {
            rest = checked;
            let stated = take(&mut rest, 4)?;
            let found = crc32c::crc32c(rest).to_be_bytes();
            ensure!(stated == found, "its checksum is wrong");
        }
        let metadata = take_sized(&mut rest)?;
        let end = bytes.len() - rest.len();
        let mut entry = Self {
            id,
            bytes: Vec::new(),
            metadata: end - metadata.len()..end,
            batch_size: None,
            publish_time: 0,
            compression: 0,
            unpacked_size: 0,
            schema_version: Vec::new(),
        };
        protobuf::read(metadata, |tag, field| {
            match tag {
                tags::BATCH_SIZE => entry.batch_size = Some(field.number as usize),
                tags::PUBLISH_TIME => entry.publish_time = field.number,
                tags::COMPRESSION => entry.compression = field.number,
                tags::UNCOMPRESSED_SIZE => entry.unpacked_size = field.number as usize,
                tags::SCHEMA_VERSION => entry.schema_version = field.bytes.to_vec(),
                tags::ENCRYPTION_KEYS => bail!("it is encrypted, and Reprise does not decrypt"),
                tags::CHUNKS if field.number > 1 => {
                    bail!("it is part of a chunked message, and Reprise does not join those")
                }
                _ => {}
            }
            Ok(())
        })?;
        if entry.compression == CompressionType::None as u64 {
            entry.unpacked_size = rest.len();
        }
        let (size, count) = (entry.unpacked_size, entry.count());
        ensure!(
            size <= LARGEST_MESSAGE,
            "it unpacks to {size} bytes, and the limit is {} MiB",
            LARGEST_MESSAGE >> 20
        );
        ensure!(
            (1..=unacked::MAX_BATCH).contains(&count),
            "it is a batch of {count} messages, and the limit is {}",
            unacked::MAX_BATCH
        );
        Ok(Self { bytes, ..entry })
    }

    pub fn count(&self) -> usize {
        self.batch_size.unwrap_or(1)
    }

    /// About how many bytes its frames will take.
    pub fn frames_size(&self, from: &Partition) -> usize {
        let each = FRAME_OVERHEAD + from.topic.len();
        self.metadata.len() + self.unpacked_size + self.count() * each
    }

    /// Shows `visit` each message with its index and the hash of the key that orders it. On an
    /// error, those already shown must not be used.
    pub fn unpack(
        &self,
        from: &Partition,
        schema: Option<SchemaId>,
        mut visit: impl FnMut(usize, Option<KeyHash>, &Frame<'_>),
    ) -> Result<()> {
        let payload = self.payload().context("it does not decompress")?;
        let mut rest = &payload[..];
        let mut id = format!("{}:{}", self.id, from.index);
        let stem = id.len();
        let (mut headers, mut extra, mut decoded) = (Vec::new(), Vec::new(), Vec::new());
        for index in 0..self.count() {
            headers.clear();
            let (mut about, value);
            if self.batch_size.is_some() {
                about = About::read(take_sized(&mut rest)?, &tags::BATCHED, &mut headers)?;
                value = take(&mut rest, about.payload_size)?;
                id.truncate(stem);
                id.push(':');
                id.push_str(itoa::Buffer::new().format(index));
            } else {
                let metadata = &self.bytes[self.metadata.clone()];
                about = About::read(metadata, &tags::ALONE, &mut headers)?;
                value = std::mem::take(&mut rest);
            }
            let mut key = about.key.filter(|_| !about.null_key);
            if let Some(text) = key.filter(|_| about.extra.key_is_base64) {
                decoded.clear();
                let done = BASE64_STANDARD.decode_vec(text, &mut decoded);
                done.context("its key is marked as base64, but is not")?;
                key = Some(&decoded);
            }
            about.extra.schema = schema;
            extra.clear();
            about.extra.write(&mut extra);
            let frame = Frame {
                attempt: 0,
                follows: false,
                clock: Clock::Create,
                partition: from.index,
                offset: -1,
                timestamp_ms: self.publish_time.cast_signed(),
                topic: from.topic.as_bytes(),
                message_id: Some(&id),
                key,
                value: (!about.null_value).then_some(value),
                headers: Headers::new(&headers),
                extra: &extra,
            };
            let hash = about.extra.ordering_key.or(key).map(KeyHash::of);
            visit(index, hash, &frame);
        }
        ensure!(rest.is_empty(), "it holds more messages than it says");
        Ok(())
    }

    /// No codec is given room to go far past the stated size.
    fn payload(&self) -> Result<Cow<'_, [u8]>> {
        let (packed, size) = (&self.bytes[self.metadata.end..], self.unpacked_size);
        let unpacked = match CompressionType::try_from(i32::try_from(self.compression)?)? {
            CompressionType::None => return Ok(packed.into()),
            CompressionType::Lz4 => lz4::block::decompress(packed, Some(size as i32))?,
            CompressionType::Zstd => zstd::bulk::decompress(packed, size)?,
            CompressionType::Snappy => {
                let mut out = vec![0; size];
                let length = snap::raw::Decoder::new().decompress(packed, &mut out)?;
                out.truncate(length);
                out
            }
            // Java flushes its stream without ending it. The spare byte shows if there is more.
            CompressionType::Zlib => {
                let mut out = Vec::with_capacity(size + 1);
                let flush = flate2::FlushDecompress::Sync;
                flate2::Decompress::new(true).decompress_vec(packed, &mut out, flush)?;
                out
            }
        };
        ensure!(unpacked.len() == size, "its size is not what it says");
        Ok(unpacked.into())
    }
}

/// One message's metadata, apart from its properties.
#[derive(Default)]
struct About<'a> {
    key: Option<&'a [u8]>,
    null_key: bool,
    null_value: bool,
    /// Meaningful only in a batch.
    payload_size: usize,
    extra: Extra<'a>,
}

impl<'a> About<'a> {
    #[inline]
    fn read(metadata: &'a [u8], tags: &Tags, headers: &mut Vec<u8>) -> Result<Self> {
        let mut about = Self::default();
        protobuf::read(metadata, |tag, field| {
            match tag {
                tags::PAYLOAD_SIZE => about.payload_size = field.number as usize,
                _ if tag == tags.key => about.key = Some(field.bytes),
                _ if tag == tags.property => read_property(field.bytes, headers)?,
                _ if tag == tags.key_is_base64 => about.extra.key_is_base64 = field.number != 0,
                _ if tag == tags.ordering_key => about.extra.ordering_key = Some(field.bytes),
                _ if tag == tags.event_time => about.extra.event_time = Some(field.number),
                _ if tag == tags.null_value => about.null_value = field.number != 0,
                _ if tag == tags.null_key => about.null_key = field.number != 0,
                _ => {}
            }
            Ok(())
        })?;
        Ok(about)
    }
}

#[inline]
fn read_property(pair: &[u8], headers: &mut Vec<u8>) -> Result<()> {
    let (mut name, mut value): (&[u8], &[u8]) = (&[], &[]);
    protobuf::read(pair, |tag, field| {
        match tag {
            1 => name = field.bytes,
            2 => value = field.bytes,
            _ => {}
        }
        Ok(())
    })?;
    properties::push_header(headers, name, value);
    Ok(())
}
