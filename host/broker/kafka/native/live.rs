//! The numeric settings of a client that is running.

use std::ffi::{CStr, CString};
use std::str::FromStr;

use rdkafka::types::RDKafkaConfRes::RD_KAFKA_CONF_OK;

use super::{Handle, c};

pub fn setting<T: FromStr>(client: &dyn Handle, name: &CStr) -> T {
    let mut text = [0_u8; 32];
    let mut size = text.len();
    // SAFETY: the client owns its configuration, and the call writes at most `size` bytes.
    unsafe {
        let config = c::rd_kafka_conf(client.native());
        c::rd_kafka_conf_get(config, name.as_ptr(), text.as_mut_ptr().cast(), &mut size);
    }
    let number = || {
        CStr::from_bytes_until_nul(&text)
            .ok()?
            .to_str()
            .ok()?
            .parse()
            .ok()
    };
    number().expect("librdkafka has this numeric property")
}

/// Only for a property that librdkafka keeps as an `int`, and reads afresh at each use.
pub fn change_setting(client: &dyn Handle, name: &CStr, value: usize) {
    let value = CString::new(value.to_string()).expect("digits hold no zero byte");
    let mut error = [0; 256];
    // SAFETY: librdkafka does not offer this for a running client, so it rests on the version that
    // Cargo.toml pins. There it stores one aligned `int` and its mark as modified, and frees nothing.
    // The broker threads only load that `int`, and either value serves them.
    let result = unsafe {
        let config = c::rd_kafka_conf(client.native()).cast_mut();
        let (name, value) = (name.as_ptr(), value.as_ptr());
        c::rd_kafka_conf_set(config, name, value, error.as_mut_ptr(), error.len())
    };
    assert_eq!(result, RD_KAFKA_CONF_OK, "librdkafka refuses {name:?}");
}
