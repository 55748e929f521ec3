//! Write Reprise plugins in Rust.
//!
//! A plugin is a type that holds its settings and implements a hook: [`Filter`], [`Handler`],
//! [`Retry`] or [`Recover`]. [`export!`] makes it a component, and [`testing`] runs it natively.
//!
//! ```
//! use reprise_sdk::{Failure, Handler, Message, Outputs, Result};
//! use serde::Deserialize;
//!
//! #[derive(Deserialize)]
//! struct Order { id: u64, cents: i64 }
//!
//! #[derive(Deserialize)]
//! struct Billing { currency: String }
//!
//! impl Handler for Billing {
//!     fn handle(&mut self, message: &Message, outputs: &mut Outputs) -> Result {
//!         let order: Order = message.json()?;
//!         if order.cents <= 0 {
//!             return Err(Failure::permanent("empty", "the order is empty"));
//!         }
//!         outputs.publish().json(&(order.id, order.cents, &self.currency))
//!     }
//! }
//!
//! reprise_sdk::export!(handler = Billing);
//! ```

mod export;
mod failure;
mod hooks;
pub mod http;
mod letter;
pub mod log;
mod message;
mod outputs;
#[doc(hidden)]
pub mod packed;
mod settings;
mod setup;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod wasm;

pub use failure::{Failure, Result};
pub use hooks::{Filter, Handler, Recover, Retry, Verdict};
pub use letter::{Letter, Origin, Restore};
pub use message::{Message, now_ms};
pub use outputs::{Draft, Outputs};
pub use reprise_frames::{Clock, Header};
pub use serde_json::json;
pub use settings::Invalid;
pub use setup::{Broker, Context, Needs};
