use std::ffi::{CString, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::TopicPartitionList;
use rdkafka::types::RDKafkaErrorCode;
use tokio::sync::Notify;

use super::{Event, Handle, Message, OK, c};

pub struct Queue {
    native: *mut c::rd_kafka_queue_t,
    owner: Arc<dyn Handle>,
    wakes: Option<Arc<Notify>>,
}

// SAFETY: librdkafka's queues take their own locks.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    pub fn new(owner: Arc<dyn Handle>) -> Self {
        Self::made_by(c::rd_kafka_queue_new, owner)
    }

    pub fn main(owner: Arc<dyn Handle>) -> Self {
        Self::made_by(c::rd_kafka_queue_get_main, owner)
    }

    /// The queue that a consumer's `poll` serves.
    pub fn of_group(owner: Arc<dyn Handle>) -> Self {
        Self::made_by(c::rd_kafka_queue_get_consumer, owner)
    }

    fn made_by(
        make: unsafe extern "C" fn(*mut c::rd_kafka_t) -> *mut c::rd_kafka_queue_t,
        owner: Arc<dyn Handle>,
    ) -> Self {
        // SAFETY: the client is alive, and each maker returns a reference that is ours to destroy.
        let native = unsafe { make(owner.native()) };
        assert!(!native.is_null(), "the client has no such queue");
        Self {
            native,
            owner,
            wakes: None,
        }
    }

    /// Notifies whenever the queue stops being empty.
    pub fn waking(mut self, notify: Arc<Notify>) -> Self {
        unsafe extern "C" fn wake(_: *mut c::rd_kafka_t, notify: *mut c_void) {
            // SAFETY: the queue holds the `Notify` until it has withdrawn this callback.
            unsafe { &*notify.cast::<Notify>() }.notify_one();
        }
        let opaque = Arc::as_ptr(&notify).cast_mut().cast();
        // SAFETY: the queue is alive.
        unsafe { c::rd_kafka_queue_cb_event_enable(self.native, Some(wake), opaque) };
        self.wakes = Some(notify);
        self
    }

    pub fn len(&self) -> usize {
        // SAFETY: the queue is alive.
        unsafe { c::rd_kafka_queue_length(self.native) }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Makes a `next_event` that is waiting return.
    pub fn interrupt(&self) {
        // SAFETY: the queue is alive.
        unsafe { c::rd_kafka_queue_yield(self.native) }
    }

    /// Sends a partition's messages here. Must come before each assignment of it.
    pub fn collect(&self, topic: &str, partition: i32) -> Result<()> {
        let name = CString::new(topic)?;
        // SAFETY: the client and this queue are alive, and the reference taken here is given back.
        unsafe {
            let from =
                c::rd_kafka_queue_get_partition(self.owner.native(), name.as_ptr(), partition);
            let from = NonNull::new(from).context("the partition has no queue")?;
            c::rd_kafka_queue_forward(from.as_ptr(), self.native);
            c::rd_kafka_queue_destroy(from.as_ptr());
        }
        Ok(())
    }

    /// Takes what has been fetched, without waiting. Only for a queue that holds nothing but what it
    /// collects: librdkafka aborts on an event here.
    pub fn consume(&self, most: usize) -> Vec<Message<'_>> {
        let mut messages = Vec::<Message>::with_capacity(most);
        // SAFETY: there is room for `most` pointers, `Message` is one pointer, and the call says
        // how many it wrote.
        unsafe {
            let into = messages.as_mut_ptr().cast();
            let count = c::rd_kafka_consume_batch_queue(self.native, 0, into, most);
            messages.set_len(count.try_into().unwrap_or(0));
        }
        messages
    }

    pub fn next_event(&self, patience: Duration) -> Option<Event<'_>> {
        // SAFETY: the queue is alive, and the event is ours to destroy.
        let event = unsafe { c::rd_kafka_queue_poll(self.native, patience.as_millis() as c_int) };
        NonNull::new(event).map(|native| Event {
            native,
            _queue: self,
        })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is the last use of our reference, and the client is still alive.
        unsafe {
            if self.wakes.is_some() {
                c::rd_kafka_queue_cb_event_enable(self.native, None, ptr::null_mut());
            }
            c::rd_kafka_queue_destroy(self.native);
        }
    }
}

/// Commits, and returns each partition's result. `Consumer::commit` hides partial failures.
pub fn commit(
    consumer: Arc<dyn Handle>,
    offsets: &TopicPartitionList,
    patience: Duration,
) -> Vec<RDKafkaErrorCode> {
    let replies = Queue::new(consumer);
    let client = replies.owner.native();
    // SAFETY: everything outlives the call, which copies the list.
    let sent = unsafe {
        c::rd_kafka_commit_queue(client, offsets.ptr(), replies.native, None, ptr::null_mut())
    };
    let reply = (sent == OK).then(|| replies.next_event(patience)).flatten();
    let Some(reply) = reply else {
        return vec![RDKafkaErrorCode::OperationTimedOut; offsets.count()];
    };
    let result = |offset: &rdkafka::topic_partition_list::TopicPartitionListElem| {
        let topic = CString::new(offset.topic()).expect("it came from a C string");
        // SAFETY: the list, if there is one, lives as long as the event.
        let (own, overall) = unsafe {
            let list = NonNull::new(c::rd_kafka_event_topic_partition_list(
                reply.native.as_ptr(),
            ));
            let find = c::rd_kafka_topic_partition_list_find;
            let own = list
                .and_then(|list| find(list.as_ptr(), topic.as_ptr(), offset.partition()).as_ref());
            (
                own.map(|own| own.err),
                c::rd_kafka_event_error(reply.native.as_ptr()),
            )
        };
        own.filter(|&own| own != OK).unwrap_or(overall).into()
    };
    offsets.elements().iter().map(result).collect()
}
