//! The generated bindings of plugin-sdk/wit.

wasmtime::component::bindgen!({
    path: "../plugin-sdk/wit",
    inline: "package reprise:host; world host {
        include reprise:plugin/plugin@0.1.0;
        export reprise:plugin/restore@0.1.0;
    }",
    exports: { default: async },
});

pub use self::exports::reprise::plugin::{
    filter, handler, packed_filter, packed_handler, recover, restore, retry, setup,
};
pub use self::reprise::plugin::{logging, types};
