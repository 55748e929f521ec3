use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::message::{Assignment, Failure, Position, Stage, Time, Unsettled};

/// Written by 0.1.0. Every later release must read it.
const RELEASED: &str = "reprise1:ZGTw7uKF42gBAgcJuWABAB9Olh62MsbmAgACAAHvLgACAgEAAe8uAQhodHRwLTQwMAJubwEDAgEEAAHvLgIIaHR0cC00MDACbm8BAQIAAQ";

fn unsettled(offset: u64, key: &str, standing: Option<Standing>) -> Unsettled {
    Unsettled {
        position: Position(offset),
        key: Some(KeyHash::of(key.as_bytes())),
        standing: standing.map(Box::new),
    }
}

fn marks(reach: u64, unsettled: Vec<Unsettled>) -> Marks {
    Marks::default().after(Progress {
        assignment: Assignment(0),
        read: Position(reach),
        settled: Position(reach),
        unsettled,
    })
}

fn waiting(attempts: u32, stage: Stage) -> Standing {
    Standing {
        attempts,
        due: Time(1_800_000_003_000),
        first_failure: Some(Time(1_800_000_000_000)),
        stage,
        ..Standing::default()
    }
}

/// One of everything that the format holds.
fn sample() -> Marks {
    let failure = Box::new(Failure {
        kind: "http-400".into(),
        reason: "no".into(),
        permanent: true,
        ..Failure::default()
    });
    let mut all = vec![
        unsettled(100, "a", Some(waiting(2, Stage::Attempt))),
        unsettled(
            102,
            "b",
            Some(waiting(
                1,
                Stage::Decide {
                    failure: failure.clone(),
                    tries: 3,
                },
            )),
        ),
        unsettled(
            103,
            "c",
            Some(waiting(
                4,
                Stage::Recover {
                    failure,
                    step: 1,
                    tries: 2,
                },
            )),
        ),
        unsettled(104, "c", None),
    ];
    all.extend((110..120).map(|offset| unsettled(offset, "a", None)));
    marks(200, all)
}

#[test]
fn released_metadata_is_read_whole() {
    let pointer = Pointer {
        offsets: vec![7, 9],
        checksum: 12345,
    };

    assert_eq!(
        Marks::from_metadata(RELEASED, 100),
        Some((sample(), Some(pointer)))
    );
}

#[test]
fn a_finished_prefix_needs_no_metadata() {
    let metadata = marks(50, Vec::new()).to_metadata(4096, None);
    assert_eq!((metadata.text.as_str(), metadata.is_whole), ("", true));
}

#[test]
fn a_long_queue_behind_one_key_takes_a_few_bytes() {
    let marks = marks(
        1_000_000,
        (0..100_000)
            .map(|n| unsettled(n * 2, "hot", None))
            .collect(),
    );
    assert!(marks.to_metadata(40, None).is_whole);
    assert_eq!(marks.mark(10, Some(KeyHash::of(b"hot"))), Mark::Open(None));
    assert_eq!(marks.mark(11, Some(KeyHash::of(b"other"))), Mark::Settled);
}

#[test]
fn metadata_of_another_program_or_another_offset_is_ignored() {
    assert_eq!(Marks::from_metadata("{\"owner\":\"spring\"}", 100), None);
    assert_eq!(Marks::from_metadata(RELEASED, 101), None);
}

#[test]
fn marks_before_the_start_of_the_log_are_forgotten() {
    let mut marks = sample();
    marks.skip_to(104);
    let (read, _) = Marks::from_metadata(&marks.to_metadata(4096, None).text, 104).unwrap();
    assert_eq!(read.first_standing(), None);
    assert_eq!(read.mark(110, Some(KeyHash::of(b"a"))), Mark::Open(None));
    assert_eq!(read.mark(105, None), Mark::Settled);
}

#[test]
fn a_log_that_is_cut_short_keeps_what_waits_before_the_cut() {
    let mut marks = sample();
    marks.cut_at(103);
    assert_eq!(
        (marks.base, marks.first_standing().unwrap().attempts),
        (100, 2)
    );
    assert_eq!(marks.mark(101, None), Mark::Settled);
    assert_eq!(marks.mark(103, None), Mark::Open(None));
    assert_eq!(marks.mark(150, None), Mark::Open(None));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn metadata_that_is_cut_short_never_settles_an_unsettled_message(
        messages in prop::collection::btree_map(0..500u64, ("[a-f]", any::<bool>()), 1..200),
        limit in 0..600usize,
    ) {
        let standing = |waits: bool| waits.then(|| waiting(1, Stage::Attempt));
        let all: Vec<_> = messages.iter().map(|(&offset, (key, waits))| unsettled(offset, key, standing(*waits))).collect();
        let marks = marks(500, all.clone());
        let metadata = marks.to_metadata(limit, None);
        prop_assert!(metadata.text.len() <= limit);
        let read = Marks::from_metadata(&metadata.text, marks.base).map_or(Marks::at(marks.base), |it| it.0);
        prop_assert_eq!(metadata.is_whole, read == marks);
        for message in all {
            prop_assert_ne!(read.mark(message.position.0, message.key), Mark::Settled);
        }
    }
}

mod fuzzed {
    use super::*;

    #[test]
    fn any_commit_metadata_is_ignored_or_usable() {
        let samples = [sample().to_bytes(), Marks::at(u64::MAX).to_bytes()];
        crate::fuzz::check(&samples, |bytes| {
            let Some(marks) = Marks::from_bytes(bytes) else {
                return;
            };
            assert_eq!(Marks::from_bytes(&marks.to_bytes()).as_ref(), Some(&marks));
            let middle = marks.base.midpoint(marks.reach);
            let (mut skipped, mut cut) = (marks.clone(), marks.clone());
            skipped.skip_to(middle);
            cut.cut_at(middle);
            let advanced = marks.after(Progress {
                assignment: Assignment(0),
                read: Position(middle),
                settled: Position(middle),
                unsettled: Vec::new(),
            });
            for marks in [marks, skipped, cut, advanced] {
                assert_survives_a_commit(&marks, bytes.len());
            }
        });
    }

    fn assert_survives_a_commit(marks: &Marks, limit: usize) {
        let text = marks.to_metadata(limit, None).text;
        assert!(text.len() <= limit);
        let read = Marks::from_metadata(&text, marks.base).map_or(Marks::at(marks.base), |it| it.0);
        let open = marks.open.keys().map(|&offset| (offset, None));
        let blocked = marks.keys.iter().map(|(&key, &first)| (first, Some(key)));
        for (offset, key) in open.chain(blocked) {
            assert_ne!(read.mark(offset, key), Mark::Settled);
        }
    }
}
