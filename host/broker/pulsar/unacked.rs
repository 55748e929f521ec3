//! Turns what becomes of messages into what the broker is told about entries. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hashbrown::HashMap;
use pulsar::proto::MessageIdData;

use super::client::Partition;
use super::entry::EntryId;
use crate::broker::Visitor;
use crate::message::{Position, Standing, Time, Unsettled};

/// A position is the number of a delivery, followed by this many bits of index in its batch.
const INDEX_BITS: u32 = 20;
pub const MAX_BATCH: usize = 1 << INDEX_BITS;
/// Entries that were handed back may go to another host for good, so only this many are remembered.
/// The broker gives one consumer no more than this at a time.
const MAX_AWAY: usize = 50_000;
/// An entry that is asked for again may go to another host, which would repeat the messages that
/// this one still holds. So it waits for those, but not for ever: one of them may be stuck.
const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(25);

/// The first position, from `position` on, that is not in the middle of an entry.
pub fn boundary(position: Position) -> Position {
    Position(position.0.next_multiple_of(MAX_BATCH as u64))
}

fn delivery_of(position: Position) -> u64 {
    position.0 >> INDEX_BITS
}

fn index_of(position: Position) -> usize {
    position.0 as usize % MAX_BATCH
}

/// Whether an ack set, which has a bit for each unacknowledged message, leaves this one to do.
pub fn is_open(ack_set: &[i64], index: usize) -> bool {
    let bit = |word: &i64| word >> (index % 64) & 1 == 1;
    ack_set.is_empty() || ack_set.get(index / 64).is_some_and(bit)
}

#[derive(Default)]
pub struct Unacked {
    entries: HashMap<EntryId, Tracked>,
    /// Each time that an entry arrives is a delivery. It lasts while the pipeline holds any of it.
    deliveries: HashMap<u64, (EntryId, usize)>,
    next_delivery: u64,
    timers: BTreeSet<(Time, EntryId)>,
    /// Asked for again, and not back yet.
    away: BTreeSet<EntryId>,
    finished: Vec<(EntryId, Stamp)>,
    /// Batches with only a few messages left, which the broker is yet to hear of.
    thinned: Vec<EntryId>,
    /// What earlier consumers knew of entries that have not come again yet.
    inherited: BTreeMap<EntryId, Inherited>,
}

/// An entry's publish time. Another cluster behind the same address would use the same ids again.
pub type Stamp = u64;

struct Inherited {
    stamp: Stamp,
    /// By index. The others are settled.
    unsettled: BTreeMap<usize, Option<Box<Standing>>>,
}

struct Tracked {
    stamp: Stamp,
    states: Vec<State>,
    unsettled: usize,
    /// How many the broker counts against the consumer's limit.
    counted: usize,
    standings: BTreeMap<usize, Box<Standing>>,
    /// How many the pipeline holds.
    held: usize,
    /// When the first that was handed back is due.
    due: Option<Time>,
}

impl Tracked {
    fn new(stamp: Stamp, count: usize, inherited: Option<Inherited>) -> Self {
        let mut entry = Self {
            stamp,
            states: vec![State::WithBroker; count],
            unsettled: count,
            counted: count,
            standings: BTreeMap::new(),
            held: 0,
            due: None,
        };
        if let Some(mut inherited) = inherited {
            for (index, state) in entry.states.iter_mut().enumerate() {
                match inherited.unsettled.remove(&index) {
                    Some(standing) => entry.standings.extend(standing.map(|it| (index, it))),
                    None => (*state, entry.unsettled) = (State::Settled, entry.unsettled - 1),
                }
            }
        }
        entry
    }

    /// When to ask for it again.
    fn timer(&self) -> Option<Time> {
        let postpone = |due: Time| due.after(LONGEST_POSTPONEMENT);
        self.due
            .map(|due| if self.held > 0 { postpone(due) } else { due })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    WithBroker,
    Held,
    Settled,
}

/// The messages of one arrival that the pipeline is to get.
pub struct Delivery {
    first: Position,
    wanted: Vec<bool>,
    standings: BTreeMap<usize, Box<Standing>>,
}

impl Delivery {
    #[inline]
    pub fn take(&mut self, index: usize) -> Option<(Position, Option<Box<Standing>>)> {
        let position = Position(self.first.0 + index as u64);
        self.wanted[index].then(|| (position, self.standings.remove(&index)))
    }
}

impl Unacked {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Positions go on rising.
    pub fn forget_all(&mut self) {
        *self = Self {
            next_delivery: self.next_delivery,
            ..Self::default()
        };
    }

