//! Prints messages to standard error, since standard output may carry the recording.

use std::io::{Write, stderr};

/// A terminal that has hung up must not end the recording, so errors are ignored.
pub fn say(message: &str) {
    let _ = writeln!(stderr(), "iotape-record: {message}");
}
