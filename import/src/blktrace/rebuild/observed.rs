//! What a capture shows of one device's I/O, which depends on the device, the kernel and `-a`.

use crate::blktrace::event::Action;
use crate::blktrace::event_counts::Device;
use crate::blktrace::first_pass::FirstPass;

#[derive(Clone, Copy)]
pub struct ObservedFields {
    pub start_ns: i64,
    pub is_bio_based: bool,
    /// A path of dm-multipath, which gets whole requests by remaps and so has no Q.
    pub is_path: bool,
    pub queues: bool,
    pub allocates: bool,
    pub issues: bool,
    pub completes: bool,
    /// Old kernels do not trace the end of the device's own flush.
    pub completes_flush_commands: bool,
    /// A second D for the same sectors is the same request again, not another one.
    pub reissues: bool,
    /// No CPU's events were left out.
    pub has_all_cpus: bool,
    /// Sequence numbers would show the events that were cut out of the capture.
    pub is_numbered: bool,
}

impl ObservedFields {
    pub fn has_device_time(&self) -> bool {
        self.completes && (self.issues || self.is_bio_based)
    }

    pub fn of_each(first_pass: &FirstPass, has_all_cpus: bool) -> Vec<Self> {
        let devices = &first_pass.event_counts.devices;
        let has_only_bios = |device: &Device| {
            let of_requests = [Action::Allocate, Action::Insert, Action::Issue];
            device.has(Action::Queue)
                && !first_pass.is_filtered
                && !of_requests.into_iter().any(|stage| device.has(stage))
        };
        // One action mask covers all devices, so if any device shows completions, a disk without
        // any is hung.
        let any_completes = devices.iter().any(|device| device.has(Action::Complete));
        let observed = |device: &Device| {
            let [issued, requeued, completed] = [Action::Issue, Action::Requeue, Action::Complete]
                .map(|stage| device.with_data(stage));
            Self {
                start_ns: first_pass.span.start,
                is_bio_based: has_only_bios(device) && device.has(Action::Complete),
                is_path: device.has(Action::Remap) && !device.has(Action::Queue),
                queues: device.has(Action::Queue),
                allocates: device.has(Action::Allocate),
                issues: device.has(Action::Issue),
                completes: device.has(Action::Complete) || any_completes && !has_only_bios(device),
                completes_flush_commands: device.completes_flush_commands,
                reissues: device.has(Action::Queue) || issued > requeued + completed,
                has_all_cpus,
                is_numbered: !first_pass.is_unnumbered,
            }
        };
        devices.iter().map(observed).collect()
    }
}
