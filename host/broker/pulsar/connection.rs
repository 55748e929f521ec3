//! One socket to one broker, shared by consumers and producers. Writing never waits for reading.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::BytesMut;
use futures::StreamExt;
use hashbrown::HashMap;
use prost::Message;
use pulsar::proto::base_command::Type;
use pulsar::proto::{self, BaseCommand, ProtocolVersion, ServerError};
use tokio::io::{AsyncWriteExt, BufWriter, ReadHalf, WriteHalf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, interval_at, timeout};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use super::command::{self, Refusal};
use super::dialer::{Address, Dialer, Stream};
use super::protobuf::take_sized;

const CLIENT: &str = concat!("reprise-", env!("CARGO_PKG_VERSION"));
const PING_INTERVAL: Duration = Duration::from_secs(15);
/// A broker that lets this long pass without an answer is taken to be gone.
pub const PATIENCE: Duration = Duration::from_secs(30);
const READ_BUFFER: usize = 256 << 10;
/// Brokers that are too old to state their limit have this one.
const USUAL_MAX_MESSAGE: usize = 5 << 20;
/// What a frame may add to the largest message.
pub const FRAME_PADDING: usize = 10 << 10;
/// The least that [`Connection::open`] may be given to hold entries in.
pub const LEAST_HOLD: usize = 8 << 20;

/// What the broker tells one consumer or producer.
pub enum Notice {
    Entry(Arrival),
    /// The entry with this sequence number is stored.
    Stored(u64),
    Refused(u64, Refusal),
    /// Whether this consumer of a Failover subscription has the partition now.
    Active(bool),
}

pub struct Arrival {
    pub header: proto::CommandMessage,
    pub bytes: Vec<u8>,
    pub _hold: OwnedSemaphorePermit,
}

pub struct Connection {
    pub max_message: usize,
    pub states_limit: bool,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    routes: Arc<Mutex<Routes>>,
}

/// Who waits for what. Dropping a sender tells its receiver that the broker has let go.
#[derive(Default)]
struct Routes {
    requests: HashMap<u64, oneshot::Sender<Result<Box<BaseCommand>, Refusal>>>,
    inboxes: HashMap<u64, mpsc::UnboundedSender<Notice>>,
    closed: bool,
}

type Frames = FramedRead<ReadHalf<Box<dyn Stream>>, LengthDelimitedCodec>;

