//! Joins the hooks to the component model. Only [`export!`](crate::export) uses it from outside.
//!
//! Each hook has a world of its own, and the linker merges those that a plugin exports.

mod convert;
mod hooks;
pub mod restore;
mod send;
pub mod setup;

pub use hooks::{filter, handler, recover, retry};
pub(crate) use send::send;
pub use setup::Slot;

use crate::log::Level;
use imports::reprise::plugin::{logging, types};

mod imports {
    wit_bindgen::generate!({
        path: ["../wit", "../module.wit"],
        inline: "package reprise:rust; world imports {
            import reprise:module/host@0.1.0;
            import reprise:plugin/types@0.1.0;
            import reprise:plugin/logging@0.1.0;
        }",
        generate_all,
        generate_unused_types: true,
    });
}

pub(crate) fn write_log(level: Level, text: &str) {
    let level = match level {
        Level::Debug => logging::Level::Debug,
        Level::Info => logging::Level::Info,
        Level::Warn => logging::Level::Warn,
        Level::Error => logging::Level::Error,
    };
    logging::log(level, text);
}
