//! Only a success tells a run of poison from an outage. So an open breaker goes on looking for one,
//! in two ways that are both bounded: probes are few and far between, and the sweep tries a limited
//! number of messages once each.

use std::time::Duration;

use super::Ticket;
use crate::message::Time;

const FIRST_GAP: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(30);

/// A service that is back sooner sees nothing but probes.
const SWEEP_AFTER: Duration = Duration::from_secs(15);
const SWEEP_GAP: Duration = Duration::from_millis(20);
/// The sweep ends after this many times the failures that opened the breaker.
const SWEEP_FACTOR: u32 = 10;
/// Openings this close together share one wait for the sweep, or the waits would add up for
/// healthy messages that are strewn among poison.
const SAME_TROUBLE: Duration = Duration::from_secs(60);

/// What an attempt says about the service behind the handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Up,
    Down,
}

/// The time between two successes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Spell(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Probe {
    /// The newest of the messages that have been tried least.
    Newest,
    /// The message that has been due the longest.
    InTurn,
}

/// What the breaker lets through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Passage {
    Free,
    Probe(Probe),
    /// The oldest untried message.
    Sweep,
}

/// Keeps an outage from using up every message's attempts.
pub(super) struct Breaker {
    threshold: Option<u32>,
    spell: Spell,
    failures: u32,
    open: Option<Open>,
    /// When it first opened in the latest trouble.
    troubled_at: Option<Time>,
}

struct Open {
    gap: Duration,
    probe_at: Time,
    next: Probe,
    /// The probe that is under way, and when it began.
    probing: Option<(Ticket, Time)>,
    sweep_at: Time,
    /// How many more first attempts may fail before the sweep ends.
    sweep_left: u32,
}

impl Open {
    fn next_probe(&self) -> Option<Time> {
        self.probing.is_none().then_some(self.probe_at)
    }

    fn next_sweep(&self, any_untried: bool) -> Option<Time> {
        (self.sweep_left > 0 && any_untried).then_some(self.sweep_at)
    }
}

impl Breaker {
    pub fn new(threshold: Option<u32>) -> Self {
        Self {
            threshold,
            spell: Spell::default(),
            failures: 0,
            open: None,
            troubled_at: None,
        }
    }

    pub fn set_threshold(&mut self, threshold: Option<u32>) {
        self.threshold = threshold;
        if threshold.is_none_or(|threshold| self.failures < threshold) {
            self.open = None;
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    #[inline]
    pub fn passage(&self, now: Time, any_untried: bool) -> Option<Passage> {
        let Some(open) = &self.open else {
            return Some(Passage::Free);
        };
        let is_due = |at: Option<Time>| at.is_some_and(|at| at <= now);
        match (
            is_due(open.next_probe()),
            is_due(open.next_sweep(any_untried)),
        ) {
            (true, false) => Some(Passage::Probe(open.next)),
            // A sweep that fills every place spaces the probes out, and works from the other end.
            (true, true) => Some(Passage::Probe(Probe::Newest)),
            (false, true) => Some(Passage::Sweep),
            (false, false) => None,
        }
    }

    /// When an open breaker will next let something through.
    pub fn next_passage(&self, any_untried: bool) -> Option<Time> {
        let open = self.open.as_ref()?;
        let times = [open.next_probe(), open.next_sweep(any_untried)];
        times.into_iter().flatten().min()
    }

    /// `ticket` has been let through.
    #[inline]
    pub fn begin(&mut self, passage: Passage, ticket: Ticket, now: Time) {
        match (&mut self.open, passage) {
            (Some(open), Passage::Probe(_)) => open.probing = Some((ticket, now)),
            (Some(open), Passage::Sweep) => open.sweep_at = now.after(SWEEP_GAP),
            _ => {}
        }
    }

    /// A probe that told nothing, because it was dropped or failed for good, costs no gap. The next
    /// goes in turn, which takes no search however many follow.
    #[inline]
    pub fn end(&mut self, ticket: Ticket) {
        if let Some(open) = &mut self.open
            && open.probing.take_if(|it| it.0 == ticket).is_some()
        {
            open.next = Probe::InTurn;
        }
    }

    pub fn end_sweep(&mut self) {
        if let Some(open) = &mut self.open {
            open.sweep_left = 0;
        }
    }

    #[inline]
    pub fn succeed(&mut self) {
        self.spell.0 = self.spell.0.wrapping_add(1);
        self.close();
    }

    /// Unlike a success, this says nothing for the messages that have failed.
    #[inline]
    pub fn close(&mut self) {
        self.failures = 0;
        self.open = None;
    }

    /// Keeps a clock that has been set back from lengthening a gap.
    pub fn keep_up_with(&mut self, now: Time) {
        if let Some(open) = &mut self.open {
            open.probe_at = open.probe_at.min(now.after(open.gap));
            open.sweep_at = open.sweep_at.min(now.after(SWEEP_AFTER));
        }
    }

    /// `last` is the spell in which this message last failed. If others have succeeded since, the
    /// fault is likely its own, and it does not help to open the breaker.
    pub fn fail(&mut self, ticket: Ticket, last: Option<Spell>, now: Time) -> Spell {
        match &mut self.open {
            Some(open) => match open.probing.take_if(|it| it.0 == ticket) {
                Some((_, began)) => {
                    open.gap = (open.gap * 2).min(LONGEST_GAP);
                    // From start to start, so that probes that time out do not space the others further.
                    open.probe_at = began.after(open.gap);
                    open.next = match open.next {
                        Probe::Newest => Probe::InTurn,
                        Probe::InTurn => Probe::Newest,
                    };
                }
                None if last.is_none() => open.sweep_left = open.sweep_left.saturating_sub(1),
                None => {}
            },
            None if last.is_none_or(|last| last == self.spell) => {
                self.failures = self.failures.saturating_add(1);
                if let Some(after) = self.threshold.filter(|&after| self.failures >= after) {
                    self.trip(after, now);
                }
            }
            None => {}
        }
        self.spell
    }

    fn trip(&mut self, after: u32, now: Time) {
        let recent = |at: &Time| (*at..at.after(SAME_TROUBLE)).contains(&now);
        let troubled_at = self.troubled_at.filter(recent).unwrap_or(now);
        self.troubled_at = Some(troubled_at);
        self.open = Some(Open {
            gap: FIRST_GAP,
            probe_at: now.after(FIRST_GAP),
            next: Probe::Newest,
            probing: None,
            sweep_at: troubled_at.after(SWEEP_AFTER),
            sweep_left: after.saturating_mul(SWEEP_FACTOR),
        });
    }
}
