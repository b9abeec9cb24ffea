//! Finds a process's host PID from its PID in a container.

use std::collections::BTreeSet;

use anyhow::Result;
use iotape_format::tables::{BLOCK, TASKS};

use crate::caveat::Caveats;
use crate::tape::{Tape, collect, row};
use crate::units;

row! {
    struct Task {
        pid: Option<u64>,
        ns_pid: Option<u64>,
    }
}

/// The typed PIDs as host PIDs. If no row has a PID, the processes that have it in a PID namespace
/// are added.
pub fn on_host(typed: &[u64], tape: &Tape, table: &str, notes: &mut Caveats) -> Result<Vec<u64>> {
    let mut pids = typed.to_vec();
    for &pid in typed {
        let namesakes =
            collect(tape.segments(TASKS.name), |all: &mut BTreeSet<u64>, task: &Task| {
                all.extend(task.pid.filter(|host| task.ns_pid == Some(pid) && *host != pid));
            })?;
        let has_rows = |tape: &Tape| {
            collect(tape.segments(table), |has: &mut bool, row: &Task| *has |= row.pid == Some(pid))
        };
        // What a PID means must not depend on which intervals were opened.
        let has_others = || -> Result<bool> {
            let whole = || Tape::open(&tape.path, iotape_format::read::Intervals::All);
            Ok(tape.is_partly_open() && whole()?.retry_without_damaged(|it| Ok(has_rows(it)?))?)
        };
        if !namesakes.is_empty() && !has_rows(tape)? && !has_others()? {
            let row = if table == BLOCK.name { "I/O" } else { "row" };
            notes.push(format!(
                "No {row} has host PID {pid}, so it was taken as a PID inside a container: host PID {}.",
                units::list(&namesakes, 8)
            ));
            pids.extend(namesakes);
        }
    }
    Ok(pids)
}
