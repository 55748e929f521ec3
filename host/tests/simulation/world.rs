//! One partition, read by one host after another, each on the real scheduler and commit metadata.

use std::collections::BTreeMap;

use checker::{Chains, Event, Host, Id, Sink};
use fastrand::Rng;
use reprise::broker::kafka::marks::{Mark, Marks};
use reprise::config::Order;
use reprise::message::{Assignment, KeyHash, Position, Progress, Standing, Time};
use reprise::schedule::{
    Arrival, Arrivals, BatchLimit, Health, Limits, Outcome, Scheduler, Ticket, Turn,
};

/// One host follows another, so the checker need not tell them apart.
const HOST: Host = 0;
/// Confirmations come in any order, as they do from several topics.
const SINK: Sink = Sink::Others;
const RETRIES: u32 = 3;
const FAULTY_STEPS: usize = 400;
const CALM_STEPS: usize = 20_000;

/// A mistake that the driver might make, to show that the simulation would find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    SettleBeforeConfirmation,
    IgnoreMetadata,
    ForgetAttempts,
    ForgetDueTimes,
    IgnoreKeys,
    ReleaseWithoutDraining,
}

struct Message {
    key: Option<KeyHash>,
    /// How many of its attempts fail.
    failures: u32,
}

struct Call {
    assignment: Assignment,
    turn: Turn,
    /// Each message, its attempt, and whether it follows the one before.
    messages: Vec<(Ticket, Id, u32, bool)>,
}

pub struct World {
    rng: Rng,
    bug: Option<Bug>,
    now: Time,
    order: Order,
    log: BTreeMap<Id, Message>,
    commit: (u64, String),
    metadata_limit: usize,
    pub history: Vec<Event>,

    scheduler: Scheduler<Id>,
    assignment: Assignment,
    restored: Marks,
    next: u64,
    paused: bool,
    draining: bool,
    calls: Vec<Call>,
    publishing: Vec<(Assignment, Ticket, Id)>,
}

impl World {
    pub fn new(seed: u64, bug: Option<Bug>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (keys, mut offset) = (rng.u8(1..12), 0);
        let mut log = BTreeMap::new();
        for _ in 0..rng.usize(1..60) {
            offset += rng.choice([1, 1, 1, 4]).unwrap();
            let key = (rng.u8(..10) > 0).then(|| KeyHash::of(&[rng.u8(..keys)]));
            let failures = rng.choice([0, 0, 0, 0, 1, 2, u32::MAX]).unwrap();
            log.insert(offset, Message { key, failures });
        }
        let mut world = Self {
            order: rng
                .choice([Order::Key, Order::Key, Order::Partition, Order::None])
                .unwrap(),
            metadata_limit: rng.choice([4096, 4096, 60, 0]).unwrap(),
            scheduler: Scheduler::new(limits(&mut rng)),
            rng,
            bug,
            now: Time(1_700_000_000_000),
            log,
            commit: (0, String::new()),
            history: Vec::new(),
            assignment: Assignment(0),
            restored: Marks::default(),
            next: 0,
            paused: false,
            draining: false,
            calls: Vec::new(),
            publishing: Vec::new(),
        };
        world.assign();
        world
    }

    pub fn chains(&self) -> Chains {
        let chain = |message: &Message| match self.order {
            Order::Key => message.key.map(|key| key.0),
            Order::Partition => Some(0),
            Order::None => None,
        };
        self.log
            .iter()
            .map(|(&id, message)| (id, chain(message)))
            .collect()
    }

