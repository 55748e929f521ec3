use std::io::Write;

use anyhow::Result;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use prost::Message;
use pulsar::proto::{CompressionType, EncryptionKeys, MessageMetadata};

use super::super::batch::{self, Envelope};
use super::super::client::Partition;
use super::super::entry::{Entry, EntryId};
use super::super::extra::Extra;
use super::super::protobuf::{put_sized, take_sized};
use crate::message::{Frame, Headers, Record, Time, frame_of};

fn pack(records: &[Record<'_>]) -> Vec<u8> {
    let envelope = Envelope {
        producer_id: 1,
        producer_name: "p",
        sequence: 2,
        schema_version: None,
        now: Time(3),
    };
    let mut bytes = Vec::new();
    batch::put_entry(&mut bytes, &envelope, records, false);
    bytes
}

/// Gives written frames.
fn unpack(bytes: Vec<u8>) -> Result<Vec<Vec<u8>>> {
    let from = Partition {
        topic: "t".to_owned(),
        index: 5,
    };
    let mut frames = Vec::new();
    let keep = |_, _, frame: &Frame<'_>| frame.write(frames.push_mut(Vec::new()));
    Entry::open(EntryId(8, 9), bytes)?.unpack(&from, None, keep)?;
    Ok(frames)
}

fn foreign(payload: &[u8], describe: impl FnOnce(&mut MessageMetadata)) -> Vec<u8> {
    let (mut metadata, mut bytes) = (MessageMetadata::default(), Vec::new());
    describe(&mut metadata);
    put_sized(&mut bytes, |out| metadata.encode(out).unwrap());
    [&bytes, payload].concat()
}

fn keyed(key: &str) -> Record<'_> {
    Record {
        key: Some(key.as_bytes()),
        ..Record::default()
    }
}

#[test]
fn a_message_id_has_a_batch_index_only_in_a_batch() {
    let last_id = |count| {
        let frames = unpack(pack(&vec![keyed("k"); count])).unwrap();
        frame_of(&frames[count - 1]).message_id.unwrap().to_owned()
    };
    assert_eq!(last_id(1), "8:9:5");
    assert_eq!(last_id(12), "8:9:5:11");
}

#[test]
fn only_neighbours_of_one_key_share_an_entry_and_it_bears_that_key() {
    let mut entry = Vec::new();
    batch::gather(
        ["a", "a", "b", "a"].map(keyed).into_iter(),
        1 << 20,
        &mut entry,
    );
    let bytes = pack(&entry);
    let metadata = MessageMetadata::decode(take_sized(&mut &bytes[6..]).unwrap()).unwrap();
    assert_eq!(metadata.partition_key(), "a");
    assert_eq!(metadata.num_messages_in_batch, Some(2));
}

fn compressed(bytes: &[u8]) -> [(CompressionType, Vec<u8>); 4] {
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    zlib.write_all(bytes).and_then(|()| zlib.flush()).unwrap();
    let lz4 = lz4::block::compress(bytes, None, false).unwrap();
    let zstd = zstd::bulk::compress(bytes, 0).unwrap();
    let snappy = snap::raw::Encoder::new().compress_vec(bytes).unwrap();
    [
        (CompressionType::Lz4, lz4),
        (CompressionType::Zlib, zlib.get_ref().clone()),
        (CompressionType::Zstd, zstd),
        (CompressionType::Snappy, snappy),
    ]
}

#[test]
fn each_codec_is_read_and_must_give_the_stated_size() {
    let value = [b'x'; 1_000];
    for (codec, packed) in compressed(&value) {
        let read = |size| {
            unpack(foreign(&packed, |metadata| {
                metadata.set_compression(codec);
                metadata.uncompressed_size = Some(size);
            }))
        };
        assert_eq!(frame_of(&read(1_000).unwrap()[0]).value, Some(&value[..]));
        for wrong in [999, 1_001, u32::MAX] {
            assert!(read(wrong).is_err(), "{codec:?} as {wrong} bytes");
        }
    }
}

