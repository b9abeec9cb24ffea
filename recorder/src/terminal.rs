//! What the recorder tells its user goes to standard error, since a recording may go to the other.

use std::io::{Write, stderr};

/// A terminal that has hung up must not end the recording, so errors are ignored.
pub fn say(message: &str) {
    let _ = writeln!(stderr(), "iotape-record: {message}");
}
