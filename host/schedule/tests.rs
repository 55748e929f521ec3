//! Order, counts and commits under faults are the simulation's to test, in host/tests/simulation.

use super::*;

const ONE: Assignment = Assignment(1);
const TWO: Assignment = Assignment(2);
const UNLIMITED: Limits = Limits {
    buffer: 1 << 20,
    rate: None,
    breaker: None,
};

/// A scheduler whose bodies are their positions, with a clock.
struct Rig {
    scheduler: Scheduler<u64>,
    now: Time,
    admitted: u64,
}

impl Rig {
    fn new(limits: Limits) -> Self {
        let mut scheduler = Scheduler::new(limits);
        scheduler.assign(ONE, Order::Key, Arrivals::Unordered);
        scheduler.assign(TWO, Order::Key, Arrivals::Unordered);
        Self {
            scheduler,
            now: Time(1_000_000),
            admitted: 0,
        }
    }

    /// One message for each character, which is its key.
    fn admit(&mut self, assignment: Assignment, keys: &str) {
        for key in keys.bytes() {
            let (body, key) = (self.admitted, Some(KeyHash(key.into())));
            let arrival = Arrival {
                position: Position(body),
                key,
                in_line: true,
                standing: None,
                size: 1000,
                body,
            };
            self.scheduler.admit(assignment, arrival, self.now);
            self.admitted += 1;
        }
    }

    /// Runs one batch, in which the messages that `fails` picks wait for 100 ms.
    fn run(&mut self, messages: usize, fails: impl Fn(u64) -> bool) -> Vec<u64> {
        let (limit, mut batch) = (
            BatchLimit {
                messages,
                bytes: usize::MAX,
            },
            Vec::new(),
        );
        self.scheduler.wake(self.now);
        let turn = self.scheduler.take_attempts(limit, self.now, |it| {
            batch.push((it.ticket, *it.body, it.follows))
        });
        let (mut ran, mut held) = (Vec::new(), false);
        for (ticket, body, follows) in batch {
            held &= follows;
            let mut outcome = Outcome::Untouched { alone: false };
            if !held {
                held = fails(body);
                let wait = Standing {
                    attempts: 1,
                    due: Time(self.now.0 + 100),
                    ..Standing::default()
                };
                let health;
                (outcome, health) = if held {
                    (Outcome::Wait(Box::new(wait)), Health::Down)
                } else {
                    (Outcome::Done, Health::Up)
                };
                self.scheduler.observe(ticket, health, self.now);
                ran.push(body);
            }
            self.scheduler.finish(ticket, outcome, self.now);
        }
        turn.into_iter()
            .for_each(|turn| self.scheduler.end_turn(turn, ran.len()));
        ran
    }

    /// Sleeps as the driver would until something runs. Returns it, and how long that took.
    fn run_next(&mut self, fails: impl Fn(u64) -> bool) -> (u64, i64) {
        let began = self.now;
        loop {
            if let Some(&ran) = self.run(1, &fails).first() {
                return (ran, self.now.0 - began.0);
            }
            self.now = self
                .scheduler
                .next_wake(self.now)
                .expect("something is to come");
        }
    }

    fn pauses(&mut self) -> Vec<(Assignment, bool)> {
        let mut changes = Vec::new();
        self.scheduler
            .poll_pauses(|assignment, paused| changes.push((assignment, paused)));
        changes
    }
}

#[test]
fn a_waiting_message_holds_back_only_its_own_key() {
    let mut rig = Rig::new(UNLIMITED);
    rig.admit(ONE, "abab");
    assert_eq!(rig.run(10, |body| body == 0), [0, 1, 3]);
    rig.now.0 += 99;
    assert_eq!(rig.run(10, |_| false), [0u64; 0]);
    rig.now.0 += 1;
    assert_eq!(rig.run(10, |_| false), [0, 2]);
}

#[test]
fn a_message_marked_alone_shares_no_batch() {
    let mut rig = Rig::new(UNLIMITED);
    rig.admit(ONE, "aab");
    let (limit, mut tickets) = (
        BatchLimit {
            messages: 10,
            bytes: usize::MAX,
        },
        Vec::new(),
    );
    let turn = rig
        .scheduler
        .take_attempts(limit, rig.now, |it| tickets.push(it.ticket));
    for ticket in tickets {
        rig.scheduler
            .finish(ticket, Outcome::Untouched { alone: true }, rig.now);
    }
    rig.scheduler.end_turn(turn.unwrap(), 3);
    rig.admit(ONE, "cd");
    let batches: Vec<_> = (0..4).map(|_| rig.run(10, |_| false)).collect();
    assert_eq!(batches, [vec![0], vec![2], vec![3, 4], vec![1]]);
}

#[test]
fn the_rate_spaces_calls_evenly() {
    let mut rig = Rig::new(Limits {
        rate: Some(10.0),
        ..UNLIMITED
    });
    rig.admit(ONE, "abcde");
    let gaps: Vec<_> = (0..5).map(|_| rig.run_next(|_| false).1).collect();
    assert_eq!(gaps, [0, 98, 100, 100, 100]);
}

#[test]
fn an_open_breaker_alternates_its_probes_at_growing_gaps() {
    let mut rig = Rig::new(Limits {
        breaker: Some(2),
        ..UNLIMITED
    });
    rig.admit(ONE, "abcdefgh");
    assert_eq!(rig.run(2, |_| true), [0, 1]);
    let probes: Vec<_> = (0..3)
        .map(|_| rig.run_next(|_| true))
        .map(|(ran, gap)| (ran, gap / 1000))
        .collect();
    assert_eq!(probes, [(7, 1), (0, 2), (6, 4)]);

    rig.run_next(|_| false);
    assert_eq!(rig.run(10, |_| false).len(), 7, "one success closes it");
}

