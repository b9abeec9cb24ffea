//! The `klocks` table: each wait for a kernel lock.

use super::threads::{THREADS, ThreadTable, duration};
use crate::query::{Key, Length, Table};
use crate::tape::{Name, row};

const LOCK: Key = Key::new("lock");
const KIND: Key = Key::new("kind");
const CALLER: Key = Key::new("caller");

pub static KLOCKS: Table = Table {
    name: iotape_format::tables::KLOCKS.name,
    noun: "wait",
    title: "waits for kernel locks",
    length: Length::Sum(&["wait_ns"]),
    keys: &[
        Key::HOST,
        LOCK,
        Key::FILE,
        KIND,
        CALLER,
        Key::new("shared"),
        Key::new("lock_id").local(),
        Key::COMM,
        Key::PID,
        Key::TID,
        Key::CGROUP,
    ],
    default_keys: &[LOCK, Key::FILE, KIND, CALLER],
    measures: &[duration::<LockWait>(&["state", "wait_ns"])],
    flame: Some("Waits for kernel locks"),
    shows: Some("kernel locks"),
    ..THREADS
};

row! {
    pub struct LockWait {
        lock: Option<Name>,
        kind: Name,
        file: Option<Name>,
        caller: Option<Name>,
    }
}

impl ThreadTable for LockWait {
    const DURATION: Option<&str> = Some("wait_ns");
}
