use std::ffi::{CString, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use anyhow::{Context, Result};
use rdkafka::bindings::rd_kafka_vtype_t as Argument;
use rdkafka::types::RDKafkaErrorCode;

use super::{Handle, OK, c, error_of};
use crate::message::Record;

const ANY_PARTITION: i32 = -1;

/// A producer's handle on one topic. Its calls copy what they are given.
pub struct Topic {
    native: NonNull<c::rd_kafka_topic_t>,
    owner: Arc<dyn Handle>,
}

// SAFETY: librdkafka's topics take their own locks.
unsafe impl Send for Topic {}
// SAFETY: as above.
unsafe impl Sync for Topic {}

impl Topic {
    pub fn new(owner: Arc<dyn Handle>, name: &str) -> Result<Self> {
        let name = CString::new(name)?;
        // SAFETY: the client is alive, and the name is copied.
        let native =
            unsafe { c::rd_kafka_topic_new(owner.native(), name.as_ptr(), ptr::null_mut()) };
        let native = NonNull::new(native).context("librdkafka refuses the topic's name")?;
        Ok(Self { native, owner })
    }

    /// Queues the keys and values of tagged records. Gives their number, and those that were refused.
    pub fn produce_plain<'a>(
        &self,
        records: impl Iterator<Item = (usize, Record<'a>)>,
    ) -> (usize, Vec<(usize, RDKafkaErrorCode)>) {
        let message = |(tag, record): (usize, Record)| {
            let ((key, key_len), (payload, len)) = (raw(record.key), raw(record.value));
            let _private = ptr::without_provenance_mut(tag);
            let (err, rkt, partition, offset) = (OK, ptr::null_mut(), ANY_PARTITION, 0);
            c::rd_kafka_message_t {
                err,
                rkt,
                partition,
                payload,
                len,
                key,
                key_len,
                offset,
                _private,
            }
        };
        let mut messages = Vec::with_capacity(records.size_hint().1.unwrap_or(0));
        messages.extend(records.map(message));
        let (list, count) = (messages.as_mut_ptr(), messages.len() as c_int);
        // SAFETY: the topic and the records outlive the call, which only reads their bytes.
        let queued = unsafe {
            c::rd_kafka_produce_batch(
                self.native.as_ptr(),
                ANY_PARTITION,
                c::RD_KAFKA_MSG_F_COPY,
                list,
                count,
            )
        };
        if queued == count {
            return (messages.len(), Vec::new());
        }
        let refusal = |it: &c::rd_kafka_message_t| Some((it._private.addr(), error_of(it.err)?));
        (
            messages.len(),
            messages.iter().filter_map(refusal).collect(),
        )
    }

    /// Queues one record, with its headers, partition and timestamp.
    pub fn produce(&self, tag: usize, record: Record<'_>) -> Result<(), RDKafkaErrorCode> {
        use c::rd_kafka_vu_s__bindgen_ty_1 as Value;
        let memory = |bytes| {
            let (ptr, size) = raw(bytes);
            Value {
                mem: c::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 { ptr, size },
            }
        };
        // SAFETY: the topic and the record outlive the calls, which only read their bytes. The
        // header list passes to librdkafka on success, and is destroyed here otherwise.
        unsafe {
            let headers = c::rd_kafka_headers_new(4);
            for (name, value) in record.headers.iter() {
                let ((value, size), length) = (raw(value), name.len() as isize);
                c::rd_kafka_header_add(headers, name.as_ptr().cast(), length, value, size as isize);
            }
            let arguments = [
                (
                    Argument::RD_KAFKA_VTYPE_RKT,
                    Value {
                        rkt: self.native.as_ptr(),
                    },
                ),
                (
                    Argument::RD_KAFKA_VTYPE_PARTITION,
                    Value {
                        i32_: record.partition.unwrap_or(ANY_PARTITION),
                    },
                ),
                (
                    Argument::RD_KAFKA_VTYPE_TIMESTAMP,
                    Value {
                        i64_: record.timestamp.map_or(0, |time| time.0),
                    },
                ),
                (Argument::RD_KAFKA_VTYPE_KEY, memory(record.key)),
                (Argument::RD_KAFKA_VTYPE_VALUE, memory(record.value)),
                (Argument::RD_KAFKA_VTYPE_HEADERS, Value { headers }),
                (
                    Argument::RD_KAFKA_VTYPE_MSGFLAGS,
                    Value {
                        i: c::RD_KAFKA_MSG_F_COPY,
                    },
                ),
                (
                    Argument::RD_KAFKA_VTYPE_OPAQUE,
                    Value {
                        ptr: ptr::without_provenance_mut(tag),
                    },
                ),
            ]
            .map(|(vtype, u)| c::rd_kafka_vu_t { vtype, u });
            let error =
                c::rd_kafka_produceva(self.owner.native(), arguments.as_ptr(), arguments.len());
            if error.is_null() {
                return Ok(());
            }
            let code = c::rd_kafka_error_code(error);
            c::rd_kafka_error_destroy(error);
            c::rd_kafka_headers_destroy(headers);
            Err(code.into())
        }
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        // SAFETY: this is the last use of our reference, and the client is still alive.
        unsafe { c::rd_kafka_topic_destroy(self.native.as_ptr()) }
    }
}

fn raw(bytes: Option<&[u8]>) -> (*mut c_void, usize) {
    bytes.map_or((ptr::null_mut(), 0), |bytes| {
        (bytes.as_ptr().cast_mut().cast(), bytes.len())
    })
}
