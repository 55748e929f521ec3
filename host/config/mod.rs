//! `pipelines.toml` as plain, checked data. [`Table`] and [`Value`] read other TOML files too.

mod admin;
mod brokers;
mod built_ins;
mod interpolate;
mod load;
mod model;
mod pipelines;
mod plugins;
mod properties;
mod secrets;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod topics;
mod value;

pub use admin::Admin;
pub use built_ins::BUILT_INS;
pub use model::*;
pub use pipelines::{RATE_FORM, parse_rate};
pub use secrets::{Secrets, shown};
pub use source::Place;
pub use table::Table;
pub use topics::Protocol;
pub use value::Value;
