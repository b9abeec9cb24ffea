//! Finds a process's host PID from its PID in a container.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use anyhow::Result;
use iotape_format::read::Intervals;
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

/// The host PIDs of the processes that have each PID in a PID namespace.
struct Namesakes(BTreeMap<u64, BTreeSet<u64>>);

/// The PIDs in each table that has been asked about.
#[derive(Default)]
struct PidsByTable(Mutex<BTreeMap<String, BTreeSet<u64>>>);

/// The typed PIDs as host PIDs. If no row has a PID, the processes that have it in a PID namespace
/// are added.
pub fn on_host(typed: &[u64], tape: &Tape, table: &str, notes: &mut Caveats) -> Result<Vec<u64>> {
    let mut pids = typed.to_vec();
    for &pid in typed {
        let all = tape.memo.get_or_find(|| namesakes(tape))?;
        let Some(namesakes) = all.0.get(&pid) else { continue };
        if !has_rows(tape, table, pid)? {
            let row = if table == BLOCK.name { "I/O" } else { "row" };
            notes.push(format!(
                "No {row} has host PID {pid}, so it was taken as a PID inside a container: host PID {}.",
                units::list(namesakes, 8)
            ));
            pids.extend(namesakes);
        }
    }
    Ok(pids)
}

fn namesakes(tape: &Tape) -> Result<Namesakes> {
    let add = |all: &mut BTreeMap<u64, BTreeSet<u64>>, task: &Task| {
        if let Some((inner, host)) = task.ns_pid.zip(task.pid).filter(|(inner, host)| inner != host)
        {
            all.entry(inner).or_default().insert(host);
        }
    };
    Ok(Namesakes(collect(tape.segments(TASKS.name), add)?))
}

/// What a PID means must not depend on which intervals were opened, so this looks at all of them.
fn has_rows(tape: &Tape, table: &str, pid: u64) -> Result<bool> {
    let known = tape.memo.get_or_find(|| Ok(PidsByTable::default()))?;
    let mut known = known.0.lock().expect("a panic ends the analysis");
    let read = |tape: &Tape| -> Result<_> {
        Ok(collect(tape.segments(table), |all: &mut BTreeSet<u64>, row: &Task| {
            all.extend(row.pid)
        })?)
    };
    if !known.contains_key(table) {
        let pids = match tape.is_partly_open() {
            true => Tape::open(&tape.path, Intervals::All)?.retry_without_damaged(read)?,
            false => read(tape)?,
        };
        known.insert(table.into(), pids);
    }
    Ok(known[table].contains(&pid))
}
