use reprise_frames::{Clock, Reply, Verdict};

use super::*;
use crate::fuzz::check;
use crate::message::{Headers, frame_of};

const HEADERS: &[u8] = b"\x01\0\0\0a\x02\0\0\0xy\x01\0\0\0a\xff\xff\xff\xff";

fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes);
    bytes
}

fn frame() -> Frame<'static> {
    Frame {
        clock: Clock::LogAppend,
        topic: b"orders",
        message_id: Some("1:2:3"),
        key: Some(b"key"),
        headers: Headers::new(HEADERS),
        extra: b"extra",
        ..Frame::default()
    }
}

#[test]
fn any_frame_is_refused_or_written_the_same() {
    check(&[written(|out| frame().write(out))], |bytes| {
        let mut reader = Reader::new(bytes);
        while let Ok(frame) = Frame::read(&mut reader) {
            let copy = written(|out| Frame::copy(&written(|out| frame.write(out)), 7, true, out));
            let expected = Frame {
                attempt: 7,
                follows: true,
                ..frame
            };
            assert_eq!(frame_of(&copy), expected);
            let packed = written(|out| {
                let push = |(name, value)| Headers::push(out, name, value);
                frame.headers.iter().for_each(push);
            });
            assert!(frame.headers.as_bytes().starts_with(&packed));
            if let Some((name, value)) = frame.headers.iter().last() {
                assert_eq!(Headers::new(&packed).last(name), value);
            }
        }
    });
}

#[test]
fn any_answer_of_a_plugin_is_refused_or_taken_whole() {
    let failure = Box::new(Failure {
        retry_after_ms: Some(5),
        backtrace: Some("at main".into()),
        ..failure("http-503", "busy")
    });
    let output = Output {
        topic: Some("audit"),
        partition: Some(1),
        key: Content::Original,
        value: Content::Replaced(Some(b"value")),
        headers: Headers::new(HEADERS),
    };
    let verdicts = written(|out| {
        let rejected = Verdict::Reject(failure.clone());
        for verdict in [Verdict::Pass, Verdict::Drop, Verdict::Defer(9), rejected] {
            verdict.write(out);
        }
    });
    let replies = written(|out| {
        Reply::Handled { outputs: 2 }.write(out);
        [output; 2].iter().for_each(|output| output.write(out));
        Reply::Failed(failure.clone()).write(out);
        Reply::Skipped.write(out);
    });
    check(&[verdicts, replies], |bytes| {
        let mut reader = Reader::new(bytes);
        while let Ok(verdict) = Verdict::read(&mut reader) {
            let again = written(|out| verdict.write(out));
            assert_eq!(Verdict::read(&mut Reader::new(&again)), Ok(verdict));
        }
        let mut reader = Reader::new(bytes);
        while let Ok(reply) = Reply::read(&mut reader) {
            if let Reply::Handled { outputs } = reply {
                let Ok(listed) = Listed::read(&mut reader, outputs) else {
                    return;
                };
                assert_all_are_stored(listed);
            }
            let again = written(|out| reply.write(out));
            assert_eq!(Reply::read(&mut Reader::new(&again)), Ok(reply));
        }
    });
}

fn assert_all_are_stored(listed: Listed<'_>) {
    let wanted: Vec<_> = listed.iter().map(|it| record(&it, &frame())).collect();
    assert_eq!(wanted.len(), listed.count as usize);
    let stored: Records = wanted.iter().copied().collect();
    assert!(stored.iter().eq(wanted));
    for record in stored.iter() {
        let size =
            |(name, value): (&str, Option<&[u8]>)| 8 + name.len() + value.map_or(0, <[u8]>::len);
        let seen: usize = record.headers.iter().map(size).sum();
        assert_eq!(seen, record.headers.as_bytes().len());
        assert!(record.partition.is_none_or(|partition| partition >= 0));
    }
}
