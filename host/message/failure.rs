use super::Failure;

/// The kinds of failure that the host itself reports.
pub mod kind {
    pub const TRAP: &str = "trap";
    pub const TIMEOUT: &str = "timeout";
    pub const MEMORY: &str = "memory";
    /// No instance could be made, so the plugin never saw the message.
    pub const START: &str = "start";
    /// An output names a topic that was not granted, or none where there is no `output`.
    pub const DENIED: &str = "denied";
    /// An output is one that its topic cannot take.
    pub const OUTPUT: &str = "output";
}

/// One that another attempt may mend.
pub fn failure(kind: &str, reason: impl Into<String>) -> Failure {
    Failure {
        kind: kind.into(),
        reason: reason.into(),
        ..Failure::default()
    }
}
