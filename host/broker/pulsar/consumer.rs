//! One task for each partition of a subscription. It subscribes again whenever the broker lets go.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use pulsar::proto::base_command::Type;
use pulsar::proto::{self, MessageIdData};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval_at, sleep};

use super::client::{Partition, briefly, pauses};
use super::connection::{Notice, lock};
use super::entry::EntryId;
use super::intake::{Intake, Unreadable};
use super::link::{Link, consumer_stats};
use super::membership::{Clash, Handle, Membership};
use super::unacked::Unacked;
use crate::broker::{Event, Visitor};
use crate::config::Start;
use crate::message::{Assignment, Clock, Position, Standing, Unsettled};

/// After this long without an entry, the broker is asked whether it is holding back.
const QUIET: Duration = Duration::from_secs(5);
/// Keeps a command well within the broker's frame size.
const IDS_PER_COMMAND: usize = 1_000;

/// What the pipeline asks of one assignment.
pub enum Request {
    Settle(Vec<Position>),
    HandBack(Position, Box<Standing>),
    Pause(bool),
    Visit(Visitor, oneshot::Sender<()>),
    Release(Vec<Unsettled>),
}

type Requests = mpsc::UnboundedReceiver<Request>;

enum Ending {
    Released,
    /// The consumer stays, and may be given the partition again.
    Displaced,
    Broken(anyhow::Error),
}

/// Serves a partition until it is released. Fails if the last acknowledgements are unconfirmed.
pub async fn run(
    member: Arc<Membership>,
    partition: Partition,
    siblings: usize,
    mut link: Option<Link>,
) -> Result<()> {
    let mut unacked = Unacked::default();
    loop {
        let link = match link.take() {
            Some(link) => link,
            None => match rejoin(&member, &partition).await {
                Some(link) => link,
                None => return Ok(()),
            },
        };
        let mut intake = Intake::new(member.client.clone(), link, partition.clone(), siblings);
        let mut stands_by = false;
        intake.unacked = unacked;
        unacked = loop {
            let (assignment, mut requests) = assign(&member, &intake, stands_by);
            match serve(&member, &mut intake, assignment, &mut requests).await {
                Ending::Released => {
                    lock(&member.handles).remove(&assignment);
                    return leave(intake).await;
                }
                Ending::Displaced => {
                    lock(&member.handles).remove(&assignment);
                    member.feed.send(Event::Lost(assignment));
                    stands_by = true;
                    intake.start_over();
                }
                Ending::Broken(error) => {
                    let error = format!("{error:#}");
                    tracing::warn!(topic = partition.name(), error, "subscribing again");
                    let unacked = std::mem::take(&mut intake.unacked);
                    drop(intake);
                    break recall(&member, assignment, requests, unacked).await;
                }
            }
        };
    }
}

/// None if the source is closed first, or can never subscribe.
async fn rejoin(member: &Membership, partition: &Partition) -> Option<Link> {
    let attempts = async {
        let mut reported = String::new();
        for pause in pauses() {
            sleep(pause).await;
            let join = || member.join(partition, Start::Earliest);
            let joined = match join().await {
                // `check --online` holds a subscription of another type for a moment.
                Err(error) if error.is::<Clash>() => briefly(join).await,
                joined => joined,
            };
            match joined {
                Ok(link) => return Some(link),
                Err(error) if error.is::<Clash>() => {
                    member.feed.send(Event::Failed(error));
                    break;
                }
                Err(error) if reported == error.root_cause().to_string() => {}
                Err(error) => {
                    reported = error.root_cause().to_string();
                    tracing::warn!(error = format!("{error:#}"), "still trying to subscribe");
                }
            }
        }
        None
    };
    member.closing.run_until_cancelled(attempts).await?
}

fn assign(member: &Membership, intake: &Intake, stands_by: bool) -> (Assignment, Requests) {
    let Partition { topic, index } = &intake.partition;
    let (requests, inbox) = mpsc::unbounded_channel();
    let handle = Handle {
        requests,
        connection: intake.link.connection.clone(),
        consumer: intake.link.id,
        partition: intake.partition.clone(),
        stands_by,
        is_broken: false,
    };
    // Under the lock, so that the pipeline cannot name the assignment before it is listed.
    let mut handles = lock(&member.handles);
    let assignment = member.feed.assign(topic, *index);
    handles.insert(assignment, handle);
    (assignment, inbox)
}

/// Has the pipeline drain an assignment whose consumer is gone, so that the next consumer knows what
/// became of each message.
async fn recall(
    member: &Membership,
    assignment: Assignment,
    mut requests: Requests,
    mut unacked: Unacked,
) -> Unacked {
    lock(&member.handles)
        .entry(assignment)
        .and_modify(|handle| handle.is_broken = true);
    member.feed.send(Event::Revoking(assignment));
    let held = loop {
        match member
            .closing
            .run_until_cancelled(requests.recv())
            .await
            .flatten()
        {
            Some(Request::Settle(positions)) => unacked.settle(&positions),
            Some(Request::HandBack(at, standing)) => unacked.hand_back(at, standing),
            Some(Request::Pause(_) | Request::Visit(..)) => {}
            Some(Request::Release(held)) => break held,
            None => break Vec::new(),
        }
    };
    lock(&member.handles).remove(&assignment);
    unacked.bequeath(held)
}

