//! A bad history of each kind, beside the good one that it is closest to.

use checker::Event::*;
use checker::Violation::*;
use checker::{Event, Host, Id, Rules, Sink, Violation, Waiting, check};

const OUTPUT: Sink = Sink::Output;
const COPIES: Rules = Rules {
    waiting: Waiting::OnCopy,
    counts_stay_on_host: false,
};

/// Of two messages with one key.
fn judge_by(rules: Rules, history: &[&[Event]]) -> Result<(), Violation> {
    let chains = [(0, Some(7)), (1, Some(7))].into();
    check(&chains, rules, &history.concat()).map(drop)
}

fn judge(history: &[&[Event]]) -> Result<(), Violation> {
    judge_by(Rules::default(), history)
}

fn start_on(host: Host, id: Id, attempt: u32, at: i64) -> Event {
    Started {
        id,
        attempt,
        at,
        host,
    }
}

fn start(id: Id, attempt: u32, at: i64) -> Event {
    start_on(0, id, attempt, at)
}

fn call(id: Id) -> [Event; 2] {
    [start(id, 1, 0), Finished { id, sink: OUTPUT }]
}

fn store(id: Id) -> [Event; 1] {
    [Stored { id, sink: OUTPUT }]
}

fn handle(id: Id) -> Vec<Event> {
    [&call(id)[..], &store(id)].concat()
}

fn fail(id: Id) -> [Event; 2] {
    [start(id, 1, 0), Failed { id, due: 100 }]
}

fn commit(settled: &[Id]) -> [Event; 1] {
    [Committed {
        settled: settled.into(),
        cut: None,
    }]
}

fn crash(host: Host) -> [Event; 1] {
    [Crashed { host }]
}

fn copy(id: Id) -> Event {
    Copied {
        id,
        attempts: 1,
        hold: 0,
    }
}

/// The verdict on a history that breaks no promise, but is not over.
const UNFINISHED: Result<(), Violation> = Err(NeverSettled(0));

#[test]
fn a_crash_may_repeat_what_was_not_committed() {
    let history = [
        &handle(0)[..],
        &crash(0),
        &handle(0),
        &handle(1),
        &commit(&[0, 1]),
    ];
    assert_eq!(judge(&history), Ok(()));
}

#[test]
fn a_crash_may_not_repeat_what_was_committed_or_acknowledged() {
    for settle in [commit(&[0]), [Acknowledged { id: 0 }]] {
        let history = [&handle(0)[..], &settle, &crash(0), &handle(0)];
        assert_eq!(judge(&history), Err(Repeated(0)));
    }
}

#[test]
fn a_hand_over_or_another_hosts_crash_may_repeat_nothing() {
    let after = |events: &[Event]| judge(&[&handle(0), events, &handle(0)]);
    assert_eq!(after(&[HandedOver { host: 0 }]), Err(Repeated(0)));
    assert_eq!(after(&crash(1)), Err(Repeated(0)));
    assert_eq!(
        after(&[HandedOver { host: 0 }, Crashed { host: 1 }]),
        UNFINISHED
    );
}

#[test]
fn only_a_crash_may_repeat_a_publish() {
    assert_eq!(judge(&[&handle(0), &store(0)]), Err(Repeated(0)));
    assert_eq!(judge(&[&handle(0), &crash(0), &store(0)]), UNFINISHED);
}

#[test]
fn settling_before_the_output_is_stored_is_a_loss() {
    assert_eq!(judge(&[&call(0), &commit(&[0])]), Err(Lost(0)));
    assert_eq!(judge(&[&call(0), &[Acknowledged { id: 0 }]]), Err(Lost(0)));
}

#[test]
fn a_stored_copy_stands_in_for_its_message() {
    let (copy, ack) = ([copy(0)], [Acknowledged { id: 0 }]);
    assert_eq!(judge_by(COPIES, &[&fail(0), &copy, &ack]), UNFINISHED);
    assert_eq!(judge_by(COPIES, &[&fail(0), &ack, &copy]), Err(Lost(0)));
    assert_eq!(
        judge_by(COPIES, &[&fail(0), &copy, &ack, &ack]),
        Err(Lost(0))
    );
    assert_eq!(
        judge_by(COPIES, &[&fail(0), &copy, &copy]),
        Err(Repeated(0))
    );
}