#[test]
fn a_breaker_that_stays_open_sweeps_ten_times_its_threshold_and_then_only_probes() {
    let mut rig = Rig::new(Limits {
        breaker: Some(1),
        ..UNLIMITED
    });
    rig.admit(ONE, "abcdefghijklmnopqrstuvwxyz");
    let calls: Vec<_> = (0..18).map(|_| rig.run_next(|_| true)).collect();
    let (ran, gaps): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
    assert_eq!(ran[..15], [0, 25, 0, 24, 1, 25, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    assert_eq!(gaps[..5].iter().sum::<i64>() / 1000, 15);
    assert_eq!(gaps[7..15], [21; 8]);
    assert_eq!(
        Vec::from_iter(gaps[15..].iter().map(|gap| gap / 1000)),
        [15, 30, 30]
    );
}

#[test]
fn retries_and_untried_messages_take_turns() {
    let mut rig = Rig::new(UNLIMITED);
    rig.admit(ONE, "abcdef");
    rig.run(3, |_| true);
    rig.now.0 += 100;
    let ran: Vec<_> = (0..6).map(|_| rig.run_next(|_| false).0).collect();
    assert_eq!(ran, [0, 3, 1, 4, 2, 5]);
}

#[test]
fn retries_of_poison_do_not_open_the_breaker_while_others_succeed() {
    let mut rig = Rig::new(Limits {
        breaker: Some(3),
        ..UNLIMITED
    });
    rig.admit(ONE, "abcdefgh");
    rig.run(10, |body| body % 2 == 0);
    rig.now.0 += 100;
    assert_eq!(rig.run(10, |_| true).len(), 4);
    assert!(!rig.scheduler.breaker_is_open());
    rig.now.0 += 100;
    rig.run(10, |_| true);
    assert!(
        rig.scheduler.breaker_is_open(),
        "nothing has succeeded since their last failures"
    );
}

#[test]
fn a_partition_that_fills_the_buffer_pauses_alone_until_it_has_room() {
    let mut rig = Rig::new(Limits {
        buffer: 100_000,
        ..UNLIMITED
    });
    rig.admit(ONE, &"a".repeat(70));
    rig.admit(TWO, "b");
    assert_eq!(rig.pauses(), []);
    rig.admit(ONE, "aaaaa");
    assert_eq!(rig.pauses(), [(ONE, true)]);
    assert!(rig.scheduler.has_room());
    rig.run(5, |_| false);
    assert_eq!(rig.pauses(), []);
    rig.run(20, |_| false);
    assert_eq!(rig.pauses(), [(ONE, false)]);
}

#[test]
fn a_drain_runs_only_what_comes_before_its_limit() {
    let mut rig = Rig::new(UNLIMITED);
    rig.admit(ONE, "abac");
    rig.admit(TWO, "d");
    rig.scheduler.drain(&[(ONE, Position(2))]);
    assert!(!rig.scheduler.is_drained(ONE));
    assert_eq!(rig.run(10, |_| false), [0, 1, 4]);
    assert!(rig.scheduler.is_drained(ONE));
    assert_eq!(rig.scheduler.end(&[ONE])[0].unsettled.len(), 2);
    assert_eq!(rig.scheduler.held, 0);
}

#[test]
fn partitions_that_all_exceed_their_share_take_turns_without_pausing() {
    let mut rig = Rig::new(Limits {
        buffer: 100_000,
        ..UNLIMITED
    });
    rig.admit(ONE, &"a".repeat(37));
    rig.admit(TWO, &"b".repeat(37));
    assert_eq!(rig.pauses(), []);
    assert!(!rig.scheduler.has_room());
    rig.run(1, |_| false);
    assert!(rig.scheduler.has_room());
}

#[test]
fn after_a_failure_a_key_takes_more_of_a_batch_only_as_it_succeeds() {
    let mut rig = Rig::new(UNLIMITED);
    rig.admit(ONE, &"a".repeat(100));
    rig.run(100, |body| body == 0);
    rig.now.0 += 100;
    let sizes = [(); 4].map(|()| rig.run(100, |_| false).len());
    assert_eq!(sizes, [2, 4, 8, 16]);
}

#[test]
fn a_clock_that_is_set_back_does_not_hold_up_the_rate_or_the_breaker() {
    let mut rig = Rig::new(Limits {
        rate: Some(1.0),
        breaker: Some(1),
        ..UNLIMITED
    });
    rig.admit(ONE, "ab");
    rig.run_next(|_| true);
    assert!(rig.scheduler.breaker_is_open());
    rig.now.0 -= 900_000;
    assert_eq!(rig.run_next(|_| false), (1, 1001));
}

#[test]
fn a_message_that_is_no_longer_stuck_is_not_skipped() {
    let mut rig = Rig::new(UNLIMITED);
    rig.admit(ONE, "a");
    let (limit, mut tickets) = (
        BatchLimit {
            messages: 1,
            bytes: 1,
        },
        Vec::new(),
    );
    let _turn = (rig.scheduler).take_attempts(limit, rig.now, |it| tickets.push(it.ticket));
    rig.scheduler
        .finish(tickets[0], Outcome::Publishing, rig.now);
    assert_eq!(rig.scheduler.discard(tickets, rig.now), (vec![], vec![]));
}
