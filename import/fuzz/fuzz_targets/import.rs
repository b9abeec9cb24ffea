//! Any bytes give a whole recording, or an error and nothing else.

#![no_main]

use std::fs;

use iotape_format::read::Recording;
use iotape_import::{Options, import};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let [capture, tape] = ["capture", "out.tape"].map(|name| folder.path().join(name));
    fs::write(&capture, bytes).unwrap();
    match import(&[capture], &tape, &Options::default()) {
        Ok(()) => {
            let recording = Recording::open(&tape).unwrap();
            assert!(recording.tables().values().all(|table| table.damaged.is_empty()));
        }
        Err(_) => assert!(!tape.exists()),
    }
});
