use proptest::prelude::*;

use super::super::entry::EntryId;
use super::super::unacked::{Unacked, boundary};
use crate::message::{Position, Standing, Time, Unsettled};

const ID: EntryId = EntryId(7, 1);

/// The index, position and attempts of each message that the pipeline gets.
fn arrive(
    unacked: &mut Unacked,
    id: EntryId,
    count: usize,
    ack_set: &[i64],
) -> Vec<(usize, Position, Option<u32>)> {
    let mut delivery = unacked.arrive(id, 0, count, ack_set);
    let take = |index| {
        let (position, standing) = delivery.take(index)?;
        Some((index, position, standing.map(|it| it.attempts)))
    };
    (0..count).filter_map(take).collect()
}

fn standing(attempts: u32, due: i64) -> Box<Standing> {
    Box::new(Standing {
        attempts,
        due: Time(due),
        ..Standing::default()
    })
}

#[test]
fn an_entry_is_asked_for_when_its_first_message_is_due() {
    let mut unacked = Unacked::default();
    let rows = arrive(&mut unacked, ID, 2, &[]);
    unacked.hand_back(rows[0].1, standing(1, 200));
    unacked.hand_back(rows[1].1, standing(1, 100));
    assert_eq!(unacked.take_due(Time(99)), []);
    assert_eq!(unacked.take_due(Time(100)), [ID]);
    assert_eq!(unacked.next_due(), None);
}

#[test]
fn an_entry_is_not_asked_for_while_another_host_could_repeat_part_of_it() {
    let mut unacked = Unacked::default();
    let rows = arrive(&mut unacked, ID, 2, &[]);
    unacked.hand_back(rows[1].1, standing(1, 100));
    assert_eq!(unacked.take_due(Time(5_000)), []);
    unacked.settle(&[rows[0].1]);
    assert_eq!(unacked.take_due(Time(5_000)), [ID]);
    assert_eq!(unacked.partial(ID).unwrap().ack_set, [0b10]);
}

#[test]
fn a_stuck_message_does_not_keep_its_neighbours_retry_away_for_ever() {
    let mut unacked = Unacked::default();
    let rows = arrive(&mut unacked, ID, 2, &[]);
    unacked.hand_back(rows[1].1, standing(1, 100));
    assert_eq!(unacked.take_due(Time(60_000)), [ID]);
}

#[test]
fn another_host_gets_only_what_a_partial_acknowledgement_left() {
    let mut first = Unacked::default();
    let rows = arrive(&mut first, ID, 130, &[]);
    assert_eq!(first.partials(), []);
    let done = rows.iter().filter(|row| ![63, 129].contains(&row.0));
    first.settle(&done.map(|row| row.1).collect::<Vec<_>>());
    let ack_set = first.partials().remove(0).ack_set;
    assert_eq!(ack_set, [i64::MIN, 0, 2]);

    let mut second = Unacked::default();
    let rows = arrive(&mut second, ID, 130, &ack_set);
    assert_eq!(rows.iter().map(|row| row.0).collect::<Vec<_>>(), [63, 129]);
    second.settle(&[rows[0].1, rows[1].1]);
    assert_eq!(second.take_finished(), [ID.to_proto()]);
}

#[test]
fn the_broker_hears_once_of_a_batch_with_few_messages_left() {
    let mut unacked = Unacked::default();
    let rows = arrive(&mut unacked, ID, 64, &[]);
    let positions: Vec<_> = rows.iter().map(|row| row.1).collect();
    unacked.settle(&positions[32..]);
    assert_eq!(unacked.take_thinned(), []);
    unacked.settle(&positions[1..32]);
    assert_eq!(unacked.take_thinned()[0].ack_set, [1]);
    assert_eq!(unacked.take_thinned(), []);
}

#[test]
fn entries_that_never_come_back_are_forgotten_oldest_first() {
    let mut unacked = Unacked::default();
    for entry in 0..50_010 {
        let rows = arrive(&mut unacked, EntryId(1, entry), 1, &[]);
        unacked.hand_back(rows[0].1, standing(3, 0));
        unacked.take_due(Time(0));
    }
    assert_eq!(arrive(&mut unacked, EntryId(1, 0), 1, &[])[0].2, None);
    assert_eq!(arrive(&mut unacked, EntryId(1, 20), 1, &[])[0].2, Some(3));
}

#[test]
fn a_later_consumer_goes_on_from_what_a_lost_one_knew() {
    let (finished, replaced) = (EntryId(7, 2), EntryId(7, 3));
    let mut lost = Unacked::default();
    let rows = arrive(&mut lost, ID, 4, &[]);
    lost.settle(&[rows[0].1]);
    lost.hand_back(rows[1].1, standing(1, 0));
    for id in [finished, replaced] {
        let position = arrive(&mut lost, id, 1, &[])[0].1;
        lost.settle(&[position]);
    }
    let held = Unsettled {
        position: rows[2].1,
        key: None,
        standing: Some(standing(2, 0)),
    };
    let mut later = lost.bequeath(vec![held]).bequeath(Vec::new());

    let rows = arrive(&mut later, ID, 4, &[]);
    let rows: Vec<_> = rows.iter().map(|row| (row.0, row.2)).collect();
    assert_eq!(rows, [(1, Some(1)), (2, Some(2)), (3, None)]);
    assert_eq!(arrive(&mut later, finished, 1, &[]), []);
    assert!(later.arrive(replaced, 1, 1, &[]).take(0).is_some());
    assert_eq!(later.take_finished(), [finished.to_proto()]);
}

#[test]
fn a_drain_finishes_the_entry_it_has_begun_and_no_other() {
    let mut unacked = Unacked::default();
    let first = arrive(&mut unacked, ID, 3, &[]);
    let second = arrive(&mut unacked, EntryId(7, 2), 3, &[]);
    assert_eq!(boundary(first[1].1), second[0].1);
    assert_eq!(boundary(second[0].1), second[0].1);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Whereabouts {
    Broker(Option<u32>),
    Pipeline(Position),
    Settled,
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn each_message_is_in_one_place_until_all_are_settled(
        steps in prop::collection::vec((0..3u32, 0..4usize), 0..80),
    ) {
        use Whereabouts::*;
        let mut unacked = Unacked::default();
        let mut model = [Broker(None); 4];
        let mut latest = None;
        for (attempts, (action, index)) in (0..).zip(steps) {
            match (action, model[index]) {
                (0, _) => {
                    for (index, position, attempts) in arrive(&mut unacked, ID, 4, &[]) {
                        prop_assert_eq!(model[index], Broker(attempts));
                        prop_assert!(latest.replace(position) < Some(position));
                        model[index] = Pipeline(position);
                    }
                    prop_assert!(!model.iter().any(|it| matches!(it, Broker(_))));
                }
                (1, Pipeline(position)) => {
                    unacked.hand_back(position, standing(attempts, 0));
                    model[index] = Broker(Some(attempts));
                }
                (2, Pipeline(position)) => {
                    unacked.settle(&[position]);
                    model[index] = Settled;
                }
                _ => drop(unacked.take_due(Time(0))),
            }
            let done = model == [Settled; 4];
            prop_assert_eq!(unacked.take_finished().len(), usize::from(done));
            if done {
                prop_assert!(unacked.is_empty());
                break;
            }
        }
    }
}
