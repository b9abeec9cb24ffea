//! The redaction rule for each key of the manifest. A key that is not listed here is dropped.

use super::Rule::{self, *};
use super::{CGROUP, FILE, FUNCTION, words};

/// What a key holds. An array holds any number of values of the same shape.
#[derive(Clone, Copy)]
pub enum Shape {
    Value(Rule),
    /// Each shape, with the keys that have it.
    Object(&'static [(Shape, &'static str)]),
    /// An object with a key for each source.
    Sources(&'static Shape),
    /// An object with a count for each diagnostic.
    Diagnostics,
    /// An object whose keys are the user's too.
    Labels,
    /// The name of a table, which is dropped if that table is.
    Table,
}
use Shape::{Object, Value};

pub const MANIFEST: Shape = Object(&[
    (Value(Figure), "format_version cpus start_ns end_ns first_segment next_segment"),
    // The copy gets an id of its own.
    (Value(AsIs), "id"),
    (Value(words::WRITER), "writer"),
    (Value(Name("host")), "host"),
    (Value(KernelRelease), "kernel"),
    (Value(AsIs), "arch"),
    (Shape::Labels, "labels"),
    (Value(words::DIGITS), "start end"),
    (ENDING, "ended"),
    (OPTIONS, "options"),
    (DISK, "disks"),
    (Shape::Sources(&SOURCE), "sources"),
    (Shape::Table, "tables"),
    (Shape::Sources(&Value(Figure)), "rows"),
    (RECORDER, "recorder"),
    (IMPORT, "import"),
    (REDACTION, "redacted"),
]);

const REDACTION: Shape = Object(&[(Value(Figure), "cut_off")]);

const ENDING: Shape = Object(&[
    (Value(words::END_CAUSE), "cause"),
    (Value(Figure), "clean status"),
    (Value(Prose), "detail"),
    (USAGE, "usage"),
]);

const USAGE: Shape = Object(&[(Value(Figure), "run_ns cpu_ns written_bytes dirtied_bytes")]);

const OPTIONS: Shape = Object(&[
    (
        Value(Figure),
        "pids only_slower_ns keep_ns duration_ns buffer_bytes files sync own_cgroup target_pid",
    ),
    (Value(Disk), "disks partitions"),
    (Value(CGROUP), "cgroup command_cgroup target_cgroup"),
    (Value(Name("argument")), "command"),
]);

const DISK: Shape = Object(&[
    (Value(Disk), "name beneath paths"),
    (Value(Name("volume")), "alias"),
    (Value(words::DIGITS), "device"),
    (Value(AsIs), "model firmware"),
    (Value(Figure), "bytes bio_based untimed in_flight_at_start in_flight_unseen"),
    (PARTITION, "partitions"),
    (Object(&[(Value(words::QUEUE_VALUE), words::QUEUE_SETTINGS)]), "queue"),
    (RECONCILIATION, "reconciliation"),
]);

const PARTITION: Shape = Object(&[(Value(Disk), "name"), (Value(Figure), "start_sector sectors")]);

const RECONCILIATION: Shape = Object(&[
    (Value(words::UNIT), "unit"),
    (Value(Figure), "diskstats recorded lost filtered tolerance"),
]);

const SOURCE: Shape = Object(&[
    (Value(words::SOURCE_STATE), "state"),
    (Value(Prose), "note warnings"),
    (Value(Figure), "filtered cut_short_ns"),
    (Shape::Diagnostics, "diagnostics"),
    (SETTINGS, "settings"),
]);

const SETTINGS: Shape = Object(&[
    (Value(words::DIGITS), "frequency page_bytes sample shortest_ns ticks_per_s"),
    (Value(List(",", &words::EVENT)), "event events unavailable"),
    (Value(List(",", &Source)), "of"),
    (Value(List(",", &Only(words::is_public_tracepoint))), "tracepoints"),
    (Value(Prose), "filters"),
    (Value(List(", ", &words::SYSTEM_FILE)), "missing"),
    (Value(List("; ", &FUNCTION)), "functions"),
    (Value(words::METHOD), "only_user returns unwind"),
]);

const RECORDER: Shape =
    Object(&[(Value(Figure), "pid cpu_ns bpf_ns memory_bytes"), (Value(Disk), "output_disks")]);

const IMPORT: Shape = Object(&[
    (Value(words::TOOL), "tool"),
    (Value(FILE), "files"),
    (Value(words::LACK), "lacks"),
    (Value(words::DIGITS), "time_of_day"),
    (Value(Prose), "flaws"),
]);

#[cfg(test)]
mod tests {
    use serde_aux::serde_introspection::serde_introspect as keys;

    use super::*;
    use crate::manifest;

    #[test]
    fn every_declared_key_has_a_rule() {
        for (declared, shape) in [
            (keys::<manifest::Manifest>(), MANIFEST),
            (keys::<manifest::Redaction>(), REDACTION),
            (keys::<manifest::Import>(), IMPORT),
            (keys::<manifest::Ending>(), ENDING),
            (keys::<manifest::Usage>(), USAGE),
            (keys::<manifest::Options>(), OPTIONS),
            (keys::<manifest::Disk>(), DISK),
            (keys::<manifest::Partition>(), PARTITION),
            (keys::<manifest::Reconciliation>(), RECONCILIATION),
            (keys::<manifest::Source>(), SOURCE),
            (keys::<manifest::Recorder>(), RECORDER),
        ] {
            let Object(rules) = shape else { panic!("{declared:?} are no object's keys") };
            let mut listed = Vec::from_iter(rules.iter().flat_map(|(_, keys)| keys.split(' ')));
            let mut declared = declared.to_vec();
            listed.sort_unstable();
            declared.sort_unstable();
            assert_eq!(listed, declared);
        }
    }
}
