//! Looks at a running pipeline, and steers it. Each method gives None once the pipeline has ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::Plan;
use super::driver::{Command, Driver};
use super::inspect::{Listing, Snapshot};
use super::logbook::ChangeKind;
use super::lookout::{Heard, Lookout};
use crate::broker::Visitor;
use crate::message::{Origin, Time, frame_of};
use crate::schedule::{LISTED, Ticket};
use crate::text::count_of;

#[derive(Clone)]
pub struct Remote {
    commands: mpsc::WeakUnboundedSender<Command>,
    lookout: Lookout,
}

#[derive(Serialize, Deserialize)]
pub struct Retried {
    pub retried: usize,
    pub breaker_closed: bool,
}

impl Remote {
    pub(super) fn new(commands: &mpsc::UnboundedSender<Command>) -> Self {
        Self {
            commands: commands.downgrade(),
            lookout: Lookout::default(),
        }
    }

    /// Returns once the driver has had a turn.
    pub async fn ping(&self) -> Option<()> {
        self.ask(|_, _| ()).await
    }

    pub async fn snapshot(&self) -> Option<Snapshot> {
        self.ask(Driver::snapshot).await
    }

    /// After a rollback, this is not the one that was loaded last.
    pub async fn plan(&self) -> Option<Arc<Plan>> {
        self.ask(|driver, _| driver.work.plan.clone()).await
    }

    /// What the broker last said. None if it has not said anything yet.
    pub async fn outlook(&self) -> Option<Heard> {
        self.lookout.look(self).await
    }

    pub async fn listing(&self) -> Option<Listing> {
        let heard = self.outlook().await;
        let mut listing = self.ask(|driver, _| driver.listing()).await?;
        if let Some(Ok(sighting)) = heard {
            listing.waiting.extend_from_slice(&sighting.due_soonest);
            listing.waiting.sort_by_key(|held| held.next_at);
            listing.waiting.truncate(LISTED);
        }
        Some(listing)
    }

    pub async fn set_paused(&self, paused: bool) -> Option<()> {
        self.ask(move |driver, _| {
            if driver.scheduler.is_paused() != paused {
                driver.scheduler.set_paused(paused);
                driver.logbook().pages().paused = paused;
                match paused {
                    true => driver.note_order(ChangeKind::Paused, "paused".into()),
                    false => driver.note_order(ChangeKind::Resumed, "resumed".into()),
                }
            }
        })
        .await
    }

    /// Closes the breaker, and ends the wait of each message that has failed, or of the one named.
    /// A name that no waiting message has changes nothing.
    pub async fn retry_now(&self, id: Option<String>) -> Option<Retried> {
        let count = Arc::new(AtomicUsize::new(0));
        let counter = count.clone();
        let hasten = move |driver: &mut Driver, now| {
            let is_chosen = |body: &Bytes| is_named(body, id.as_deref());
            counter.fetch_add(driver.scheduler.hasten(now, is_chosen), Ordering::Relaxed);
            driver.counted = None;
            let is_held = (id.as_ref())
                .is_none_or(|id| driver.listing().waiting.iter().any(|it| it.id == *id));
            let visitor: Visitor = Arc::new(move |name, standing| {
                if id.as_ref().is_none_or(|id| *id == name.to_string()) && standing.hasten(now) {
                    counter.fetch_add(1, Ordering::Relaxed);
                }
            });
            (is_held, driver.source.visit_handed_back(visitor))
        };
        let (is_held, visit) = self.ask(hasten).await?;
        visit.await;
        let retried = count.load(Ordering::Relaxed);
        self.ask(move |driver, _| {
            let breaker_closed = (is_held || retried > 0) && driver.scheduler.close_breaker();
            driver.note_breaker();
            if breaker_closed || retried > 0 {
                let detail = format!("retried {} ahead of time", count_of(retried, "message"));
                driver.note_order(ChangeKind::Retried, detail);
            }
            Retried {
                retried,
                breaker_closed,
            }
        })
        .await
    }

    /// The frames of all stuck messages, or of the one named.
    pub async fn stuck(&self, id: Option<String>) -> Option<Vec<(Ticket, Bytes)>> {
        self.ask(move |driver, _| {
            let stuck = driver.scheduler.stuck();
            let chosen = stuck.filter(|(_, body)| is_named(body, id.as_deref()));
            let mut chosen: Vec<_> = chosen.map(|(it, body)| (it, body.clone())).collect();
            chosen.sort_by_key(|(ticket, _)| driver.scheduler.place(*ticket));
            chosen
        })
        .await
    }

    /// Settles the messages from [`stuck`](Self::stuck) that still are, and counts them. It waits for
    /// those whose step is running, because that may yet succeed.
    pub async fn skip(&self, tickets: Vec<Ticket>, saved_in: String) -> Option<usize> {
        let (reply, mut late) = mpsc::unbounded_channel();
        let mut count = self
            .ask(move |driver, now| {
                let (count, running) = driver.skip(tickets, now);
                let awaited = running.into_iter().map(|it| (it, reply.clone()));
                driver.skipping.extend(awaited);
                count
            })
            .await?;
        while let Some(more) = late.recv().await {
            count += more;
        }
        let skipped = count_of(count, "message");
        let detail = format!("skipped {skipped}, saved in {saved_in}");
        self.ask(|driver, _| driver.note_order(ChangeKind::Skipped, detail))
            .await;
        Some(count)
    }

    pub(super) async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Driver, Time) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        let ask = move |driver: &mut Driver, now| drop(reply.send(question(driver, now)));
        let commands = self.commands.upgrade()?;
        commands.send(Command::Ask(Box::new(ask))).ok()?;
        drop(commands);
        answer.await.ok()
    }
}

impl Driver {
    fn note_order(&self, kind: ChangeKind, detail: String) {
        let pipeline = self.work.plan.config.name.as_str();
        tracing::warn!(pipeline, "{}, on request", crate::text::printable(&detail));
        self.logbook().note_change(kind, detail, None);
    }

    /// Returns how many it skipped, and those that are running.
    pub(super) fn skip(&mut self, tickets: Vec<Ticket>, now: Time) -> (usize, Vec<Ticket>) {
        let (places, running) = self.scheduler.discard(tickets, now);
        let count = places.len();
        self.logbook().pages().counts.skipped += count as u64;
        self.settled.extend(places);
        self.counted = None;
        (count, running)
    }
}

fn is_named(body: &[u8], id: Option<&str>) -> bool {
    id.is_none_or(|id| Origin(&frame_of(body)).to_string() == id)
}
