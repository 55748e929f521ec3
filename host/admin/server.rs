//! Listens where `[admin]` says, and follows edits to it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::guard::Guard;
use super::history::History;
use super::replays::Replays;
use super::{Host, ReloadRequest, router};
use crate::config;
use crate::message::Clock;
use crate::service::Board;

/// These two keep idle clients from taking the file descriptors that the pipelines need.
const MOST_CONNECTIONS: usize = 256;
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub struct Admin {
    host: Host,
    server: Option<Server>,
}

struct Server {
    config: config::Admin,
    /// With the port that it was given.
    address: SocketAddr,
    guard: Arc<Guard>,
    accepting: JoinHandle<()>,
    open: DropGuard,
}

impl Admin {
    /// It does not listen yet. Whoever owns the service answers the requests.
    pub fn new(board: Board) -> (Self, mpsc::UnboundedReceiver<ReloadRequest>) {
        let (reloads, requests) = mpsc::unbounded_channel();
        let host = Host {
            board,
            started: Clock::System.now(),
            history: History::default(),
            replays: Replays::default(),
            reloads,
        };
        (Self { host, server: None }, requests)
    }

    /// Starts, moves or stops listening. If the new address cannot be had, it stays as it was.
    pub async fn configure(&mut self, wanted: Option<&config::Admin>) -> Result<()> {
        if let (Some(server), Some(wanted)) = (&mut self.server, wanted)
            && server.config.listen == wanted.listen
        {
            server.guard.set_token(wanted.token.clone());
            server.config = wanted.clone();
            return Ok(());
        }
        // The old listener goes first, because the new one may want its port.
        let before = match self.server.take() {
            Some(server) => Some(server.close().await),
            None => None,
        };
        let Some(wanted) = wanted else { return Ok(()) };
        let result = self.listen(wanted.clone(), wanted.listen).await;
        if let (Err(_), Some((config, address))) = (&result, before) {
            self.listen(config, address).await?;
        }
        result
    }

    /// Lets the letters in flight finish, so that the next replay repeats none.
    pub async fn stop_replays(&self) {
        self.host.replays.stop_all().await;
    }

    async fn listen(&mut self, config: config::Admin, address: SocketAddr) -> Result<()> {
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("the admin side cannot listen on {address}; choose another `listen`")
        })?;
        let address = listener.local_addr()?;
        let (guard, closing) = (Guard::new(config.token.clone()), CancellationToken::new());
        let accepting = accept(
            listener,
            router(self.host.clone(), guard.clone()),
            closing.clone(),
        );
        let sampling = History::keep(self.host.clone());
        tokio::spawn(closing.clone().run_until_cancelled_owned(sampling));
        tracing::info!(%address, "the admin side is listening");
        self.server = Some(Server {
            config,
            address,
            guard,
            accepting: tokio::spawn(accepting),
            open: closing.drop_guard(),
        });
        Ok(())
    }
}

impl Server {
    /// Requests that are under way are still answered.
    async fn close(self) -> (config::Admin, SocketAddr) {
        drop(self.open);
        let _ = self.accepting.await;
        (self.config, self.address)
    }
}

async fn accept(listener: TcpListener, router: Router, closing: CancellationToken) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let next = async || {
        (
            places.clone().acquire_owned().await,
            listener.accept().await,
        )
    };
    while let Some((place, accepted)) = closing.run_until_cancelled(next()).await {
        let Ok((stream, _)) = accepted else {
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let serving = serve(stream, router.clone(), closing.clone());
        tokio::spawn(async move {
            // A client that hangs up or talks nonsense harms only itself.
            let _ = serving.await;
            drop(place);
        });
    }
}

async fn serve(stream: TcpStream, router: Router, closing: CancellationToken) -> hyper::Result<()> {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(LONGEST_SILENCE)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    if let Some(ended) = closing.run_until_cancelled(&mut connection).await {
        return ended;
    }
    connection.as_mut().graceful_shutdown();
    connection.await
}
