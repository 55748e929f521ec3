//! Calls the filters and the handler on a batch, and reads their answers.

use std::borrow::Cow;

use reprise_frames::{Malformed, Reader, Reply, Verdict};

use super::attempt::Batch;
use super::outputs::{Listed, MOST_BYTES, Outputs};
use super::work::Work;
use crate::message::{Failure, Frame, Time, failure, kind};
use crate::plugin::Plugin;
use crate::schedule::Health;

/// What the plugins made of a message.
pub(super) enum Fate {
    Undecided,
    Untouched { alone: bool },
    Dropped { filter: usize },
    Deferred(Time),
    Rejected(Box<Failure>),
    Handled { outputs: u32 },
    Failed(Box<Failure>),
}

impl Fate {
    pub fn frees_key(&self) -> bool {
        matches!(self, Self::Handled { .. } | Self::Dropped { .. })
    }

    /// Permanent failures, traps and a lack of memory are the message's fault, not an outage.
    pub fn health(&self) -> Option<Health> {
        let Self::Failed(failure) = self else {
            return None;
        };
        let own = failure.permanent || [kind::TRAP, kind::MEMORY].contains(&failure.kind.as_str());
        (!own).then_some(Health::Down)
    }
}

/// A batch on its way through one version's plugins.
pub(super) struct Run<'a> {
    batch: &'a Batch,
    work: &'a Work,
    pub fates: Vec<Fate>,
    pub outputs: Outputs,
    pub calls: usize,
}

impl<'a> Run<'a> {
    pub async fn through(batch: &'a Batch, work: &'a Work) -> Self {
        let fates = batch.items.iter().map(|_| Fate::Undecided).collect();
        let mut run = Self {
            batch,
            work,
            fates,
            outputs: Outputs::default(),
            calls: 0,
        };
        for (index, filter) in work.plan.filters.iter().enumerate() {
            let (frames, chosen) = run.undecided();
            let result = match call(filter, &frames, &chosen).await {
                Ok(answers) => run
                    .read_verdicts(index, &chosen, &answers)
                    .map_err(malformed),
                Err(fault) => Err(fault),
            };
            run.conclude(&chosen, result);
        }
        let (frames, chosen) = run.undecided();
        run.calls = chosen.len();
        let result = match call(&work.plan.handler, &frames, &chosen).await {
            Ok(answers) => run.read_replies(&chosen, &answers).await.map_err(malformed),
            Err(fault) => Err(fault),
        };
        run.conclude(&chosen, result);
        run
    }

    /// The frames of the messages that are still in play, and their indices.
    fn undecided(&self) -> (Cow<'a, [u8]>, Vec<usize>) {
        let Batch { frames, items } = self.batch;
        let in_play = |&index: &usize| matches!(self.fates[index], Fate::Undecided);
        let mut chosen = Vec::with_capacity(items.len());
        chosen.extend((0..items.len()).filter(in_play));
        if chosen.len() == items.len() {
            return (frames.into(), chosen);
        }
        let (mut packed, mut chain_in_play) = (Vec::new(), false);
        for (index, item) in items.iter().enumerate() {
            chain_in_play &= item.follows;
            if in_play(&index) {
                let attempt = item.attempts.saturating_add(1);
                Frame::copy(
                    &frames[item.span.clone()],
                    attempt,
                    chain_in_play,
                    &mut packed,
                );
                chain_in_play = true;
            }
        }
        (packed.into(), chosen)
    }

    fn read_verdicts(
        &mut self,
        filter: usize,
        chosen: &[usize],
        answers: &[u8],
    ) -> Result<(), Malformed> {
        let mut answers = Reader::new(answers);
        for &index in chosen {
            self.fates[index] = match Verdict::read(&mut answers)? {
                Verdict::Pass => continue,
                Verdict::Drop => Fate::Dropped { filter },
                Verdict::Defer(until) => Fate::Deferred(Time(until)),
                Verdict::Reject(mut failure) => {
                    self.work.plan.filters[filter].tidy(&mut failure);
                    Fate::Rejected(failure)
                }
            };
        }
        answers.is_empty().then_some(()).ok_or(Malformed)
    }

    async fn read_replies(&mut self, chosen: &[usize], answers: &[u8]) -> Result<(), Malformed> {
        let (work, handler) = (self.work, &self.work.plan.handler);
        let mut outputs = Outputs::expecting(chosen.len(), answers.len() + 16 * chosen.len());
        let (mut answers, mut chosen, mut held) =
            (Reader::new(answers), chosen.iter().peekable(), false);
        for (index, item) in self.batch.items.iter().enumerate() {
            held &= item.follows;
            if chosen.next_if_eq(&&index).is_none() {
                continue;
            }
            let fate = match Reply::read(&mut answers)? {
                Reply::Handled { outputs: count } => {
                    let listed = Listed::read(&mut answers, count)?;
                    if outputs.size() > MOST_BYTES {
                        (self.fates[index], held) = (Fate::Untouched { alone: true }, true);
                        continue;
                    }
                    outputs.sender = index;
                    let added = match count > 0 && !held {
                        true => {
                            outputs
                                .add_all(work, handler, &self.batch.frame(item), listed)
                                .await
                        }
                        false => Ok(()),
                    };
                    added.map_or_else(
                        |unfit| Fate::Failed(Box::new(unfit.into())),
                        |()| Fate::Handled { outputs: count },
                    )
                }
                Reply::Failed(failure) => Fate::Failed(failure),
                Reply::Skipped if held => Fate::Untouched { alone: false },
                Reply::Skipped => return Err(Malformed),
            };
            held |= !fate.frees_key();
            self.fates[index] = fate;
            if let Fate::Failed(failure) = &mut self.fates[index] {
                handler.tidy(failure);
            }
        }
        answers.is_empty().then_some(()).ok_or(Malformed)?;
        self.outputs = outputs;
        Ok(())
    }

    /// Ends one plugin's part. A fault is charged only to a message that had the call to itself; the
    /// others are run again, one by one. Whatever follows a message that holds its key is undone.
    fn conclude(&mut self, chosen: &[usize], result: Result<(), Failure>) {
        match (result, chosen) {
            (Ok(()), _) => {}
            (Err(fault), &[culprit]) => self.fates[culprit] = Fate::Failed(Box::new(fault)),
            (Err(_), _) => chosen
                .iter()
                .for_each(|&index| self.fates[index] = Fate::Untouched { alone: true }),
        }
        let mut held = false;
        for (item, fate) in self.batch.items.iter().zip(&mut self.fates) {
            held &= item.follows;
            if held && !matches!(fate, Fate::Untouched { .. }) {
                *fate = Fate::Untouched { alone: false };
            }
            held |= !fate.frees_key() && !matches!(fate, Fate::Undecided);
        }
    }
}

async fn call(plugin: &Plugin, frames: &[u8], chosen: &[usize]) -> Result<Vec<u8>, Failure> {
    match chosen.len() {
        0 => Ok(Vec::new()),
        count => plugin.answer(frames, count).await,
    }
}

fn malformed(why: Malformed) -> Failure {
    failure(
        kind::TRAP,
        format!("the plugin's answer is unreadable: {why}"),
    )
}
