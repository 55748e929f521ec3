//! Counts the tasks that make calls, and says on which thread the next one runs.

use super::cores;

/// The driver shares a thread with calls, and cannot feed the spare thread during one. So that
/// thread is given its next call ahead.
const CALLS_ON_SPARE: usize = 2;

/// Where a task runs.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub on_spare: bool,
    /// Whether it still counts as having a core.
    pub on_core: bool,
}

pub(super) struct Seats {
    workers: usize,
    has_spare: bool,
    main: Count,
    spare: Count,
}

#[derive(Default)]
struct Count {
    taken: usize,
    /// Those that have not stalled. Work that only computes needs no more instances than cores.
    on_core: usize,
}

impl Seats {
    /// What happens on a virtual clock must not depend on the machine's size.
    pub fn new(is_virtual: bool) -> Self {
        Self {
            workers: if is_virtual { 1 } else { cores::workers() },
            has_spare: !is_virtual && cores::count() > cores::workers(),
            main: Count::default(),
            spare: Count::default(),
        }
    }

    pub fn taken(&self) -> usize {
        self.main.taken + self.spare.taken
    }

    pub fn has_core(&self, may_use_spare: bool) -> bool {
        self.main.on_core < self.workers
            || (may_use_spare && self.has_spare && self.spare.on_core < CALLS_ON_SPARE)
    }

    /// Of the calls that wait, the spare thread takes one core's share.
    pub fn take(&mut self, on_core: bool) -> Seat {
        let main_has_enough = match on_core {
            true => self.main.on_core >= self.workers,
            false => self.main.taken >= (self.spare.taken + 1) * self.workers,
        };
        let on_spare = self.has_spare && main_has_enough;
        let seat = Seat { on_spare, on_core };
        let count = self.count(seat);
        count.taken += 1;
        count.on_core += usize::from(on_core);
        seat
    }

    pub fn stall(&mut self, seat: Seat) {
        self.count(seat).on_core -= 1;
    }

    pub fn vacate(&mut self, seat: Seat) {
        let count = self.count(seat);
        count.taken -= 1;
        count.on_core -= usize::from(seat.on_core);
    }

    fn count(&mut self, seat: Seat) -> &mut Count {
        match seat.on_spare {
            true => &mut self.spare,
            false => &mut self.main,
        }
    }
}
