//! Uses `wasi:http` without the SDK's checks. Nothing is sent.

use reprise_sdk::{Failure, Result};
use wasip2::http::types::{Fields, Method, OutgoingRequest};

pub fn build(method: String, authority: &str, path: &str) -> Result {
    let request = OutgoingRequest::new(Fields::new());
    let refused = |part| move |()| Failure::permanent(part, "it was refused");
    let method = Method::Other(method);
    request.set_method(&method).map_err(refused("method"))?;
    request
        .set_authority(Some(authority))
        .map_err(refused("authority"))?;
    request
        .set_path_with_query(Some(&format!("/{path}")))
        .map_err(refused("path"))
}

pub fn write(bytes: &[u8]) {
    let request = OutgoingRequest::new(Fields::new());
    let body = request.body().unwrap();
    body.write().unwrap().write(bytes).unwrap();
}
