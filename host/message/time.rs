use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch. Due times are stored, so they are wall-clock times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i64);

impl Time {
    /// The first time at which all of `delay` has surely passed, given that `self` is rounded down.
    pub fn after(self, delay: Duration) -> Self {
        let ms = i64::try_from(delay.as_millis()).unwrap_or(i64::MAX);
        Self(self.0.saturating_add(ms).saturating_add((ms > 0).into()))
    }

    pub fn before(self, span: Duration) -> Self {
        Self(self.0.saturating_sub_unsigned(span.as_millis() as u64))
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).cast_unsigned())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(time) => write!(f, "{time:.3}"),
            Err(_) => write!(f, "{} ms after 1970", self.0),
        }
    }
}

/// Where the host and its plugins read the time.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
    System,
    /// Follows tokio's clock, which a paused runtime moves from one timer to the next.
    Virtual {
        start: Time,
        anchor: tokio::time::Instant,
    },
}

impl Clock {
    pub fn is_virtual(self) -> bool {
        matches!(self, Self::Virtual { .. })
    }

    pub fn since_epoch(self) -> Duration {
        match self {
            Self::System => SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default(),
            Self::Virtual { start, anchor } => start.since(Time(0)) + anchor.elapsed(),
        }
    }

    pub fn now(self) -> Time {
        Time(self.since_epoch().as_millis() as i64)
    }
}
