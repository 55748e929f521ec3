//! One blocking exchange, in one call to the host. `wasi:http` would take some twenty.

use super::imports::reprise::module::host;
use crate::http::{Request, Response, Url};
use crate::{Failure, Result};

pub(crate) fn send(request: &Request, url: &Url) -> Result<Response> {
    let (origin, path) = (url.origin(), url.path_with_query());
    let Request {
        method,
        headers,
        body,
        ..
    } = request;
    match host::exchange(method, &format!("{origin}{path}"), headers, body) {
        Ok(answer) => {
            let mut response = Response::new(answer.status, answer.body);
            (response.headers, response.origin) = (answer.headers, origin);
            Ok(response)
        }
        Err(failure) if failure.permanent => Err(Failure::permanent(failure.kind, failure.reason)),
        Err(failure) => Err(Failure::retryable(
            failure.kind,
            url.redact(&failure.reason),
        )),
    }
}
