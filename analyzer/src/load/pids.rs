//! Looks up PIDs: a process's host PID from its PID in a container, and kernel threads' PIDs.

use std::collections::BTreeSet;

use anyhow::Result;
use iotape_format::tables::{BLOCK, TASKS};

use super::{Tape, scan, unsigned};
use crate::units;

/// The typed PIDs as host PIDs. If no row has a PID, the processes that have it in a PID namespace
/// are added.
pub fn on_host(
    typed: &[u64],
    tape: &Tape,
    table: &str,
    notes: &mut Vec<String>,
) -> Result<Vec<u64>> {
    let mut pids = typed.to_vec();
    for &pid in typed {
        let Ok(number) = i64::try_from(pid) else { continue };
        let namesakes = namesakes(number, tape)?;
        if !namesakes.is_empty() && !has_rows(number, tape, table)? {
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

fn namesakes(ns_pid: i64, tape: &Tape) -> Result<BTreeSet<u64>> {
    let pids = scan::collect(tape.segments(TASKS.name), &["pid", "ns_pid"], |batch| {
        let mut tasks = vec![(None, None); batch.rows()];
        batch.integers("pid", &mut tasks, |task, pid| task.0 = pid);
        batch.integers("ns_pid", &mut tasks, |task, pid| task.1 = pid);
        tasks.retain(|(host, inner)| *inner == Some(ns_pid) && host != inner);
        tasks.into_iter().filter_map(|(host, _)| u64::try_from(host?).ok()).collect()
    })?;
    Ok(pids.into_iter().collect())
}

fn has_rows(pid: i64, tape: &Tape, table: &str) -> Result<bool> {
    let found = scan::collect(tape.segments(table), &["pid"], |batch| {
        let mut matches = vec![false; batch.rows()];
        batch.integers("pid", &mut matches, |matches, other| *matches = other == Some(pid));
        vec![matches.contains(&true)]
    })?;
    Ok(found.contains(&true))
}

/// The PIDs of the kernel's threads.
pub fn kernel_threads(tape: &Tape) -> Result<BTreeSet<u64>> {
    let pids = scan::collect(tape.segments(TASKS.name), &["pid", "kernel"], |batch| {
        let mut tasks = vec![(None, false); batch.rows()];
        batch.integers("pid", &mut tasks, |task, pid| task.0 = unsigned(pid));
        batch.booleans("kernel", &mut tasks, |task, is| task.1 = is == Some(true));
        tasks.into_iter().filter_map(|(pid, is_kernel)| pid.filter(|_| is_kernel)).collect()
    })?;
    Ok(pids.into_iter().collect())
}
