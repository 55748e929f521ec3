//! Messages as JSON Lines: what `produce` and seeds read, and what `tail` prints.

mod raw;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use read::{Fields, LIKELY_SECONDS, Line, from_base64, read, read_with};
pub use write::{write, write_value};
