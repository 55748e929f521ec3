//! Stands in for librdkafka's gzip reader, which has no limit: a batch of 1 MB can hold 1 GB.

use std::ffi::{c_int, c_void};
use std::io::Read;
use std::ptr;

use flate2::bufread::MultiGzDecoder;

use super::{bytes, c};
use crate::message::LARGEST_MESSAGE;

/// The linker takes this and leaves out rdgz.o, which defines nothing else. Null means that the batch
/// cannot be read.
///
/// # Safety
/// `packed` points to `length` bytes, and `unpacked_length` may be written.
#[unsafe(no_mangle)]
unsafe extern "C" fn rd_gz_decompress(
    packed: *const c_void,
    length: c_int,
    unpacked_length: *mut u64,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    let packed = unsafe { bytes(packed, length.try_into().unwrap_or(0)) };
    let Some(unpacked) = packed.and_then(unpack) else {
        return ptr::null_mut();
    };
    // SAFETY: librdkafka's allocator gives that much room or aborts, and librdkafka frees it.
    unsafe {
        let copy = c::rd_kafka_mem_malloc(ptr::null_mut(), unpacked.len() + 1);
        ptr::copy_nonoverlapping(unpacked.as_ptr(), copy.cast(), unpacked.len());
        *unpacked_length = unpacked.len() as u64;
        copy
    }
}

fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    // The trailer states the size. It may lie, so the reading is bounded as well.
    let stated = u32::from_le_bytes(*packed.last_chunk()?) as usize;
    let mut unpacked = (stated <= LARGEST_MESSAGE).then(|| Vec::with_capacity(stated))?;
    let mut reader = MultiGzDecoder::new(packed).take(LARGEST_MESSAGE as u64);
    reader.read_to_end(&mut unpacked).ok()?;
    let is_whole = reader.into_inner().read(&mut [0]).ok()? == 0;
    is_whole.then_some(unpacked)
}
