//! The folders of plugins/ that the binary embeds. build.rs reads this file too.

pub const BUILT_INS: &[&str] = &[
    "fixed",
    "exponential",
    "ttl",
    "delay",
    "dead-letter",
    "log",
    "http",
    "forward",
];
