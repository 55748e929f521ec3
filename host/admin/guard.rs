//! Who may ask: nobody without the token, and no other site's page in the operator's browser.

use std::net::IpAddr;
use std::sync::{Arc, RwLock};

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::ApiError;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const ON_EVERY_RESPONSE: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Guard {
    token: RwLock<Option<String>>,
}

impl Guard {
    pub fn new(token: Option<String>) -> Arc<Self> {
        let token = RwLock::new(token);
        Arc::new(Self { token })
    }

    pub fn set_token(&self, token: Option<String>) {
        *self.token.write().expect("no holder panics") = token;
    }

    fn token(&self) -> Option<String> {
        self.token.read().expect("no holder panics").clone()
    }

    fn objection(&self, request: &Request) -> Option<&'static str> {
        // A page whose name was pointed at this machine is "same-origin" to the browser. Only its
        // name gives it away. With a token any name will do, because such a page has no token.
        if self.token().is_none() && !header(request, HOST.as_str()).is_some_and(is_loopback) {
            return Some("without a `token`, the admin side answers only to loopback names");
        }
        is_from_another_site(request).then_some("another site's page may not use the admin side")
    }
}

pub async fn check_site(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.objection(&request) {
        Some(why) => ApiError::new(StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in ON_EVERY_RESPONSE {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

pub async fn check_token(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let given = header(&request, AUTHORIZATION.as_str()).and_then(|it| it.split_once(' '));
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let why = match (guard.token(), given) {
        (Some(_), None) => "a token is needed, as `Authorization: Bearer TOKEN`",
        (Some(token), Some((_, given))) if token.as_bytes().ct_ne(given.as_bytes()).into() => {
            "the token is wrong"
        }
        _ => return next.run(request).await,
    };
    let error = ApiError::new(StatusCode::UNAUTHORIZED, why);
    ([(WWW_AUTHENTICATE, "Bearer")], error).into_response()
}

fn is_from_another_site(request: &Request) -> bool {
    match (
        header(request, "sec-fetch-site"),
        header(request, ORIGIN.as_str()),
    ) {
        (Some("same-origin" | "none"), _) | (None, None) => false,
        // A link, as in an alert, may open the console.
        (Some(_), _) => {
            let is_link = header(request, "sec-fetch-dest") == Some("document");
            !(is_link && request.method() == Method::GET && request.uri().path() == "/")
        }
        // Browsers send `Sec-Fetch-Site` only to loopback and over HTTPS.
        (None, Some(origin)) => {
            let authority = origin.split_once("://").map(|(_, authority)| authority);
            authority.is_none() || authority != header(request, HOST.as_str())
        }
    }
}

fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else {
        return false;
    };
    let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
    authority.host().eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|it| it.to_canonical().is_loopback())
}

/// One that is not text counts as empty.
fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    Some(request.headers().get(name)?.to_str().unwrap_or_default())
}