    /// Faults, and then calm until everything is committed.
    pub fn run(&mut self) {
        for step in 0..FAULTY_STEPS + CALM_STEPS {
            match self.rng.u8(..if step < FAULTY_STEPS { 100 } else { 93 }) {
                0..20 => self.read(),
                20..40 => self.take(),
                40..60 => self.finish_call(),
                60..75 => self.confirm(),
                75..88 => self.pass_time(),
                88..93 => self.commit_progress(),
                93..95 => self.revoke(),
                95 => self.crash(),
                96 => self.lose_assignment(),
                97 => self.scheduler.set_limits(limits(&mut self.rng)),
                98 => self.now.0 += self.rng.i64(0..60_000),
                _ => {
                    self.history.push(Event::ClockSetBack { from: self.now.0 });
                    self.now.0 -= self.rng.i64(0..5_000);
                }
            }
            self.release_if_drained();
            if self.commit.0 == self.end() {
                return;
            }
        }
    }

    /// Past the last message there is a transaction marker.
    fn end(&self) -> u64 {
        self.log.keys().last().unwrap() + 2
    }

    fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    fn read_commit(&self) -> Marks {
        let (offset, metadata) = &self.commit;
        Marks::from_metadata(metadata, *offset).map_or(Marks::at(*offset), |(marks, _)| marks)
    }

    fn assign(&mut self) {
        self.assignment.0 += 1;
        self.restored = if self.has(Bug::IgnoreMetadata) {
            Marks::at(self.commit.0)
        } else {
            self.read_commit()
        };
        (self.next, self.paused, self.draining) = (self.restored.base, false, false);
        let order = if self.has(Bug::IgnoreKeys) {
            Order::None
        } else {
            self.order
        };
        self.scheduler
            .assign(self.assignment, order, Arrivals::Unordered);
    }

    fn read(&mut self) {
        self.scheduler.poll_pauses(|_, paused| self.paused = paused);
        if self.paused || self.draining {
            return;
        }
        for _ in 0..self.rng.usize(1..10) {
            let Some((&id, &Message { key, .. })) = self.log.range(self.next..).next() else {
                self.next = self.end();
                break;
            };
            self.next = id + 1;
            if let Mark::Open(mut standing) = self.restored.mark(id, key) {
                if let Some(standing) = &mut standing {
                    standing.attempts *= u32::from(!self.has(Bug::ForgetAttempts));
                    standing.due.0 *= i64::from(!self.has(Bug::ForgetDueTimes));
                }
                let arrival = Arrival {
                    position: Position(id),
                    key,
                    in_line: true,
                    standing,
                    size: 100,
                    body: id,
                };
                self.scheduler.admit(self.assignment, arrival, self.now);
            }
        }
        self.scheduler.read_to(self.assignment, Position(self.next));
    }

    fn take(&mut self) {
        self.scheduler.wake(self.now);
        let (limit, mut messages) = (
            BatchLimit {
                messages: self.rng.usize(1..8),
                bytes: 500,
            },
            Vec::new(),
        );
        let turn = self.scheduler.take_attempts(limit, self.now, |taken| {
            let attempt = taken.standing.map_or(0, |standing| standing.attempts) + 1;
            messages.push((taken.ticket, *taken.body, attempt, taken.follows));
        });
        if let Some(turn) = turn {
            for &(_, id, attempt, _) in messages.iter().filter(|(.., follows)| !follows) {
                self.history.push(Event::Started {
                    id,
                    attempt,
                    at: self.now.0,
                    host: HOST,
                });
            }
            self.calls.push(Call {
                assignment: self.assignment,
                turn,
                messages,
            });
        }
    }