/// A number for a request, a consumer or a producer.
pub fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Connection {
    /// `behind` is the broker to reach, if `address` is a proxy. Reading stops while entries that
    /// have not been unpacked take up all of `hold`.
    pub async fn open(
        dialer: Arc<Dialer>,
        address: &Address,
        behind: Option<String>,
        hold: Arc<Semaphore>,
    ) -> Result<Self> {
        let proof = dialer.proof().await?;
        let (reader, mut writer) = tokio::io::split(dialer.dial(address).await?);
        let mut frames = FramedRead::new(reader, LengthDelimitedCodec::new());
        let hello = proto::CommandConnect {
            client_version: CLIENT.to_owned(),
            protocol_version: Some(ProtocolVersion::V15.into()),
            auth_method_name: proof.auth_method_name,
            auth_data: proof.auth_data,
            proxy_to_broker_url: behind,
            feature_flags: Some(proto::FeatureFlags {
                supports_auth_refresh: Some(true),
                ..Default::default()
            }),
            ..Default::default()
        };
        let hello = command::frame(Type::Connect, &hello);
        writer.write_all(&hello).await?;
        writer.flush().await?;
        let stated = welcome(&mut frames).await?;
        let max_message = stated.unwrap_or(USUAL_MAX_MESSAGE);
        let codec = frames.decoder_mut();
        codec.set_max_frame_length(max_message.max(USUAL_MAX_MESSAGE) + 2 * FRAME_PADDING);
        frames.read_buffer_mut().reserve(READ_BUFFER);

        let (outbox, outgoing) = mpsc::unbounded_channel();
        let routes = Arc::<Mutex<Routes>>::default();
        let reader = Reader {
            dialer,
            hold,
            outbox: outbox.downgrade(),
            routes: routes.clone(),
        };
        tokio::spawn(async move {
            let ended = tokio::select! {
                ended = reader.run(frames) => ended,
                ended = write(writer, outgoing) => ended,
            };
            if let Err(error) = ended {
                tracing::debug!(error = format!("{error:#}"), "a Pulsar connection ended");
            }
            *lock(&reader.routes) = Routes {
                closed: true,
                ..Routes::default()
            };
        });
        Ok(Self {
            max_message,
            states_limit: stated.is_some(),
            outbox,
            routes,
        })
    }

    /// Leaves room for metadata, because bookies may count it towards the same limit.
    pub fn max_record(&self) -> usize {
        self.max_message - FRAME_PADDING.min(self.max_message / 8)
    }

    pub fn is_open(&self) -> bool {
        !lock(&self.routes).closed
    }

    /// Queues frames. If the connection has ended, inboxes and requests say so.
    pub fn write(&self, frames: Vec<u8>) {
        let _ = self.outbox.send(frames);
    }

    pub fn tell(&self, kind: Type, body: &impl Message) {
        self.write(command::frame(kind, body));
    }

    /// Sends the command that `body` makes of a request id, and waits for the answer.
    pub async fn ask<M: Message>(
        &self,
        kind: Type,
        body: impl FnOnce(u64) -> M,
    ) -> Result<Box<BaseCommand>> {
        self.request(|id| command::frame(kind, &body(id))).await
    }

    pub async fn request(&self, frame: impl FnOnce(u64) -> Vec<u8>) -> Result<Box<BaseCommand>> {
        let (id, (sender, answer)) = (fresh_id(), oneshot::channel());
        self.if_open(|routes| drop(routes.requests.insert(id, sender)));
        self.write(frame(id));
        let answer = timeout(PATIENCE, answer).await;
        lock(&self.routes).requests.remove(&id);
        let answer = answer.ok().context("the broker did not answer")?;
        Ok(answer.ok().context("the connection was lost")??)
    }

    /// The notices for a consumer or producer. They end when the broker lets go of it.
    pub fn listen(&self, id: u64) -> mpsc::UnboundedReceiver<Notice> {
        let (sender, inbox) = mpsc::unbounded_channel();
        self.if_open(|routes| drop(routes.inboxes.insert(id, sender)));
        inbox
    }

    /// Stops listening, and tells whether the broker still knew of `id`.
    pub fn forget(&self, id: u64) -> bool {
        lock(&self.routes).inboxes.remove(&id).is_some()
    }

    fn if_open(&self, add: impl FnOnce(&mut Routes)) {
        let mut routes = lock(&self.routes);
        if !routes.closed {
            add(&mut routes);
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

/// Reads the answer to `Connect`, and gives the size of the largest message if it is stated.
async fn welcome(frames: &mut Frames) -> Result<Option<usize>> {
    const ADVICE: &str =
        "there was no Pulsar greeting; check the port, and whether it needs pulsar+ssl://";
    let frame = frames.next().await.context(ADVICE)?.context(ADVICE)?;
    let answer = split(&frame).context(ADVICE)?.0;
    if let Some((_, Some(refusal))) = command::answered(&answer) {
        if refusal.code == ServerError::AuthenticationError {
            return Err(refusal).context("the credential is wrong, expired or missing");
        }
        bail!(refusal);
    }
    let stated = answer.connected.context(ADVICE)?.max_message_size;
    Ok(stated.map(|size| size.unsigned_abs() as usize))
}

fn split(frame: &BytesMut) -> Result<(BaseCommand, &[u8])> {
    let mut rest = &frame[..];
    Ok((BaseCommand::decode(take_sized(&mut rest)?)?, rest))
}

async fn write(
    writer: WriteHalf<Box<dyn Stream>>,
    mut outgoing: mpsc::UnboundedReceiver<Vec<u8>>,
) -> Result<()> {
    let mut writer = BufWriter::new(writer);
    let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
    loop {
        let frames = tokio::select! {
            frames = outgoing.recv() => frames,
            _ = pings.tick() => Some(command::frame(Type::Ping, &proto::CommandPing {})),
        };
        let Some(frames) = frames else {
            return Ok(writer.shutdown().await?);
        };
        writer.write_all(&frames).await?;
        if outgoing.is_empty() {
            writer.flush().await?;
        }
    }
}

struct Reader {
    dialer: Arc<Dialer>,
    hold: Arc<Semaphore>,
    outbox: mpsc::WeakUnboundedSender<Vec<u8>>,
    routes: Arc<Mutex<Routes>>,
}

impl Reader {
    async fn run(&self, mut frames: Frames) -> Result<()> {
        loop {
            let frame = timeout(PING_INTERVAL + PATIENCE, frames.next()).await;
            let frame = frame.ok().context("the broker fell silent")?;
            let frame = frame.context("the broker hung up")??;
            let (mut command, entry) = split(&frame)?;
            if let Some(header) = command.message.take() {
                let share = entry.len().min(LEAST_HOLD) as u32;
                let consumer = header.consumer_id;
                let arrival = Arrival {
                    header,
                    _hold: self.hold.clone().acquire_many_owned(share).await?,
                    // A copy, or one entry that waits would pin the whole read buffer.
                    bytes: entry.to_vec(),
                };
                self.notify(consumer, Notice::Entry(arrival));
            } else if command.auth_challenge.is_some() {
                let proof = timeout(PATIENCE, self.dialer.proof()).await??;
                let response = proto::CommandAuthResponse {
                    client_version: Some(CLIENT.to_owned()),
                    protocol_version: Some(ProtocolVersion::V15.into()),
                    response: Some(proof),
                };
                self.reply(command::frame(Type::AuthResponse, &response));
            } else {
                self.route(command);
            }
        }
    }

    fn route(&self, command: BaseCommand) {
        if let Some(receipt) = &command.send_receipt {
            self.notify(receipt.producer_id, Notice::Stored(receipt.sequence_id));
        } else if let Some(error) = &command.send_error {
            let refusal = Refusal::new(error.error, &error.message);
            self.notify(
                error.producer_id,
                Notice::Refused(error.sequence_id, refusal),
            );
        } else if let Some(change) = &command.active_consumer_change {
            self.notify(change.consumer_id, Notice::Active(change.is_active()));
        } else if let Some(close) = &command.close_consumer {
            lock(&self.routes).inboxes.remove(&close.consumer_id);
        } else if let Some(close) = &command.close_producer {
            lock(&self.routes).inboxes.remove(&close.producer_id);
        } else if command.ping.is_some() {
            self.reply(command::frame(Type::Pong, &proto::CommandPong {}));
        } else if let Some((id, refusal)) = command::answered(&command)
            && let Some(asker) = lock(&self.routes).requests.remove(&id)
        {
            let _ = asker.send(refusal.map_or_else(|| Ok(Box::new(command)), Err));
        }
    }

    fn notify(&self, id: u64, notice: Notice) {
        if let Some(inbox) = lock(&self.routes).inboxes.get(&id) {
            let _ = inbox.send(notice);
        }
    }

    fn reply(&self, frame: Vec<u8>) {
        if let Some(outbox) = self.outbox.upgrade() {
            let _ = outbox.send(frame);
        }
    }
}
