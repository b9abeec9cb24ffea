//! The Parquet decoder panics on some corrupt input. Here that becomes an error like any other.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Stops the decoder's panics from being printed. It changes the whole process's hook, so it is for
/// a program's `main` to call.
pub fn silence_decoder_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !DECODING.get() {
            report(panic);
        }
    }));
}

/// Runs one step of the decoder. After an error, whatever the step borrowed must not be used again.
pub fn decode<T, E: Display>(step: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(step));
    DECODING.set(false);
    match outcome {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("its Parquet encoding is corrupt".into()),
    }
}
