//! One task for each partition of a subscription. It subscribes again whenever the broker lets go.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use pulsar::proto::base_command::Type;
use pulsar::proto::{self, MessageIdData};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval_at, sleep};

use super::client::{Partition, pauses};
use super::connection::{Notice, lock};
use super::entry::EntryId;
use super::intake::{Intake, Unreadable};
use super::link::{Link, consumer_stats};
use super::membership::{Clash, Handle, Membership};
use crate::broker::{Event, Visitor};
use crate::config::Start;
use crate::message::{Assignment, Clock, Position, Standing};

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
    Release,
}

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
        let error = loop {
            match assignment(&member, &mut intake, stands_by).await {
                Ending::Released => return leave(intake).await,
                Ending::Displaced => {
                    stands_by = true;
                    intake.start_over();
                }
                Ending::Broken(error) => break format!("{error:#}"),
            }
        };
        tracing::warn!(topic = partition.name(), error, "subscribing again");
    }
}

/// None if the source is closed first, or can never subscribe.
async fn rejoin(member: &Membership, partition: &Partition) -> Option<Link> {
    let attempts = async {
        let mut reported = String::new();
        for pause in pauses() {
            sleep(pause).await;
            match member.join(partition, Start::Earliest).await {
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

async fn assignment(member: &Membership, intake: &mut Intake, stands_by: bool) -> Ending {
    let Partition { topic, index } = &intake.partition;
    let (requests, inbox) = mpsc::unbounded_channel();
    let handle = Handle {
        requests,
        connection: intake.link.connection.clone(),
        consumer: intake.link.id,
        partition: intake.partition.clone(),
        stands_by,
    };
    // Under the lock, so that the pipeline cannot name the assignment before it is listed.
    let assignment = {
        let mut handles = lock(&member.handles);
        let assignment = member.feed.assign(topic, *index);
        handles.insert(assignment, handle);
        assignment
    };
    let ending = serve(member, intake, assignment, inbox).await;
    lock(&member.handles).remove(&assignment);
    if !matches!(ending, Ending::Released) {
        member.feed.send(Event::Lost(assignment));
    }
    ending
}

async fn serve(
    member: &Membership,
    intake: &mut Intake,
    assignment: Assignment,
    mut requests: mpsc::UnboundedReceiver<Request>,
) -> Ending {
    let mut checks = interval_at(Instant::now() + QUIET, QUIET);
    let (mut has_read, mut quiet) = (false, true);
    let closing = member.closing.cancelled();
    tokio::pin!(closing);
    loop {
        if requests.is_empty() {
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
                Request::Release => return Ending::Released,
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
