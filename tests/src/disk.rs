//! Any whole disk: its names, queue settings and counters.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::{DiskStats, wait_until};

/// A disk whose queue settings are put back when it is dropped.
pub struct Disk {
    name: String,
    path: String,
    original_settings: Mutex<Vec<(PathBuf, String)>>,
}

impl Disk {
    /// The disk with this kernel name, such as `nullb0`, once it has appeared.
    #[track_caller]
    pub fn named(name: &str) -> Self {
        let appeared = || Path::new("/sys/block").join(name).join("queue").exists();
        wait_until(&format!("disk {name} appears"), appeared);
        Self {
            name: name.to_owned(),
            path: format!("/dev/{name}"),
            original_settings: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Reads a file of /sys/block/NAME/queue. Of a list of choices, it gives the selected one.
    #[track_caller]
    pub fn get(&self, attribute: &str) -> String {
        let text = self.read_queue_file(attribute);
        let selected = text.split(['[', ']']).nth(1);
        selected.unwrap_or(text.trim()).to_owned()
    }

    /// Writes a file of /sys/block/NAME/queue, such as `scheduler` or `nomerges`.
    #[track_caller]
    pub fn set(&self, attribute: &str, value: impl Display) -> &Self {
        let (file, before, value) =
            (self.queue_file(attribute), self.get(attribute), value.to_string());
        if value != before {
            if let Err(error) = fs::write(&file, &value) {
                panic!("cannot set {} to {value}: {error}", file.display());
            }
            self.original_settings.lock().unwrap().push((file, before));
            // A disk that takes no scheduler ignores the write.
            assert_eq!(self.get(attribute), value, "{} did not take its {attribute}", self.name);
        }
        self
    }

    /// The schedulers on offer. One that is a module appears once it is loaded.
    pub fn schedulers(&self) -> Vec<String> {
        let choices = self.read_queue_file("scheduler").replace(['[', ']'], "");
        choices.split_whitespace().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn stats(&self) -> DiskStats {
        DiskStats::read(&self.name)
    }

    /// Waits until the disk has been idle for a moment, and returns its counters.
    #[track_caller]
    pub fn wait_until_quiet(&self) -> DiskStats {
        let (mut last, mut since) = (self.stats(), Instant::now());
        wait_until(&format!("{} is quiet", self.name), || {
            let now = self.stats();
            if now != last || now.in_flight > 0 {
                (last, since) = (now, Instant::now());
            }
            since.elapsed() > Duration::from_millis(50)
        });
        last
    }

    fn queue_file(&self, attribute: &str) -> PathBuf {
        format!("/sys/block/{}/queue/{attribute}", self.name).into()
    }

    #[track_caller]
    fn read_queue_file(&self, attribute: &str) -> String {
        let file = self.queue_file(attribute);
        match fs::read_to_string(&file) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {}: {error}", file.display()),
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let settings = self.original_settings.get_mut().unwrap_or_else(PoisonError::into_inner);
        // In reverse, since the range of one setting can depend on another.
        for (file, value) in settings.iter().rev() {
            // The test may have removed the disk.
            let _ = fs::write(file, value);
        }
    }
}
