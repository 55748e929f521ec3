//! Outgoing HTTP, to granted origins only.

use std::error::Error as _;
use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use url::{Origin, Url};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::config::Tls;
use crate::message::{Headers, Trace};
use crate::tls;

/// The host holds two of these for each request, outside the guest's memory.
const BODY_CHUNK: usize = 64 << 10;

/// Carries requests that have passed the grants.
pub trait Transport: Send + Sync {
    fn send(
        &self,
        request: Request<WasiBody>,
    ) -> BoxFuture<'static, Result<Response<WasiBody>, Error>>;
}

/// A plugin's way out. Each instance has a copy.
#[derive(Clone, Default)]
pub(super) struct Gate {
    granted: Option<Arc<Granted>>,
    /// The packed trace context of the message in hand.
    trace: Vec<u8>,
}

struct Granted {
    origins: Vec<Origin>,
    transport: Arc<dyn Transport>,
}

impl Gate {
    pub fn new(
        origins: Vec<Origin>,
        tls: &Tls,
        stand_in: Option<Arc<dyn Transport>>,
    ) -> Result<Self> {
        if origins.is_empty() {
            return Ok(Self::default());
        }
        let transport = match stand_in {
            Some(transport) => transport,
            None => Arc::new(Pool::new(tls)?),
        };
        Ok(Self {
            granted: Some(Arc::new(Granted { origins, transport })),
            trace: Vec::new(),
        })
    }

    /// Has the next call's requests carry the trace context in `headers`. A plugin with a grant
    /// gets one message a call.
    pub fn follow(&mut self, headers: Headers<'_>) {
        self.trace.clear();
        if self.granted.is_some()
            && let Some(trace) = Trace::of(headers)
        {
            trace.add_to(&mut self.trace, Headers::default());
        }
    }

    fn add_trace(&self, request: &mut Request<WasiBody>) {
        let Some(trace) = Trace::of(Headers::new(&self.trace)) else {
            return;
        };
        let headers = request.headers_mut();
        let additions = trace.additions(|name| headers.contains_key(name));
        for (name, value) in additions.into_iter().flatten() {
            let value = HeaderValue::from_str(value).expect("it is printable ASCII");
            // A guest can fill the map.
            let _ = headers.try_insert(name, value);
        }
    }

    pub fn origins(&self) -> &[Origin] {
        self.granted
            .as_ref()
            .map_or(&[], |granted| &granted.origins)
    }

    /// Judges the host and port that the client will dial, and not another reading of the URL.
    fn admits(&self, uri: &http::Uri) -> bool {
        let (Some(scheme), Some(host)) = (uri.scheme(), uri.host()) else {
            return false;
        };
        let port = uri
            .port_u16()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        Url::parse(&format!("{scheme}://{host}{port}")).is_ok_and(|url| {
            url.host_str()
                .is_some_and(|read| read.eq_ignore_ascii_case(host))
                && self.origins().contains(&url.origin())
        })
    }
}

type Rest = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Gate {
    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Rest,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Rest), Error>> + Send> {
        let Some(granted) = self.granted.as_ref().filter(|_| self.admits(request.uri())) else {
            return Box::new(async { Err(Error::HttpRequestDenied) });
        };
        self.add_trace(&mut request);
        let response = granted.transport.send(request);
        let patience = options.and_then(|options| options.first_byte_timeout);
        Box::new(async move {
            let response = match patience {
                Some(patience) => tokio::time::timeout(patience, response)
                    .await
                    .map_err(|_| Error::HttpResponseTimeout)?,
                None => response.await,
            };
            Ok((response?, Box::new(async { Ok(()) }) as Rest))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_CHUNK
    }
}

/// Connections that a plugin's instances share.
struct Pool(Client<HttpsConnector<HttpConnector>, WasiBody>);

impl Pool {
    fn new(tls: &Tls) -> Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls::client(tls)?)
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        let mut client = Client::builder(TokioExecutor::new());
        Ok(Self(client.pool_timer(TokioTimer::new()).build(connector)))
    }
}

impl Transport for Pool {
    fn send(
        &self,
        request: Request<WasiBody>,
    ) -> BoxFuture<'static, Result<Response<WasiBody>, Error>> {
        let response = self.0.request(request);
        Box::pin(async move {
            let response = response.await.map_err(|error| explain(&error))?;
            Ok(response.map(|body| body.map_err(Error::Hyper).boxed_unsync()))
        })
    }
}

/// WASI's error codes have no room for the cause, which is what an operator needs.
fn explain(error: &legacy::Error) -> Error {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    Error::InternalError(Some(causes.join(": ")))
}
