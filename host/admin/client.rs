//! The commands' way to a running host.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::Value;
use url::Url;

use crate::config;

const TOKEN_VARIABLE: &str = "REPRISE_ADMIN_TOKEN";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A reload may compile plugins and drain pipelines.
const PATIENCE: Duration = Duration::from_mins(5);

pub struct Client {
    base: Url,
    token: Option<String>,
    http: legacy::Client<HttpConnector, String>,
}

impl Client {
    /// Of the host at `address`, or else of the one that runs `file`.
    pub fn new(address: Option<&str>, file: &Path) -> Result<Self> {
        let (address, token) = match address {
            Some(address) => (
                address.trim_start_matches("http://").to_owned(),
                std::env::var(TOKEN_VARIABLE).ok(),
            ),
            None => locate(file)?,
        };
        let base = Url::parse(&format!("http://{address}")).ok();
        let base = base.filter(|it| it.path() == "/" && it.username().is_empty());
        let mut connector = HttpConnector::new();
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Ok(Self {
            base: base.context("--admin must be HOST:PORT, such as 127.0.0.1:9464")?,
            token,
            http: legacy::Client::builder(TokioExecutor::new()).build(connector),
        })
    }

    /// `path` is what follows `/api`, in segments.
    pub async fn get(&self, path: &[&str]) -> Result<Value> {
        self.call(Method::GET, path, String::new()).await
    }

    pub async fn post(&self, path: &[&str], body: Value) -> Result<Value> {
        self.call(Method::POST, path, body.to_string()).await
    }

    async fn call(&self, method: Method, path: &[&str], body: String) -> Result<Value> {
        let (mut url, host) = (self.base.clone(), self.base.authority());
        let segments = url.path_segments_mut();
        segments.expect("it has a host").push("api").extend(path);
        let mut request = Request::builder().method(method).uri(url.as_str());
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, format!("Bearer {}", token.trim()));
        }
        let request = request.header(CONTENT_TYPE, "application/json").body(body);
        let request = request.context("the token has characters that a header cannot hold")?;
        let exchange = async {
            let (head, body) = self.http.request(request).await?.into_parts();
            anyhow::Ok((head.status, body.collect().await?.to_bytes()))
        };
        let answer = tokio::time::timeout(PATIENCE, exchange).await;
        let (status, body) = match answer.unwrap_or_else(|late| Err(late.into())) {
            Ok(answer) => answer,
            Err(error) => bail!(
                "no host answers at {host}: {}; is `reprise run` running there, with [admin]?",
                error.root_cause()
            ),
        };
        let answer: Value = serde_json::from_slice(&body)
            .ok()
            .with_context(|| format!("{host} answered {status}, and not as Reprise does"))?;
        let error = answer["error"].as_str().unwrap_or(status.as_str());
        match status {
            StatusCode::OK => Ok(answer),
            StatusCode::UNAUTHORIZED => bail!(
                "{host} refused: {error}; it comes from [admin], or with --admin from {TOKEN_VARIABLE}"
            ),
            _ => bail!("{error}"),
        }
    }
}

fn locate(file: &Path) -> Result<(String, Option<String>)> {
    const OTHERWISE: &str = "or name the host with --admin HOST:PORT";
    let admin = config::Admin::load(file)?;
    let file = file.display();
    let config::Admin {
        mut listen, token, ..
    } = admin.with_context(|| format!("{file} has no [admin] table; add one, {OTHERWISE}"))?;
    ensure!(
        listen.port() != 0,
        "{file} leaves the admin port to chance; choose one, {OTHERWISE}"
    );
    match listen.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => listen.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => listen.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok((listen.to_string(), token))
}
