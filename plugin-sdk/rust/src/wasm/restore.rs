//! `restore` is no hook of its own: the instance that recovers also reads letters back.

use exports::reprise::plugin::restore;

pub use super::recover::{HOOK, setup};
use super::{Slot, types as wit};
use crate::{Clock, Letter, Restore};

wit_bindgen::generate!({
    path: "../wit",
    inline: "package reprise:rust; world restore { export reprise:plugin/restore@0.1.0; }",
    with: { "reprise:plugin/types@0.1.0": crate::wasm::types },
    generate_all,
    pub_export_macro: true,
    export_macro_name: "export_alone",
});

#[doc(hidden)]
#[macro_export]
macro_rules! __export_recover_and_restore {
    ($hooked:ident with_types_in $($path:tt)*) => {
        type RepriseRecover = $crate::wasm::recover::Hooked<$hooked>;
        $crate::wasm::recover::export!(RepriseRecover with_types_in $crate::wasm::recover);
        $crate::wasm::restore::export_alone!($hooked with_types_in $($path)*);
    };
}
pub use __export_recover_and_restore as export;

pub trait Exported {
    type Plugin: Restore + 'static;
    const SLOT: &'static std::thread::LocalKey<Slot<Self::Plugin>>;
}

pub struct Hooked<E>(E);

impl<E: Exported> super::recover::Exported for Hooked<E> {
    type Plugin = E::Plugin;
    const SLOT: &'static std::thread::LocalKey<Slot<Self::Plugin>> = E::SLOT;
}

impl<E: Exported> restore::Guest for Hooked<E> {
    fn read(stored: wit::Message) -> Option<restore::Letter> {
        let letter = stored.lend(|stored| E::SLOT.with(|slot| slot.call(|step| step.read(stored))));
        letter.map(Into::into)
    }
}

impl From<Letter> for restore::Letter {
    fn from(letter: Letter) -> Self {
        let (origin, headers) = (letter.origin, letter.headers.into_iter());
        Self {
            origin: wit::Origin {
                topic: origin.topic,
                partition: origin.partition,
                offset: origin.offset,
                message_id: origin.message_id,
                timestamp_ms: origin.timestamp_ms,
                clock: match origin.clock {
                    Clock::Create => wit::Clock::Create,
                    Clock::LogAppend => wit::Clock::LogAppend,
                    Clock::Unknown => wit::Clock::Unknown,
                },
            },
            group: letter.group,
            key: letter.key,
            value: letter.value,
            headers: headers
                .map(|(name, value)| wit::Header { name, value })
                .collect(),
            attempts: letter.attempts,
            failure: letter.failure.map(Into::into),
        }
    }
}