#[test]
fn a_crash_keeps_the_count_of_a_copy_that_has_replaced_its_message() {
    let after =
        |events: &[Event]| judge_by(COPIES, &[&fail(0), events, &crash(0), &[start(0, 1, 100)]]);
    assert_eq!(
        after(&[copy(0), Acknowledged { id: 0 }]),
        Err(Miscounted(0))
    );
    assert_eq!(after(&[copy(0)]), UNFINISHED);
}

#[test]
fn a_crash_may_repeat_an_unacknowledged_message_whose_copy_another_host_has_run() {
    let elsewhere = [
        copy(0),
        start_on(1, 0, 2, 100),
        Finished {
            id: 0,
            sink: OUTPUT,
        },
    ];
    let after = |events: &[Event]| judge_by(COPIES, &[&fail(0), &elsewhere, events, &fail(0)]);
    assert_eq!(after(&crash(0)), UNFINISHED);
    assert_eq!(after(&[]), Err(Repeated(0)));
}

#[test]
fn a_stray_attempt_excuses_a_repeat_but_not_a_loss() {
    let stray = [Strayed {
        id: 0,
        finished: Some(OUTPUT),
    }];
    assert_eq!(
        judge(&[&handle(0), &stray, &store(0), &handle(0)]),
        UNFINISHED
    );
    assert_eq!(judge(&[&stray, &[Acknowledged { id: 0 }]]), Err(Lost(0)));
}

#[test]
fn a_result_needs_a_message_and_an_attempt_that_called_for_it() {
    let letter = [Stored {
        id: 0,
        sink: Sink::DeadLetters,
    }];
    assert_eq!(judge(&[&fail(0), &letter]), Err(Invented(0)));
    assert_eq!(judge(&[&call(0), &letter]), Err(Invented(0)));
    assert_eq!(judge(&[&store(9)]), Err(Invented(9)));
}

#[test]
fn a_key_may_not_overtake_or_overlap_itself() {
    assert_eq!(judge(&[&handle(1)]), Err(Overtook(1)));
    assert_eq!(
        judge(&[&[start(0, 1, 0), start(1, 1, 0)]]),
        Err(Overlapped(1))
    );
    assert_eq!(
        judge(&[&call(0), &call(1), &store(1), &store(0)]),
        Err(Overtook(1))
    );
}

#[test]
fn a_waiting_message_holds_its_key_unless_it_steps_out_of_line() {
    assert_eq!(judge(&[&fail(0), &handle(1)]), Err(Overtook(1)));
    assert_eq!(judge_by(COPIES, &[&fail(0), &handle(1)]), UNFINISHED);
}

#[test]
fn a_retry_may_not_be_early_or_miscounted() {
    let after_failure = |retry| judge(&[&fail(0), &[retry]]);
    assert_eq!(after_failure(start(0, 2, 100)), UNFINISHED);
    assert_eq!(after_failure(start(0, 2, 99)), Err(Early(0)));
    assert_eq!(after_failure(start(0, 1, 100)), Err(Miscounted(0)));
    assert_eq!(after_failure(start_on(1, 0, 1, 100)), Err(Miscounted(0)));
}

#[test]
fn a_count_that_stays_on_its_host_may_start_again_only_on_another() {
    let rules = Rules {
        counts_stay_on_host: true,
        ..Rules::default()
    };
    let after_failure = |retry| judge_by(rules, &[&fail(0), &[retry]]);
    assert_eq!(after_failure(start_on(1, 0, 1, 0)), UNFINISHED);
    assert_eq!(after_failure(start_on(1, 0, 3, 0)), Err(Miscounted(0)));
    assert_eq!(after_failure(start_on(0, 0, 1, 100)), Err(Miscounted(0)));
}

#[test]
fn everything_must_be_settled_in_the_end() {
    assert_eq!(judge(&[&handle(0), &commit(&[0])]), Err(NeverSettled(1)));
}
