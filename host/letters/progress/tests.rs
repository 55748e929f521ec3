use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;

const RELEASED: &str = include_str!("../../../tests/fixtures/replay-progress.jsonl");

fn read(progress: &mut Progress, entry: &[u8]) -> Result<Option<String>> {
    progress.read(&Frame {
        value: Some(entry),
        ..Frame::default()
    })
}

fn after(entries: impl IntoIterator<Item = (&'static str, Act)>) -> Progress {
    let mut progress = Progress::default();
    for (run, act) in entries {
        read(&mut progress, &Entry::to_bytes(run, act)).unwrap();
    }
    progress
}

fn claim(over: Option<&str>) -> Act {
    let (by, over) = ("a replay".into(), over.map(Into::into));
    Act::Claim { by, over }
}

fn spot(partition: i32, place: &[u64], written: i64) -> Spot {
    Spot {
        topic: String::new(),
        partition,
        ordinal: place[0],
        place: Place(place.into()),
        written: Time(written),
    }
}

#[test]
fn released_entries_are_read_whole_and_written_the_same() {
    let mut progress = Progress::default();
    for line in RELEASED.lines() {
        let Entry { run, act, .. } = serde_json::from_str(line).unwrap();
        assert_eq!(Entry::to_bytes(&run, act), line.as_bytes());
        assert_eq!(read(&mut progress, line.as_bytes()).unwrap(), Some(run));
    }
    let state = |partition, place: &[u64]| {
        let spot = spot(partition, place, 1_800_000_000_500);
        progress.marks.state(&spot).name()
    };
    let on_kafka = [0, 2, 3, 4, 5].map(|offset| state(0, &[offset]));
    assert_eq!(
        on_kafka,
        ["replayed", "replayed", "open", "resolved", "open"]
    );
    let on_pulsar: [&[u64]; _] = [&[7, 1, 0], &[7, 1, 1], &[7, 9], &[8, 0], &[8, 1]];
    let on_pulsar = on_pulsar.map(|place| state(-1, place));
    assert_eq!(
        on_pulsar,
        ["open", "replayed", "replayed", "replayed", "open"]
    );
    assert!(progress.holder.is_none());
}

#[test]
fn the_first_claim_holds_until_its_own_release() {
    let rivals = [("a", claim(None)), ("b", claim(None)), ("b", Act::Release)];
    assert!(after(rivals).is_held_by("a"));
    let in_turn = [("a", claim(None)), ("a", Act::Release), ("b", claim(None))];
    assert!(after(in_turn).is_held_by("b"));
}

#[test]
fn only_one_of_two_rivals_takes_over_from_a_silent_run() {
    let rivals = [("b", claim(Some("a"))), ("c", claim(Some("a")))];
    assert!(after([("a", claim(None))].into_iter().chain(rivals)).is_held_by("b"));
}

#[test]
fn a_later_version_is_refused_and_a_stray_message_is_passed_over() {
    let mut progress = Progress::default();
    let error = read(&mut progress, br#"{"version":2}"#).unwrap_err();
    assert!(error.to_string().contains("a later version"));
    assert_eq!(read(&mut progress, b"hello").unwrap(), None);
}

#[test]
fn the_largest_mark_and_the_rest_of_an_entry_each_fit_their_room() {
    let mut spots = [spot(i32::MIN, &[u64::MAX; 3], i64::MIN)];
    let marks = Mark::covering(&mut spots, State::Replayed);
    assert!(Entry::to_bytes("", Act::Checkpoint { marks }).len() <= MARK_BYTES);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn checkpoints_close_exactly_their_letters(
        fates in prop::collection::vec((0..2i32, prop::option::of(0..4usize)), 0..60),
    ) {
        const STATES: [State; 2] = [State::Replayed, State::Resolved];
        let (mut letters, mut checkpoints) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let mut ends = [0, 0];
        for (partition, checkpoint) in fates {
            ends[partition as usize] += 1;
            let offset = ends[partition as usize];
            let letter = spot(partition, &[offset], offset as i64 % 7);
            checkpoint.inspect(|&it| checkpoints.entry(it).or_default().push(letter.clone()));
            letters.push((letter, checkpoint.map_or(State::Open, |it| STATES[it % 2])));
        }
        let progress = after(checkpoints.into_iter().map(|(number, mut spots)| {
            let marks = Mark::covering(&mut spots, STATES[number % 2]);
            ("a", Act::Checkpoint { marks })
        }));
        for (letter, state) in letters {
            prop_assert_eq!(progress.marks.state(&letter), state);
            let of_a_new_topic = Spot { written: Time(7), ..letter };
            prop_assert_eq!(progress.marks.state(&of_a_new_topic), State::Open);
        }
    }
}
