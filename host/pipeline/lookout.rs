//! Asks a pipeline's source how it stands with the broker: one question at a time, and only while
//! somebody wants to know.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout};

use super::inspect::Held;
use super::remote::Remote;
use crate::broker::{Outlook, Visitor};
use crate::schedule::LISTED;

/// An answer that is older is asked for again.
const FRESH: Duration = Duration::from_millis(900);
/// One that is older than this is given only if a new one takes longer than `WAIT`.
const STALE: Duration = Duration::from_secs(2);
const WAIT: Duration = Duration::from_secs(2);
/// A broker that takes longer is reported as away, though the question stands.
const PATIENCE: Duration = Duration::from_secs(8);

/// The broker's answer, or why there was none.
pub type Heard = Result<Arc<Sighting>, String>;

pub struct Sighting {
    pub outlook: Outlook,
    /// How many messages wait with the broker, in `redeliver` mode.
    pub handed_back: usize,
    pub due_soonest: Vec<Held>,
}

#[derive(Clone)]
pub(super) struct Lookout {
    last: watch::Sender<Option<(Instant, Heard)>>,
    turn: Arc<Semaphore>,
}

impl Default for Lookout {
    fn default() -> Self {
        Self {
            last: watch::Sender::new(None),
            turn: Arc::new(Semaphore::new(1)),
        }
    }
}

impl Lookout {
    pub async fn look(&self, remote: &Remote) -> Option<Heard> {
        let mut last = self.last.subscribe();
        let (age, is_away) = match &*last.borrow() {
            Some((at, heard)) => (at.elapsed(), heard.is_err()),
            None => (Duration::MAX, false),
        };
        if age > FRESH
            && let Ok(turn) = self.turn.clone().try_acquire_owned()
        {
            let (lookout, remote) = (self.clone(), remote.clone());
            tokio::spawn(async move {
                lookout.refresh(&remote).await;
                drop(turn);
            });
        }
        if age > STALE && !is_away {
            let _ = timeout(WAIT, last.changed()).await;
        }
        let last = last.borrow().clone();
        last.map(|(_, heard)| heard)
    }

    async fn refresh(&self, remote: &Remote) {
        let tell = |heard| drop(self.last.send_replace(Some((Instant::now(), heard))));
        let mut question = std::pin::pin!(sight(remote));
        let answer = match timeout(PATIENCE, &mut question).await {
            Ok(answer) => answer,
            Err(_) => {
                tell(Err(format!("there was no answer within {PATIENCE:?}")));
                question.await
            }
        };
        match answer {
            Some(heard) => tell(heard),
            None => self.last.send_modify(|_| ()),
        }
    }
}

/// None if the pipeline is stopping or has ended.
async fn sight(remote: &Remote) -> Option<Heard> {
    let found = Arc::new(Mutex::new((0, Vec::<Held>::new())));
    let finder = found.clone();
    let visitor: Visitor = Arc::new(move |id, standing| {
        let (count, soonest) = &mut *finder.lock().expect("no holder panics");
        *count += 1;
        let place = soonest.partition_point(|held| held.next_at <= standing.next_at());
        if place < LISTED {
            soonest.truncate(LISTED - 1);
            soonest.insert(place, Held::new(id, standing));
        }
    });
    let questions = remote.ask(|driver, _| {
        let source = (!driver.drains.is_stopping()).then_some(&driver.source)?;
        Some((source.outlook(), source.visit_handed_back(visitor)))
    });
    let (outlook, visit) = questions.await??;
    let (outlook, ()) = futures::join!(outlook, visit);
    let (handed_back, due_soonest) = std::mem::take(&mut *found.lock().expect("no holder panics"));
    Some(match outlook {
        Ok(outlook) => Ok(Arc::new(Sighting {
            outlook,
            handed_back,
            due_soonest,
        })),
        Err(error) => Err(format!("{error:#}")),
    })
}
