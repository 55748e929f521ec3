//! Plays a history back, and stops at the first broken promise.

use std::collections::{BTreeMap, BTreeSet};

use crate::message::{Message, Verdict, require};
use crate::{Chains, Event, Id, Rules, Sink, Violation};

/// How much a history that kept the promises held, and how much of it faults excused.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub messages: usize,
    pub attempts: usize,
    /// Messages with more than one output or dead letter.
    pub repeated: usize,
    /// Messages that a crash or a lost assignment caught unsettled.
    pub disturbed: usize,
    /// Those of them that were from then on judged only for loss, invention and progress.
    pub forked: usize,
}

#[derive(Default)]
struct Chain {
    /// Its messages that later ones must wait for.
    holding: BTreeSet<Id>,
    running: usize,
    last_output: Option<Id>,
}

struct Judge {
    rules: Rules,
    messages: BTreeMap<Id, Message>,
    chains: BTreeMap<u64, Chain>,
    /// Begun, and not acknowledged: all that a crash can touch.
    open: BTreeSet<Id>,
}

pub fn check(chains: &Chains, rules: Rules, history: &[Event]) -> Result<Summary, Violation> {
    let mut judge = Judge::new(chains, rules);
    history.iter().try_for_each(|event| judge.hear(event))?;
    for (&id, message) in &judge.messages {
        require(message.settled, Violation::NeverSettled(id))?;
    }
    let count = |is: fn(&Message) -> bool| judge.messages.values().filter(|it| is(it)).count();
    let is_attempt = |it: &&Event| matches!(it, Event::Started { .. } | Event::Strayed { .. });
    Ok(Summary {
        messages: chains.len(),
        attempts: history.iter().filter(is_attempt).count(),
        repeated: count(|it| it.results() > 1),
        disturbed: count(|it| it.disturbed),
        forked: count(|it| it.forked),
    })
}

impl Judge {
    fn new(all: &Chains, rules: Rules) -> Self {
        let mut chains = BTreeMap::<_, Chain>::new();
        for (&id, &chain) in all {
            if let Some(chain) = chain {
                chains.entry(chain).or_default().holding.insert(id);
            }
        }
        let messages = all.iter().map(|(&id, &it)| (id, Message::new(id, it)));
        Self {
            rules,
            messages: messages.collect(),
            chains,
            open: BTreeSet::new(),
        }
    }

    fn hear(&mut self, event: &Event) -> Verdict {
        let rules = self.rules;
        match *event {
            Event::Started {
                id,
                attempt,
                at,
                host,
            } => {
                self.change(id, |it| it.start(attempt, at, host, rules))??;
                self.open.insert(id);
                if let Some(chain) = self.line_of(id) {
                    require(chain.running == 1, Violation::Overlapped(id))?;
                    let is_first = chain.holding.first().is_none_or(|&first| first >= id);
                    require(is_first, Violation::Overtook(id))?;
                }
            }
            Event::Failed { id, due } => self.change(id, |it| it.fail(due, rules))?,
            Event::Finished { id, sink } => self.change(id, |it| it.finish(sink))?,
            Event::Strayed { id, finished } => self.change(id, |it| it.stray(finished))?,
            Event::Stored { id, sink } => self.store(id, sink)?,
            Event::Copied { id, attempts, hold } => {
                self.change(id, |it| it.copy(attempts, hold))??;
            }
            Event::Acknowledged { id } => {
                if self.change(id, |it| it.acknowledge().map(|()| it.settled))?? {
                    self.open.remove(&id);
                }
            }
            Event::Committed { ref settled, cut } => self.commit(settled, cut)?,
            Event::ClockSetBack { from } => {
                for message in self.messages.values_mut().filter(|it| it.live.due <= from) {
                    message.live.due = 0;
                }
            }
            Event::HandedOver { host } => self.change_open(|it| {
                it.holder.take_if(|holder| *holder == host);
            })?,
            Event::Crashed { host } => self.change_open(|it| {
                if it.holder.is_none_or(|holder| holder == host) {
                    it.crash(rules);
                }
            })?,
        }
        Ok(())
    }

    /// Only a message's first result has a place in the order. Any other is a repeat.
    fn store(&mut self, id: Id, sink: Sink) -> Verdict {
        let results = self.change(id, |it| it.store(sink).map(|()| it.results()))??;
        if let (Sink::Output, 1, Some(chain)) = (sink, results, self.line_of(id))
            && let Some(last) = chain.last_output.replace(id)
        {
            require(last < id, Violation::Overtook(last))?;
        }
        Ok(())
    }

    fn commit(&mut self, settled: &[Id], cut: Option<Id>) -> Verdict {
        let mut unfinished_chains = BTreeSet::new();
        for (&id, message) in &mut self.messages {
            let is_safe = message.is_done() && !unfinished_chains.contains(&message.chain);
            if !is_safe && message.chain.is_some() {
                unfinished_chains.insert(message.chain);
            }
            message.commit(cut.is_some_and(|cut| id >= cut), is_safe);
            message.settled = false;
        }
        settled
            .iter()
            .try_for_each(|&id| self.change(id, Message::settle)?)
    }

    /// Its chain, unless it has none or has left it.
    fn line_of(&mut self, id: Id) -> Option<&mut Chain> {
        let message = &self.messages[&id];
        let chain = message.chain.filter(|_| message.is_in_line())?;
        self.chains.get_mut(&chain)
    }

    fn change_open(&mut self, how: impl Fn(&mut Message)) -> Verdict {
        let open = self.open.clone();
        open.into_iter().try_for_each(|id| self.change(id, &how))
    }

    /// Keeps the message's chain in step with it.
    fn change<T>(&mut self, id: Id, how: impl FnOnce(&mut Message) -> T) -> Result<T, Violation> {
        let message = self.messages.get_mut(&id).ok_or(Violation::Invented(id))?;
        let (held, ran) = (message.holds_its_key(), message.runs_in_line());
        let result = how(message);
        if let Some(chain) = message.chain.and_then(|it| self.chains.get_mut(&it)) {
            chain.running = chain.running + usize::from(message.runs_in_line()) - usize::from(ran);
            match (held, message.holds_its_key()) {
                (false, true) => _ = chain.holding.insert(id),
                (true, false) => _ = chain.holding.remove(&id),
                _ => {}
            }
        }
        Ok(result)
    }
}
