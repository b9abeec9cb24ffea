//! The redaction rule for each column. A table or a column that is not listed here is dropped.

use iotape_format::Column;
use iotape_format::read::declared_columns;

use super::kernel::is_public_module;
use super::lists::is_among;
use super::rule::Condition::{IsTrue, Passes};
use super::rule::Rule::{self, *};
use super::rule::{CGROUP, FILE, FUNCTION};
use super::words;
use crate::tables::futex::{class_of_expected, class_of_value_after};

/// Each rule, with the columns that it is for.
type Decisions = &'static [(Rule, &'static str)];

const BLOCK: Decisions = &[
    (Figure, "time_ns leaf sector bytes queue_ns device_ns flush_ns bios pid tid error q2g_ns"),
    (Figure, "g2i_ns postflush_ns split requeues"),
    (Disk, "disk partition"),
    (words::OP, "op"),
    (words::RWBS, "rwbs"),
    (words::STATE, "state"),
    (words::DIGITS, "file_device"),
    (Comm, "comm"),
    (CGROUP, "cgroup"),
    (FILE, "file"),
    (Hash, "stack inode"),
];

const TASKS: Decisions =
    &[(Figure, "time_ns pid ppid ns_pid pid_ns in_command kernel"), (Comm, "comm")];

const CGROUPS: Decisions = &[
    (CGROUP, "cgroup"),
    (Name("container"), "container"),
    (Name("pod"), "pod"),
    // A unit is a component of the cgroup's path, and so gets the same stand-in.
    (CGROUP, "unit"),
];

const LOSS: Decisions = &[
    (Figure, "time_ns count end_ns"),
    (words::SOURCE, "source"),
    (Disk, "disk"),
    (words::LOSS_CAUSE, "cause"),
];

const STACKS: Decisions = &[
    (Hash, "stack"),
    (Figure, "depth kernel offset function_offset line"),
    (Either(Passes("binary", is_public_module), &KernelFunction, &FUNCTION), "function"),
    (Either(IsTrue("kernel"), &KernelModule, &Binary), "binary"),
    (Name("build"), "build_id"),
    (FILE, "file"),
];

const CPU: Decisions = &[
    (Figure, "time_ns pid tid cpu kernel period"),
    (Comm, "comm"),
    (CGROUP, "cgroup"),
    (Hash, "stack"),
];

const OFFCPU: Decisions = &[
    (Figure, "time_ns pid tid duration_ns delay_ns iowait waker_pid waker_tid"),
    (Comm, "comm waker_comm"),
    (CGROUP, "cgroup"),
    (words::TASK_STATE, "task_state"),
    (words::STATE, "state"),
    (Hash, "stack"),
];

const SCHED: Decisions = &[
    (Figure, "time_ns pid tid delay_ns preempted cpu ahead_tid"),
    (Comm, "comm ahead_comm"),
    (CGROUP, "cgroup"),
    (words::STATE, "state"),
];

const COUNTERS: Decisions =
    &[(Figure, "time_ns end_ns value raw enabled_ns running_ns"), (words::EVENT, "event")];

const FUTEX: Decisions = &[
    (Figure, "time_ns pid tid wait_ns weight error shared asked woken requeued"),
    (Figure, "priority owner_tid owner_priority"),
    (Class(class_of_expected), "expected"),
    (Class(class_of_value_after), "value_after"),
    (Comm, "comm"),
    (CGROUP, "cgroup"),
    (words::STATE, "state"),
    (words::FUTEX_OP, "op"),
    (words::FUTEX_RESULT, "result"),
    (Hash, "stack lock address address2"),
];

const LOCKS: Decisions =
    &[(Hash, "lock"), (Binary, "file"), (Name("symbol"), "symbol"), (Figure, "offset")];

const FUNCS: Decisions = &[
    (Figure, "time_ns pid tid depth duration_ns"),
    (Comm, "comm"),
    (CGROUP, "cgroup"),
    (FUNCTION, "function"),
    (Binary, "binary"),
    (words::STATE, "state"),
    (words::CALL_ENDING, "ending"),
];

const SYSTEM: Decisions = &[
    (Figure, "time_ns value"),
    (words::SYSTEM_FILE, "file"),
    (CGROUP, "cgroup"),
    (Either(Passes("file", |file| file != "net/dev"), &Device, &Interface), "device"),
    (words::SYSTEM_COUNTER, "counter"),
];

const PROCESSES: Decisions = &[
    (Figure, "time_ns pid started_ns in_command user_ns system_ns major_faults threads"),
    (Figure, "resident_bytes descriptors"),
    (Comm, "comm"),
    (CGROUP, "cgroup"),
    (words::PROCESS_STATE, "state"),
];

/// The columns that are copied, in their declared order. Empty for a table that is dropped.
pub fn rules_for(table: &str) -> Vec<(Column, Rule)> {
    let decisions = match table {
        "block" | "inflight" => BLOCK,
        "tasks" => TASKS,
        "cgroups" => CGROUPS,
        "loss" => LOSS,
        "stacks" => STACKS,
        "cpu" => CPU,
        "offcpu" => OFFCPU,
        "sched" => SCHED,
        "counters" => COUNTERS,
        "futex" => FUTEX,
        "locks" => LOCKS,
        "funcs" => FUNCS,
        "system" => SYSTEM,
        "processes" => PROCESSES,
        _ => &[],
    };
    let decided = |column: &Column| {
        let (rule, _) = decisions.iter().find(|(_, names)| is_among(names, column.name))?;
        Some((*column, *rule))
    };
    declared_columns(table).iter().filter_map(decided).collect()
}

#[cfg(test)]
mod tests {
    use iotape_format::{Kind, tables};

    use super::*;

    #[test]
    fn every_declared_column_has_a_decision_that_fits_its_type() {
        for (table, declared) in tables::declared() {
            let decided = rules_for(table);
            for Column { name, kind, .. } in declared {
                let rule = decided.iter().find(|(column, _)| column.name == *name);
                let (_, rule) = rule.unwrap_or_else(|| panic!("decide on {table}.{name}"));
                let is_for_numbers = matches!(rule, Figure | Hash | Class(_));
                assert_eq!(is_for_numbers, *kind != Kind::Text, "{table}.{name}");
            }
        }
    }
}
