//! The waits of goroutines that no release has ended.

use anyhow::Result;
use libbpf_rs::{MapCore, MapFlags};

use super::super::generated::FutexMaps;
use super::super::{Call, GoExit, GoProgram, GoWaiter};
use crate::bpf::{from_bytes, lookup};
use crate::sources::threads::values_of;

/// Removes those that an ended program left. They end as the waits of a thread that is killed do.
pub fn end(maps: &FutexMaps, GoExit { pid, time }: GoExit) -> Result<Vec<Call>> {
    let keys =
        Vec::from_iter(maps.go_waits.keys().filter(|key| from_bytes::<GoWaiter>(key).pid == pid));
    let mut ended = Vec::new();
    for key in keys {
        let wait = maps.go_waits.lookup(&key, MapFlags::ANY)?.map(|it| from_bytes::<Call>(&it));
        // After an exec, the same PID may have waits of its next program.
        if let Some(wait) = wait.filter(|it| (1..=time).contains(&it.began)) {
            let _ = maps.go_waits.delete(&key);
            ended.push(Call { ended: time, returned: -libc::EINTR, ..wait });
        }
    }
    Ok(ended)
}

/// Leaves out those of a program whose exit was lost.
pub fn at_stop(maps: &FutexMaps) -> Result<Vec<Call>> {
    let is_alive = |wait: &Call| {
        matches!(lookup::<_, GoProgram>(&maps.go_programs, wait.thread.pid), Ok(Some(_)))
    };
    Ok(values_of(&maps.go_waits)?.into_iter().filter(is_alive).collect())
}