#[test]
fn what_cannot_be_read_says_why() {
    let mut damaged = pack(&[keyed("k")]);
    *damaged.last_mut().unwrap() ^= 1;
    let encrypt = |it: &mut MessageMetadata| it.encryption_keys.push(EncryptionKeys::default());
    for (bytes, cause) in [
        (damaged, "checksum"),
        (foreign(b"", encrypt), "encrypted"),
        (
            foreign(b"", |it| it.num_chunks_from_msg = Some(2)),
            "chunked",
        ),
        (
            foreign(b"", |it| it.num_messages_in_batch = Some(-1)),
            "batch",
        ),
        (
            foreign(b"", |it| it.num_messages_in_batch = Some(2)),
            "ends early",
        ),
    ] {
        let error = format!("{:#}", unpack(bytes).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

fn bytes() -> impl Strategy<Value = Option<Vec<u8>>> {
    let text = "(null|base64:AA==|é|a{0,200})".prop_map(String::into_bytes);
    option::of(prop_oneof![text, vec(any::<u8>(), 0..8)])
}

fn headers() -> impl Strategy<Value = Vec<u8>> {
    vec(("(reprise-header\\.)?[01.]{0,3}", bytes()), 0..6).prop_map(|headers| {
        let mut packed = Vec::new();
        for (name, value) in headers {
            Headers::push(&mut packed, &name, value.as_deref());
        }
        packed
    })
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn any_record_comes_back_as_it_was(
        (key, value, headers) in (bytes(), bytes(), headers()),
        (key_is_base64, ordering_key, event_time) in (any::<bool>(), bytes(), any::<Option<u64>>()),
        count in 1..4usize,
    ) {
        let (key, ordering_key) = (key.as_deref(), ordering_key.as_deref());
        let key_is_base64 = key.is_some_and(|key| key_is_base64 || str::from_utf8(key).is_err());
        let mut extra = Vec::new();
        Extra { key_is_base64, ordering_key, event_time, schema: None }.write(&mut extra);
        let record = Record {
            key,
            value: value.as_deref(),
            headers: Headers::new(&headers),
            key_extra: &extra,
            value_extra: &extra,
            ..Record::default()
        };
        let frames = unpack(pack(&vec![record; count])).unwrap();
        prop_assert_eq!(frames.len(), count);
        for frame in frames.iter().map(|frame| frame_of(frame)) {
            prop_assert_eq!(
                (frame.key, frame.value, frame.headers, frame.extra, frame.timestamp_ms),
                (record.key, record.value, record.headers, &extra[..], 3)
            );
        }
    }

    #[test]
    fn a_batch_that_is_cut_short_is_refused(cut in any::<prop::sample::Index>()) {
        let record = Record { value: Some(b"value"), ..keyed("k") };
        let unchecked = pack(&[record; 3]).split_off(6);
        prop_assert!(unpack(unchecked.clone()).is_ok());
        prop_assert!(unpack(unchecked[..cut.index(unchecked.len())].to_vec()).is_err());
    }
}

mod fuzzed {
    use super::*;

    fn samples() -> Vec<Vec<u8>> {
        let (mut headers, mut extra) = (Vec::new(), Vec::new());
        for value in [Some(&b"\xff"[..]), None, Some(b"web")] {
            Headers::push(&mut headers, "source", value);
        }
        let details = Extra {
            key_is_base64: true,
            ordering_key: Some(b"o"),
            event_time: Some(7),
            schema: None,
        };
        details.write(&mut extra);
        let record = Record {
            value: Some(b"value"),
            headers: Headers::new(&headers),
            key_extra: &extra,
            value_extra: &extra,
            ..keyed("k")
        };
        // Without the checksum, which would refuse every change.
        let unchecked = |records: &[Record<'_>]| pack(records).split_off(6);
        let batch = unchecked(&[record, keyed("k"), Record::default()]);
        let mut payload = &batch[..];
        take_sized(&mut payload).unwrap();
        let compress = |(codec, packed): (CompressionType, Vec<u8>)| {
            foreign(&packed, |metadata| {
                metadata.set_compression(codec);
                metadata.uncompressed_size = Some(payload.len() as u32);
                metadata.num_messages_in_batch = Some(3);
            })
        };
        let mut samples = compressed(payload).map(compress).to_vec();
        samples.extend([pack(&[record]), unchecked(&[record]), batch]);
        samples
    }

    #[test]
    fn any_pulsar_entry_is_refused_or_can_be_published_again() {
        crate::fuzz::check(&samples(), |bytes| {
            for frame in unpack(bytes.to_vec()).unwrap_or_default() {
                let frame = frame_of(&frame);
                let record = Record {
                    key: frame.key,
                    value: frame.value,
                    headers: frame.headers,
                    key_extra: frame.extra,
                    value_extra: frame.extra,
                    ..Record::default()
                };
                let again = unpack(pack(&[record])).unwrap();
                let again = frame_of(&again[0]);
                assert_eq!(
                    (again.key, again.value, again.headers),
                    (frame.key, frame.value, frame.headers)
                );
            }
        });
    }
}