    /// For the consumer that follows a lost one, to which the broker sends all of these entries again.
    /// `held` is what the pipeline knew last.
    pub fn bequeath(mut self, held: Vec<Unsettled>) -> Self {
        for message in held {
            if let Some(standing) = message.standing {
                self.hand_back(message.position, standing);
            }
        }
        let mut inherited = self.inherited;
        // The oldest have most likely gone to another host.
        while inherited.len() > MAX_AWAY {
            inherited.pop_first();
        }
        for (id, mut entry) in self.entries {
            let open = (0..entry.states.len()).filter(|&it| entry.states[it] != State::Settled);
            let unsettled: BTreeMap<_, _> =
                open.map(|it| (it, entry.standings.remove(&it))).collect();
            if unsettled.len() < entry.states.len() || unsettled.values().any(Option::is_some) {
                let stamp = entry.stamp;
                inherited.insert(id, Inherited { stamp, unsettled });
            }
        }
        for (id, stamp) in self.finished {
            let unsettled = BTreeMap::new();
            inherited.insert(id, Inherited { stamp, unsettled });
        }
        Self {
            inherited,
            ..Self::default()
        }
    }

    /// Leaves out what is settled, here or going by `ack_set`, and what the pipeline still holds.
    pub fn arrive(&mut self, id: EntryId, stamp: Stamp, count: usize, ack_set: &[i64]) -> Delivery {
        self.away.remove(&id);
        let entry = self.entries.entry(id).or_insert_with(|| {
            let inherited = self.inherited.remove(&id);
            Tracked::new(stamp, count, inherited.filter(|it| it.stamp == stamp))
        });
        if let Some(timer) = entry.timer() {
            self.timers.remove(&(timer, id));
        }
        entry.due = None;
        let (mut wanted, mut held) = (vec![false; count], 0);
        for (index, (state, wanted)) in entry.states.iter_mut().zip(&mut wanted).enumerate() {
            if *state == State::WithBroker && is_open(ack_set, index) {
                (*state, *wanted) = (State::Held, true);
                held += 1;
            } else if *state == State::WithBroker {
                *state = State::Settled;
                entry.unsettled -= 1;
            }
        }
        let delivery = Delivery {
            first: Position(self.next_delivery << INDEX_BITS),
            wanted,
            standings: std::mem::take(&mut entry.standings),
        };
        entry.held += held;
        if held > 0 {
            self.deliveries.insert(self.next_delivery, (id, held));
        }
        self.next_delivery += 1;
        self.finish_if_settled(id);
        delivery
    }

    pub fn settle(&mut self, positions: &[Position]) {
        for run in positions.chunk_by(|a, b| delivery_of(*a) == delivery_of(*b)) {
            if let Some(id) = self.let_go(run, None) {
                self.finish_if_settled(id);
            }
        }
    }

    /// Keeps a message's standing until its entry comes again.
    pub fn hand_back(&mut self, at: Position, standing: Box<Standing>) {
        let Some(id) = self.let_go(&[at], Some(standing.due)) else {
            return;
        };
        let entry = self.entries.get_mut(&id).expect("it was just found");
        self.away.remove(&id);
        entry.standings.insert(index_of(at), standing);
    }

    /// Shows `visitor` the messages that were handed back, and follows it if it hastens them.
    pub fn visit(&mut self, from: &Partition, visitor: &Visitor) {
        let mut hastened = Vec::new();
        for &(timer, id) in &self.timers {
            let entry = self.entries.get_mut(&id).expect("timers have entries");
            let name = format_args!("{}@{id}:{}", from.topic, from.index);
            for (index, standing) in &mut entry.standings {
                match entry.states.len() {
                    1 => visitor(&name, standing),
                    _ => visitor(&format_args!("{name}:{index}"), standing),
                }
                entry.due = entry.due.min(Some(standing.due));
            }
            let sooner = entry.timer().filter(|&sooner| sooner < timer);
            hastened.extend(sooner.map(|sooner| (id, timer, sooner)));
        }
        for (id, before, after) in hastened {
            self.timers.remove(&(before, id));
            self.timers.insert((after, id));
        }
    }

