//! What may and must happen to one message, whatever its neighbours do.

use std::cmp::Reverse;

use crate::{Host, Id, Rules, Sink, Violation, Waiting};

pub type Verdict = Result<(), Violation>;

pub fn require(holds: bool, violation: Violation) -> Verdict {
    if holds { Ok(()) } else { Err(violation) }
}

/// What a host must know about a message.
#[derive(Clone, Copy, Default)]
pub struct Known {
    /// None where a commit does not say, and the count may have started again.
    attempts: Option<u32>,
    pub due: i64,
    running: bool,
    finished: bool,
}

pub struct Message {
    id: Id,
    pub chain: Option<u64>,
    pub live: Known,
    /// What a crash goes back to.
    durable: Known,
    highest_attempt: u32,
    /// For each [`Sink`].
    results_made: [u32; 3],
    results_stored: [u32; 3],
    latest_result_is_stored: bool,
    /// The message and its copies, less those that are acknowledged.
    records: u32,
    /// The attempts that its newest copy counts, and how long that is held.
    copy: Option<(u32, Reverse<u32>)>,
    pub settled: bool,
    last_host: Option<Host>,
    /// None if any host may hold it.
    pub holder: Option<Host>,
    stepped_out: bool,
    /// A crash caught it unsettled, so what was being published may be published again.
    pub disturbed: bool,
    /// A fault may have left it with two hosts, or as two copies. From then on it is judged only
    /// for loss, invention and progress.
    pub forked: bool,
}

impl Message {
    pub fn new(id: Id, chain: Option<u64>) -> Self {
        let untried = Known {
            attempts: Some(0),
            ..Known::default()
        };
        Self {
            id,
            chain,
            live: untried,
            durable: untried,
            highest_attempt: 0,
            results_made: [0; 3],
            results_stored: [0; 3],
            latest_result_is_stored: false,
            records: 1,
            copy: None,
            settled: false,
            last_host: None,
            holder: None,
            stepped_out: false,
            disturbed: false,
            forked: false,
        }
    }

    pub fn is_in_line(&self) -> bool {
        !self.stepped_out && !self.forked
    }

    pub fn runs_in_line(&self) -> bool {
        self.is_in_line() && self.live.running
    }

    pub fn holds_its_key(&self) -> bool {
        self.is_in_line() && !self.live.finished && self.results() == 0
    }

    pub fn results(&self) -> u32 {
        self.results_stored.iter().sum()
    }

    /// Whether a commit may call it settled.
    pub fn is_done(&self) -> bool {
        self.live.finished && self.latest_result_is_stored
    }

    pub fn start(&mut self, attempt: u32, at: i64, host: Host, rules: Rules) -> Verdict {
        if rules.counts_stay_on_host && self.last_host.is_some_and(|last| last != host) {
            (self.live.attempts, self.live.due) = (None, 0);
        }
        if !self.forked {
            let (id, known) = (self.id, self.live);
            require(!known.finished && !known.running, Violation::Repeated(id))?;
            let is_next = match known.attempts {
                Some(made) => attempt == made + 1,
                None => (1..=self.highest_attempt + 1).contains(&attempt),
            };
            require(is_next, Violation::Miscounted(id))?;
            require(at >= known.due, Violation::Early(id))?;
        }
        (self.live.attempts, self.live.running) = (attempt.checked_sub(1), true);
        self.highest_attempt = self.highest_attempt.max(attempt);
        self.last_host = Some(host);
        // While a copy runs here, what it was copied from may be unacknowledged on another host.
        self.holder = (self.records == 1).then_some(host);
        Ok(())
    }

    pub fn fail(&mut self, due: i64, rules: Rules) {
        self.live = Known {
            attempts: self.live.attempts.map(|made| made + 1),
            due,
            ..Known::default()
        };
        self.stepped_out = rules.waiting != Waiting::InLine;
    }

    pub fn finish(&mut self, sink: Sink) {
        (self.live.running, self.live.finished) = (false, true);
        self.results_made[sink as usize] += 1;
        self.latest_result_is_stored = false;
    }

    pub fn stray(&mut self, finished: Option<Sink>) {
        (self.disturbed, self.forked) = (true, true);
        finished.into_iter().for_each(|sink| self.finish(sink));
    }

    pub fn store(&mut self, sink: Sink) -> Verdict {
        let made = self.results_made[sink as usize];
        let stored = &mut self.results_stored[sink as usize];
        *stored += 1;
        self.latest_result_is_stored = true;
        require(made > 0, Violation::Invented(self.id))?;
        require(
            *stored <= made || self.disturbed,
            Violation::Repeated(self.id),
        )
    }

    /// Each copy counts more attempts than the last, or is held for less time.
    pub fn copy(&mut self, attempts: u32, hold: u32) -> Verdict {
        let copy = Some((attempts, Reverse(hold)));
        if copy <= self.copy {
            require(self.disturbed, Violation::Repeated(self.id))?;
            self.forked = true;
        }
        (self.copy, self.holder, self.settled) = (copy, None, false);
        self.records += 1;
        Ok(())
    }

    pub fn acknowledge(&mut self) -> Verdict {
        self.records -= 1;
        if self.records == 0 {
            self.settle()?;
            self.live.finished = true;
        }
        Ok(())
    }

    pub fn settle(&mut self) -> Verdict {
        self.settled = true;
        require(self.results() > 0, Violation::Lost(self.id))
    }

    /// `is_safe` says that it is done, and so is all that is before it in its chain. One that is
    /// stored ahead of an earlier one may be repeated with it.
    pub fn commit(&mut self, is_cut: bool, is_safe: bool) {
        self.durable = match is_cut || (self.live.finished && !is_safe) {
            true => Known::default(),
            false => Known {
                running: false,
                ..self.live
            },
        };
    }

    pub fn crash(&mut self, rules: Rules) {
        self.disturbed |= !self.durable.finished;
        if rules.waiting == Waiting::OnCopy && self.stepped_out {
            let Known {
                attempts,
                running,
                finished,
                ..
            } = self.live;
            let copy_says_all =
                self.copy.map(|(made, _)| made) == attempts && !running && !finished;
            self.forked |= self.records > 1 || !copy_says_all;
        } else {
            self.live = self.durable;
        }
    }
}
