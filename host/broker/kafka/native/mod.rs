//! librdkafka's batch calls, which the `rdkafka` crate does not wrap. They halve the cost of a
//! message. Nearly all of the host's `unsafe` is here.

mod event;
mod gzip;
mod live;
mod message;
mod openssl;
mod queue;
mod topic;

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::NonNull;

use rdkafka::ClientContext;
use rdkafka::admin::AdminClient;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::config::NativeClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

pub use event::{Delivery, Event};
pub use live::{change_setting, setting};
pub use message::Message;
pub use openssl::keep_openssl_at_exit;
pub use queue::{Queue, commit};
pub use topic::Topic;

const OK: RDKafkaRespErr = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;

/// Owns a librdkafka client. Whatever is made from one holds it, and so is destroyed first.
pub trait Handle: Send + Sync {
    fn native(&self) -> *mut c::rd_kafka_t;
}

impl<C: ClientContext> Handle for Client<C> {
    fn native(&self) -> *mut c::rd_kafka_t {
        self.native_ptr()
    }
}

impl<C: ClientContext> Handle for AdminClient<C> {
    fn native(&self) -> *mut c::rd_kafka_t {
        self.inner().native_ptr()
    }
}

impl<C: ConsumerContext> Handle for BaseConsumer<C> {
    fn native(&self) -> *mut c::rd_kafka_t {
        self.client().native_ptr()
    }
}

/// Makes a producer put its delivery reports on its main queue, a batch to an event.
pub fn report_deliveries(config: &NativeClientConfig) {
    // SAFETY: the configuration is alive and not yet in use.
    unsafe { c::rd_kafka_conf_set_events(config.ptr(), c::RD_KAFKA_EVENT_DR) }
}

/// Fails the messages that a producer has not sent, and optionally those that await a reply.
pub fn purge(producer: &dyn Handle, in_flight: bool) {
    let which = c::RD_KAFKA_PURGE_F_QUEUE | c::RD_KAFKA_PURGE_F_NON_BLOCKING;
    let which = which
        | if in_flight {
            c::RD_KAFKA_PURGE_F_INFLIGHT
        } else {
            0
        };
    // SAFETY: the client is alive.
    unsafe { c::rd_kafka_purge(producer.native(), which) };
}

/// Stops the embedded broker from waiting three seconds for more members to join a group.
pub fn rebalance_at_once(host: &dyn Handle) {
    // SAFETY: the client is alive, and owns the cluster if it has one.
    unsafe {
        if let Some(cluster) = NonNull::new(c::rd_kafka_handle_mock_cluster(host.native())) {
            c::rd_kafka_mock_group_initial_rebalance_delay_ms(cluster.as_ptr(), 0);
        }
    }
}

/// The start of a partition's log, as of the last fetch.
pub fn log_start(consumer: &dyn Handle, topic: &str, partition: i32) -> Option<u64> {
    watermarks(consumer, topic, partition)?.0.try_into().ok()
}

/// Its end, likewise.
pub fn log_end(consumer: &dyn Handle, topic: &str, partition: i32) -> Option<u64> {
    watermarks(consumer, topic, partition)?.1.try_into().ok()
}

fn watermarks(consumer: &dyn Handle, topic: &str, partition: i32) -> Option<(i64, i64)> {
    let (topic, mut low, mut high) = (CString::new(topic).ok()?, -1, -1);
    // SAFETY: every pointer is to something that outlives the call.
    unsafe {
        let client = consumer.native();
        c::rd_kafka_get_watermark_offsets(client, topic.as_ptr(), partition, &mut low, &mut high);
    }
    Some((low, high))
}

fn error_of(code: RDKafkaRespErr) -> Option<RDKafkaErrorCode> {
    (code != OK).then(|| code.into())
}

/// # Safety
/// `start` is null, or points to `length` bytes that last for `'a`.
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

/// # Safety
/// `start` points to a C string that lasts for `'a`.
unsafe fn text<'a>(start: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(start) };
    text.to_str()
        .map_or_else(|_| text.to_string_lossy(), Cow::Borrowed)
}