    pub fn next_due(&self) -> Option<Time> {
        self.timers.first().map(|&(due, _)| due)
    }

    /// The entries to ask for again.
    pub fn take_due(&mut self, now: Time) -> Vec<EntryId> {
        let due = self
            .timers
            .extract_if(..=(now, EntryId(i64::MAX, i64::MAX)), |_| true);
        let due: Vec<EntryId> = due.map(|(_, id)| id).collect();
        for id in &due {
            self.entries.get_mut(id).expect("timers have entries").due = None;
        }
        let excess = self.away.len().saturating_sub(MAX_AWAY);
        let unheld = |id: &EntryId| self.entries.get(id).is_none_or(|entry| entry.held == 0);
        let forgotten: Vec<EntryId> = self.away.extract_if(.., unheld).take(excess).collect();
        for id in forgotten {
            self.entries.remove(&id);
        }
        self.away.extend(&due);
        due
    }

    /// Acknowledgements for the entries whose messages are all settled.
    pub fn take_finished(&mut self) -> Vec<MessageIdData> {
        self.finished
            .drain(..)
            .map(|(id, _)| id.to_proto())
            .collect()
    }

    /// Partial acknowledgements, without which one waiting message in each of fifty large batches
    /// would make the broker stop dispatching.
    pub fn take_thinned(&mut self) -> Vec<MessageIdData> {
        let thinned = std::mem::take(&mut self.thinned);
        thinned
            .into_iter()
            .filter_map(|id| self.partial(id))
            .collect()
    }

    /// An acknowledgement of just the settled messages of an entry, if it has any.
    pub fn partial(&self, id: EntryId) -> Option<MessageIdData> {
        let entry = self.entries.get(&id)?;
        let word = |states: &[State]| {
            let bits = states.iter().rev();
            bits.fold(0, |word, &state| {
                word << 1 | i64::from(state != State::Settled)
            })
        };
        (entry.unsettled < entry.states.len()).then(|| MessageIdData {
            ack_set: entry.states.chunks(64).map(word).collect(),
            batch_size: Some(entry.states.len() as i32),
            ..id.to_proto()
        })
    }

    pub fn partials(&self) -> Vec<MessageIdData> {
        let ids = self.entries.keys();
        ids.filter_map(|&id| self.partial(id)).collect()
    }

    /// Settles held messages of one delivery, or hands them back until they are `due`. Names their
    /// entry if there were any.
    fn let_go(&mut self, run: &[Position], due: Option<Time>) -> Option<EntryId> {
        let to = due.map_or(State::Settled, |_| State::WithBroker);
        let delivery = delivery_of(run[0]);
        let (id, held) = self.deliveries.get_mut(&delivery)?;
        let (id, entry) = (*id, self.entries.get_mut(&*id)?);
        let mut moved = 0;
        for &position in run {
            if let Some(state @ State::Held) = entry.states.get_mut(index_of(position)) {
                *state = to;
                moved += 1;
            }
        }
        if moved == 0 {
            return None;
        }
        if to == State::Settled {
            entry.unsettled -= moved;
        }
        if let Some(timer) = entry.timer() {
            self.timers.remove(&(timer, id));
        }
        entry.held -= moved;
        entry.due = entry.due.into_iter().chain(due).min();
        self.timers.extend(entry.timer().map(|timer| (timer, id)));
        *held = held.saturating_sub(moved);
        if *held == 0 {
            self.deliveries.remove(&delivery);
        }
        Some(id)
    }

    fn finish_if_settled(&mut self, id: EntryId) {
        let entry = self.entries.get_mut(&id).expect("it was just found");
        if entry.unsettled == 0 {
            self.finished.push((id, entry.stamp));
            self.entries.remove(&id);
        } else if entry.unsettled <= entry.counted / 4 {
            entry.counted = entry.unsettled;
            self.thinned.push(id);
        }
    }
}
