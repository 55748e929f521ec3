//! Reprise consumes Kafka and Pulsar topics and hands each message to WebAssembly plugins.
//! docs/architecture.md follows one message through these modules.

pub mod admin;
pub mod broker;
pub mod cli;
pub mod config;
#[cfg(test)]
mod fuzz;
pub mod letters;
pub mod log;
pub mod message;
pub mod pipeline;
pub mod plugin;
pub mod rehearsal;
pub mod schedule;
pub mod service;
pub mod spelling;
pub mod text;
pub mod tls;