async fn serve(
    member: &Membership,
    intake: &mut Intake,
    assignment: Assignment,
    requests: &mut Requests,
) -> Ending {
    let mut checks = interval_at(Instant::now() + QUIET, QUIET);
    let (mut has_read, mut quiet) = (false, true);
    let closing = member.closing.cancelled();
    tokio::pin!(closing);
    loop {
        // Acknowledgements that can no longer be sent are kept for the next consumer.
        if requests.is_empty() && !intake.link.inbox.is_closed() {
            acknowledge(&intake.link, &intake.unacked.take_finished());
            acknowledge(&intake.link, &intake.unacked.take_thinned());
            intake.ask();
        }
        let due = intake.unacked.next_due();
        let until_due = async { sleep(due.unwrap_or_default().since(Clock::System.now())).await };
        tokio::select! {
            biased;
            Some(request) = requests.recv() => match request {
                Request::Settle(positions) => intake.unacked.settle(&positions),
                Request::HandBack(at, standing) => intake.unacked.hand_back(at, standing),
                Request::Pause(paused) => intake.paused = paused,
                Request::Visit(visitor, done) => {
                    intake.unacked.visit(&intake.partition, &visitor);
                    let _ = done.send(());
                }
                Request::Release(_) => return Ending::Released,
            },
            () = &mut closing => return Ending::Released,
            notice = intake.link.inbox.recv() => match notice {
                Some(Notice::Entry(arrival)) => {
                    (has_read, quiet) = (true, false);
                    intake.receive(arrival);
                }
                // The broker has already sent the unacknowledged entries to the other consumer.
                Some(Notice::Active(false)) if has_read => return Ending::Displaced,
                Some(Notice::Active(active)) => {
                    let mut handles = lock(&member.handles);
                    handles.entry(assignment).and_modify(|it| it.stands_by = !active);
                }
                Some(_) => {}
                None if intake.link.connection.is_open() => {
                    return Ending::Broken(anyhow!("the broker closed the consumer"));
                }
                None => return Ending::Broken(anyhow!("the connection was lost")),
            },
            () = std::future::ready(()), if due.is_some_and(|due| due <= Clock::System.now()) => {
                ask_again(intake);
            }
            () = member.feed.room(), if intake.is_ready() => {
                match intake.deliver(assignment, &member.feed).await {
                    Ok(()) => {}
                    Err(error) if error.is::<Unreadable>() => member.feed.send(Event::Failed(error)),
                    Err(error) => return Ending::Broken(error),
                }
            }
            () = until_due, if due.is_some() => {}
            _ = checks.tick(), if !intake.unacked.is_empty() => {
                if std::mem::replace(&mut quiet, true) {
                    warn_if_blocked(member, intake);
                }
                checks.reset();
            }
        }
    }
}

fn acknowledge(link: &Link, ids: &[MessageIdData]) {
    for ids in ids.chunks(IDS_PER_COMMAND) {
        let ack = proto::CommandAck {
            consumer_id: link.id,
            message_id: ids.to_vec(),
            ..Default::default()
        };
        link.connection.tell(Type::Ack, &ack);
    }
}

/// Negatively acknowledges the entries that are due. Another host may get them, so the broker first
/// learns which of their messages are settled.
fn ask_again(intake: &mut Intake) {
    let due = intake.unacked.take_due(Clock::System.now());
    for ids in due.chunks(IDS_PER_COMMAND) {
        let partials = ids.iter().filter_map(|&id| intake.unacked.partial(id));
        acknowledge(&intake.link, &partials.collect::<Vec<_>>());
        let again = proto::CommandRedeliverUnacknowledgedMessages {
            consumer_id: intake.link.id,
            message_ids: ids.iter().copied().map(EntryId::to_proto).collect(),
            consumer_epoch: None,
        };
        let kind = Type::RedeliverUnacknowledgedMessages;
        intake.link.connection.tell(kind, &again);
    }
}

fn warn_if_blocked(member: &Membership, intake: &Intake) {
    let (connection, id) = (intake.link.connection.clone(), intake.link.id);
    let (warned, topic) = (member.warned_of_limit.clone(), intake.partition.name());
    if warned.is_completed() {
        return;
    }
    tokio::spawn(async move {
        if let Ok(stats) = consumer_stats(&connection, id).await
            && stats.blocked_consumer_on_unacked_msgs()
        {
            warned.call_once(|| {
                tracing::warn!(
                    topic,
                    unacknowledged = stats.unacked_messages(),
                    "Pulsar sends no more until waiting messages settle; use retry_mode = \"topic\", \
                     or raise the broker's maxUnackedMessagesPerConsumer"
                );
            });
        }
    });
}

async fn leave(mut intake: Intake) -> Result<()> {
    acknowledge(&intake.link, &intake.unacked.take_finished());
    acknowledge(&intake.link, &intake.unacked.partials());
    intake.start_over();
    let name = intake.partition.name();
    let closed = intake.link.close().await;
    closed.with_context(|| format!("the last acknowledgements on {name} are not confirmed"))
}
