//! An instance's memory never shrinks, and some languages' runtimes leak. One that grows is
//! replaced between calls, or the leak would be charged to whichever message met the limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Growing by this much, over this many calls, is a leak and not one large need.
const LEAK_BYTES: usize = 32 << 20;
const LEAK_CALLS: u32 = 32;

pub(super) struct Growth {
    initial: usize,
    last: usize,
    /// The calls in which it grew.
    calls: u32,
}

impl Growth {
    pub fn starting_at(memory: usize) -> Self {
        Self {
            initial: memory,
            last: memory,
            calls: 0,
        }
    }

    /// Given the instance's memory after each call.
    pub fn is_tolerable(&mut self, memory: usize, limit: usize) -> bool {
        self.calls += u32::from(memory > self.last);
        self.last = memory;
        let grown = memory - self.initial;
        let leaks = grown >= LEAK_BYTES && self.calls >= LEAK_CALLS;
        !leaks && grown <= (limit - self.initial) / 2
    }
}

/// One instance's part of the memory of all a plugin's instances. Dropping it takes that away.
#[derive(Default)]
pub(super) struct Share {
    total: Arc<AtomicUsize>,
    bytes: usize,
}

impl Share {
    pub fn of(total: Arc<AtomicUsize>) -> Self {
        Self { total, bytes: 0 }
    }

    pub fn add(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.total.fetch_add(bytes, Ordering::Relaxed);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn a_steady_leak_is_ended_early() {
        let mut growth = Growth::starting_at(10 * MIB);
        let last = (11..).find(|mib| !growth.is_tolerable(mib * MIB, 256 * MIB));
        assert_eq!(last, Some(42));
    }

    #[test]
    fn one_large_need_is_tolerated_up_to_half_the_headroom() {
        let mut growth = Growth::starting_at(10 * MIB);
        assert!((0..100).all(|_| growth.is_tolerable(133 * MIB, 256 * MIB)));
        assert!(!growth.is_tolerable(134 * MIB, 256 * MIB));
    }
}