    /// A call from an ended assignment is reported all the same, and must change nothing.
    fn finish_call(&mut self) {
        let Some(call) = take_any(&mut self.rng, &mut self.calls) else {
            return;
        };
        let (mut held, mut events, count) = (false, Vec::new(), call.messages.len());
        for (ticket, id, attempt, follows) in call.messages {
            held &= follows;
            if held {
                self.scheduler.finish(
                    ticket,
                    Outcome::Untouched {
                        alone: self.rng.u8(..8) == 0,
                    },
                    self.now,
                );
                continue;
            }
            if follows {
                events.push(Event::Started {
                    id,
                    attempt,
                    at: self.now.0,
                    host: HOST,
                });
            }
            let fails = attempt <= self.log[&id].failures;
            self.scheduler.observe(
                ticket,
                if fails { Health::Down } else { Health::Up },
                self.now,
            );
            held = fails && attempt <= RETRIES;
            let outcome = if held {
                let due = Time(self.now.0 + self.rng.i64(0..3_000));
                events.push(Event::Failed { id, due: due.0 });
                Outcome::Wait(Box::new(Standing {
                    attempts: attempt,
                    due,
                    ..Standing::default()
                }))
            } else if self.rng.bool() {
                events.extend([
                    Event::Finished { id, sink: SINK },
                    Event::Stored { id, sink: SINK },
                ]);
                Outcome::Done
            } else {
                events.push(Event::Finished { id, sink: SINK });
                self.publishing.push((call.assignment, ticket, id));
                if self.has(Bug::SettleBeforeConfirmation) {
                    Outcome::Done
                } else {
                    Outcome::Publishing
                }
            };
            self.scheduler.finish(ticket, outcome, self.now);
        }
        self.scheduler.end_turn(call.turn, count);
        if call.assignment == self.assignment || self.has(Bug::ReleaseWithoutDraining) {
            self.history.extend(events);
        }
    }

    /// A publish that fails is one that is confirmed much later.
    fn confirm(&mut self) {
        if let Some((assignment, ticket, id)) = take_any(&mut self.rng, &mut self.publishing) {
            if assignment == self.assignment {
                self.history.push(Event::Stored { id, sink: SINK });
            }
            self.scheduler.confirm(ticket);
        }
    }

    fn pass_time(&mut self) {
        let wake = self
            .scheduler
            .next_wake(self.now)
            .filter(|_| self.rng.bool());
        self.now = wake
            .unwrap_or(Time(self.now.0 + self.rng.i64(0..50)))
            .max(self.now);
    }

    fn commit_progress(&mut self) {
        if let Some(progress) = self.scheduler.poll_progress().pop() {
            self.write_commit(progress, self.metadata_limit);
        }
    }

    fn write_commit(&mut self, progress: Progress, limit: usize) {
        let marks = self.restored.after(progress);
        let metadata = marks.to_metadata(limit, None);
        self.commit = (marks.base, metadata.text);
        let read = self.read_commit();
        let is_settled = |(id, message): &(&Id, &Message)| {
            **id < read.base || read.mark(**id, message.key) == Mark::Settled
        };
        let settled = self
            .log
            .iter()
            .filter(is_settled)
            .map(|(&id, _)| id)
            .collect();
        self.history.push(Event::Committed {
            settled,
            cut: (!metadata.is_whole).then_some(read.reach),
        });
    }

    fn revoke(&mut self) {
        self.draining = true;
        self.scheduler.drain(&[(self.assignment, Position(0))]);
    }

    /// A hand-over has the progress topic, so nothing is cut.
    fn release_if_drained(&mut self) {
        if self.draining
            && (self.scheduler.is_drained(self.assignment) || self.has(Bug::ReleaseWithoutDraining))
        {
            let progress = self.scheduler.end(&[self.assignment]).remove(0);
            self.write_commit(progress, usize::MAX);
            self.assign();
        }
    }

    fn crash(&mut self) {
        self.calls.clear();
        self.publishing.clear();
        self.scheduler = Scheduler::new(limits(&mut self.rng));
        self.history.push(Event::Crashed { host: HOST });
        self.assign();
    }

    fn lose_assignment(&mut self) {
        self.scheduler.end(&[self.assignment]);
        self.history.push(Event::Crashed { host: HOST });
        self.assign();
    }
}

fn limits(rng: &mut Rng) -> Limits {
    Limits {
        buffer: rng.choice([2_000, 1 << 20]).unwrap(),
        rate: rng.choice([None, None, Some(50.0)]).unwrap(),
        breaker: rng.choice([None, Some(3), Some(100)]).unwrap(),
    }
}

fn take_any<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(rng.usize(..items.len())))
}
