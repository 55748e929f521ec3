//! Serves plugin-sdk/module.wit.

use std::future::ready;

use http::header::CONTENT_LENGTH;
use http::{Request, Uri};
use http_body_util::{BodyExt, Full};
use wasmtime_wasi_http::{DEFAULT_FORBIDDEN_HEADERS, Error, WasiBody, WasiHttpView};

use super::sandbox::{Exceeded, Sandbox};
use reprise::module::host::{Failure, Headers, Host, Response};

wasmtime::component::bindgen!({
    path: "../plugin-sdk/module.wit",
    imports: {
        "reprise:module/host.exchange": async | trappable,
        default: trappable,
    },
});

pub(super) use reprise::module::host::add_to_linker;

/// As in `wasi:http`. A `HeaderMap` that is full panics at the headers that the host adds.
const MOST_HEADERS: usize = 4096;

/// A trap that the guest has explained.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub(super) struct Panic {
    reason: String,
    pub backtrace: String,
}

impl Host for Sandbox {
    fn panic(&mut self, reason: String, backtrace: String) -> wasmtime::Result<()> {
        Err(Panic { reason, backtrace }.into())
    }

    async fn exchange(
        &mut self,
        method: String,
        url: String,
        headers: Headers,
        body: Vec<u8>,
    ) -> wasmtime::Result<Result<Response, Failure>> {
        let request = match request(&method, &url, headers, body) {
            Ok(request) => request,
            Err(reason) => return Ok(Err(failure("http-request", reason, true))),
        };
        let origin = origin(request.uri());
        let sent = self
            .http()
            .hooks
            .send_request(request, None, Box::new(ready(Ok(()))));
        let (head, mut incoming) = match Box::into_pin(sent).await {
            Ok((response, _)) => response.into_parts(),
            Err(error) => return Ok(Err(explain(&origin, error))),
        };

        let mut body = Vec::new();
        while let Some(frame) = incoming.frame().await {
            match frame {
                Ok(frame) => body.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Err(error) => return Ok(Err(explain(&origin, error))),
            }
            // The guest could never take it, and the limiter does not see this copy.
            if body.len() > self.memory_limit {
                self.memory += body.len();
                return Err(Exceeded::Memory.into());
            }
        }
        let headers = head.headers.iter();
        Ok(Ok(Response {
            status: head.status.as_u16(),
            headers: headers
                .map(|(name, value)| (name.to_string(), value.as_bytes().into()))
                .collect(),
            body,
        }))
    }
}

/// An error quotes neither the URL nor a header's value.
fn request(
    method: &str,
    url: &str,
    headers: Headers,
    body: Vec<u8>,
) -> Result<Request<WasiBody>, String> {
    let uri: Uri = url.parse().map_err(|_| "the URL is malformed")?;
    if !matches!(uri.scheme_str(), Some("http" | "https")) {
        return Err("the URL must begin with http:// or https://".into());
    }
    if headers.len() > MOST_HEADERS {
        return Err(format!("the request has more than {MOST_HEADERS} headers"));
    }
    let length = (!body.is_empty() || !matches!(method, "GET" | "HEAD")).then_some(body.len());
    let mut builder = Request::builder().method(method).uri(uri);
    for (name, value) in headers {
        builder = builder.header(name, value);
    }
    let body = Full::from(body).map_err(|never| match never {});
    let mut request = builder
        .body(body.boxed_unsync())
        .map_err(|error| error.to_string())?;

    // These describe the connection, which is the host's.
    let headers = request.headers_mut();
    for name in DEFAULT_FORBIDDEN_HEADERS
        .into_iter()
        .chain([CONTENT_LENGTH])
    {
        headers.remove(name);
    }
    headers.extend(length.map(|length| (CONTENT_LENGTH, length.into())));
    Ok(request)
}

fn origin(uri: &Uri) -> String {
    let (scheme, host) = (uri.scheme_str(), uri.host());
    let (scheme, host) = (scheme.unwrap_or_default(), host.unwrap_or_default());
    let port = uri.port().map(|port| format!(":{port}"));
    format!("{scheme}://{host}{}", port.unwrap_or_default())
}

fn explain(origin: &str, error: Error) -> Failure {
    let cause = match error {
        // Retryable, so that a missing grant opens the breaker instead of emptying the topic.
        Error::HttpRequestDenied => {
            let reason = format!("{origin} is not granted: add it to `sandbox.http`");
            return failure("http-denied", reason, false);
        }
        Error::InternalError(Some(detail)) => detail,
        Error::Hyper(error) => error.to_string(),
        other => other.to_string(),
    };
    let reason = format!("calling {origin} failed: {cause}");
    failure("http-network", reason, false)
}

fn failure(kind: &str, reason: String, permanent: bool) -> Failure {
    Failure {
        kind: kind.into(),
        reason,
        permanent,
    }
}
