//! The fields that an imported capture lacks, and what follows for the views.

use iotape_format::MissingField;

use super::{Name, Tape};
use crate::units;

impl Tape {
    pub fn lacks(&self, lack: MissingField) -> bool {
        let import = self.manifest().import.as_ref();
        import.is_some_and(|import| import.lacks.iter().any(|word| word == lack.as_str()))
    }

    /// `value`, or `None` if the capture lacks the field that it comes from.
    pub fn observed<T>(&self, lack: MissingField, value: T) -> Option<T> {
        (!self.lacks(lack)).then_some(value)
    }

    pub fn has_times(&self, disk: Name) -> bool {
        !self.lacks(MissingField::DeviceTime)
            && !self.disk(disk.as_str()).is_some_and(|disk| disk.untimed)
    }

    /// Whether device time must stand in for total time.
    pub fn has_only_device_time(&self) -> bool {
        self.lacks(MissingField::QueueTime) && !self.lacks(MissingField::DeviceTime)
    }

    /// The columns that hold 0 because the capture could not observe them.
    pub fn unobserved_columns(&self) -> Vec<&'static str> {
        let columns = [(MissingField::FlushTime, "flush_ns"), (MissingField::Errors, "error")];
        columns
            .into_iter()
            .filter_map(|(lack, column)| self.lacks(lack).then_some(column))
            .collect()
    }

    pub fn import_note(&self) -> Option<String> {
        let import = self.manifest().import.as_ref()?;
        let mut nouns = Vec::from_iter(import.lacks.iter().filter_map(|word| noun(word)));
        let lacking = match nouns.pop() {
            None => String::new(),
            Some(only) if nouns.is_empty() => format!(", with no {only}"),
            Some(last) => format!(", with no {} or {last}", nouns.join(", ")),
        };
        let origin = format!("Imported from {}{lacking}.", import.tool);
        let clock = match &import.time_of_day {
            Some(time) => format!(
                "Times count from the start. The first line was printed at {time} local time, on \
                 an unknown day."
            ),
            None => "Times count from the start.".into(),
        };
        let untimed = self.manifest().disks.iter().filter(|disk| disk.untimed);
        let untimed = units::list(untimed.map(|disk| &disk.name), 4);
        let of_untimed = format!("Latencies, depth and stalls are unknown on {untimed}.");
        let consequences = [
            (self.lacks(MissingField::WallClock), clock.as_str()),
            (
                self.has_only_device_time(),
                "Total time is unknown, so latencies and stalls go by device time.",
            ),
            (self.lacks(MissingField::DeviceTime), "Latencies, depth and stalls are unknown."),
            (!untimed.is_empty(), &of_untimed),
            (
                self.lacks(MissingField::EarlyQueueTime),
                "Queue time leaves out waits for a request or tag, and may read 0 on a disk with \
                 no scheduler.",
            ),
            (
                self.lacks(MissingField::OpsAndSizes),
                "Requests have no operation or size, so all count as other and no bytes are \
                 counted. Latencies include queue time, and are cut to whole milliseconds.",
            ),
            (self.lacks(MissingField::ProcessIds), "Each PID is a thread's ID."),
            (
                self.lacks(MissingField::CpuCount),
                "A request that never completes may have done so on a CPU whose events are missing. \
                 If none are, import with --all-cpus.",
            ),
        ];
        let consequences = consequences.into_iter().filter(|(applies, _)| *applies);
        Some(consequences.fold(origin, |note, (_, sentence)| format!("{note} {sentence}")))
    }
}

/// The name of a missing field in the import note. `None` for a field that has its own sentence.
fn noun(word: &str) -> Option<&str> {
    Some(match MissingField::parse(word) {
        Some(MissingField::EarlyQueueTime | MissingField::ProcessIds) => return None,
        Some(MissingField::OpsAndSizes | MissingField::CpuCount) => return None,
        Some(MissingField::WallClock) => "wall clock",
        Some(MissingField::QueueTime) => "queue time",
        Some(MissingField::DeviceTime) => "device time",
        Some(MissingField::FlushTime) => "flush time",
        Some(MissingField::ThreadIds) => "thread IDs",
        Some(MissingField::Unfinished) => "sign of I/O that never completed",
        _ => word,
    })
}
