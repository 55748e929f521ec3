/// Makes the crate a plugin. Name each hook that it has, and the type that implements it:
/// `export!(handler = Billing)`, or `export!(filter = Screen, recover = Alert)`.
#[cfg(target_family = "wasm")]
#[macro_export]
macro_rules! export {
    ($($hook:ident = $plugin:ty),+ $(,)?) => {
        const _: () = {
            use $crate::wasm as sdk;

            struct RepriseComponent;

            // The host sets an instance up for one hook, so one of these is ever filled.
            ::std::thread_local! {$(
                #[allow(non_upper_case_globals)]
                static $hook: sdk::Slot<$plugin> = const { sdk::Slot::empty() };
            )+}

            impl sdk::setup::Guest for RepriseComponent {
                fn init(json: String, context: sdk::setup::Context) -> sdk::setup::Answer {
                    $(if context.hook == sdk::$hook::HOOK {
                        return $hook.with(|slot| slot.fill(&json, context, sdk::$hook::setup));
                    })+
                    sdk::setup::missing_hook()
                }
            }
            sdk::setup::export!(RepriseComponent with_types_in $crate::wasm::setup);

            $(
                impl sdk::$hook::Exported for RepriseComponent {
                    type Plugin = $plugin;
                    const SLOT: &'static ::std::thread::LocalKey<sdk::Slot<$plugin>> = &$hook;
                }
                const _: () = {
                    type RepriseHook = sdk::$hook::Hooked<RepriseComponent>;
                    sdk::$hook::export!(RepriseHook with_types_in $crate::wasm::$hook);
                };
            )+
        };
    };
}

/// Makes the crate a plugin. Name each hook that it has, and the type that implements it:
/// `export!(handler = Billing)`, or `export!(filter = Screen, recover = Alert)`.
///
/// In a native build it only checks that each type implements its hook.
#[cfg(not(target_family = "wasm"))]
#[macro_export]
macro_rules! export {
    ($($hook:ident = $plugin:ty),+ $(,)?) => {
        $($crate::export!(@check $hook $plugin);)+
    };
    (@check filter $plugin:ty) => { const _: () = { let _ = <$plugin as $crate::Filter>::check; }; };
    (@check handler $plugin:ty) => { const _: () = { let _ = <$plugin as $crate::Handler>::handle; }; };
    (@check retry $plugin:ty) => { const _: () = { let _ = <$plugin as $crate::Retry>::delay; }; };
    (@check recover $plugin:ty) => { const _: () = { let _ = <$plugin as $crate::Recover>::recover; }; };
    (@check restore $plugin:ty) => { const _: () = { let _ = <$plugin as $crate::Restore>::read; }; };
}
