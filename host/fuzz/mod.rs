//! Checks a property of a parser on damaged samples. `cargo test` damages them from a fixed seed, and
//! `./dev fuzz` lets libFuzzer do it. That runs every test in a module named `fuzzed`.

#[cfg(feature = "fuzz")]
mod guided;
#[cfg(not(feature = "fuzz"))]
mod seeded;

#[cfg(feature = "fuzz")]
pub use guided::check;
#[cfg(not(feature = "fuzz"))]
pub use seeded::check;
