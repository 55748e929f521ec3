use std::borrow::Cow;
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::types::RDKafkaErrorCode;

use super::{Queue, c, error_of, text};

pub struct Event<'a> {
    pub(super) native: NonNull<c::rd_kafka_event_t>,
    pub(super) _queue: &'a Queue,
}

impl Event<'_> {
    /// If it is a log line: its syslog level and its text.
    pub fn log(&self) -> Option<(i32, Cow<'_, str>)> {
        let (mut facility, mut line, mut level) = (ptr::null(), ptr::null(), 0);
        // SAFETY: the call checks the event's type, and its strings live as long as the event.
        unsafe {
            let found =
                c::rd_kafka_event_log(self.native.as_ptr(), &mut facility, &mut line, &mut level);
            (found == 0).then(|| (level, text(line)))
        }
    }

    /// None, unless it is a delivery report.
    pub fn deliveries(&self) -> impl Iterator<Item = Delivery<'_>> {
        // SAFETY: the event is alive.
        let is_report =
            unsafe { c::rd_kafka_event_type(self.native.as_ptr()) } == c::RD_KAFKA_EVENT_DR;
        std::iter::from_fn(move || {
            // SAFETY: a report's messages live as long as the event.
            let next = || unsafe { c::rd_kafka_event_message_next(self.native.as_ptr()).as_ref() };
            is_report.then(next)?.map(Delivery)
        })
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the event's last use.
        unsafe { c::rd_kafka_event_destroy(self.native.as_ptr()) }
    }
}

/// What became of one record.
pub struct Delivery<'a>(&'a c::rd_kafka_message_t);

impl Delivery<'_> {
    pub fn tag(&self) -> usize {
        self.0._private.addr()
    }

    /// librdkafka takes a later batch's success as proof that this one is stored, and then has no
    /// offset for it. From a broker that has not met the producer before, that proves nothing.
    pub fn error(&self) -> Option<RDKafkaErrorCode> {
        let unproven = (self.0.offset == i64::from(c::RD_KAFKA_OFFSET_INVALID))
            .then_some(RDKafkaErrorCode::Inconsistent);
        error_of(self.0.err).or(unproven)
    }

    /// The bytes of its key and value.
    pub fn size(&self) -> usize {
        self.0.key_len + self.0.len
    }

    /// The time since it was queued.
    pub fn took(&self) -> Duration {
        // SAFETY: the message is alive.
        let micros = unsafe { c::rd_kafka_message_latency(self.0) };
        Duration::from_micros(micros.try_into().unwrap_or(0))
    }
}
