//! The `[admin]` table.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Table, Value};

const LISTEN: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9464));
const SHORTEST_TOKEN: usize = 16;

#[derive(Clone, PartialEq)]
pub struct Admin {
    pub listen: SocketAddr,
    pub token: Option<String>,
    /// The directory in which `skip` saves messages.
    pub skipped: PathBuf,
}

impl Admin {
    /// Reads nothing else of the file, so that a mistake there does not cut a host off.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        Self::read(path, &Table::load(path)?)
    }

    pub(super) fn read(path: &Path, top: &Table) -> Result<Option<Self>> {
        let Some(table) = top.optional("admin", Value::table)? else {
            return Ok(None);
        };
        table.only(&["listen", "token", "skipped"])?;
        let skipped = table.optional("skipped", Value::path)?;
        let admin = Self {
            listen: table.optional("listen", address)?.unwrap_or(LISTEN),
            token: table.optional("token", token)?,
            skipped: skipped.unwrap_or_else(|| path.with_file_name("skipped")),
        };
        if admin.token.is_none() && !admin.listen.ip().to_canonical().is_loopback() {
            return Err(table.error(
                Some("listen"),
                "beyond loopback, anyone on the network could read and steer this host; \
                 add a `token`, such as \"${REPRISE_ADMIN_TOKEN}\"",
            ));
        }
        Ok(Some(admin))
    }
}

fn address(value: &Value) -> Result<SocketAddr> {
    let expected = "an IP address and a port, such as \"127.0.0.1:9464\" or \"0.0.0.0:9464\"";
    value.parse(expected, |text| match text.strip_prefix("localhost:") {
        Some(port) => Some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into()),
        None => text.parse().ok(),
    })
}

fn token(value: &Value) -> Result<String> {
    let token = value.trimmed()?;
    if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(value.error(format_args!(
            "`token` must be at least {SHORTEST_TOKEN} ASCII characters without spaces; \
             `openssl rand -hex 16` makes one"
        )));
    }
    Ok(token)
}
