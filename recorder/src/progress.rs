//! The live line while recording, and the summary afterwards.

use std::io::{Write, stderr};
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use bytesize::ByteSize;

use crate::loss::Losses;
use crate::tape::Totals;
use crate::terminal::say;

const ERASE_LINE: &str = "\r\x1b[K";
const REDRAW_NS: i64 = 500_000_000;

pub fn summarise(totals: Totals, losses: &Losses, why: &str, folder: Option<&Path>) {
    let Totals { rows, lost, bytes, .. } = totals;
    let seconds = totals.elapsed_ns as f64 / 1e9;
    say(&format!("{rows} events in {seconds:.1} s, {lost} lost, {}; {why}", ByteSize(bytes)));
    for (cause, count) in losses.by_cause() {
        say(&format!("warning: {count} lost to {cause}: {}", cause.remedy()));
    }
    say(&format!("next: iotape report {}", folder.map_or("FILE.tar".into(), shell_word)));
}

pub fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_plain =
        text.chars().all(|letter| letter.is_alphanumeric() || "/._-+:@".contains(letter));
    if is_plain { text.into_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The one line that shows progress. A thread draws it, since a terminal can block.
pub struct LiveLine {
    drawer: Option<(SyncSender<String>, JoinHandle<()>)>,
    shown: Totals,
}

impl LiveLine {
    pub fn new() -> Self {
        let (lines, to_draw) = sync_channel::<String>(1);
        let drawer = thread::spawn(move || {
            for line in to_draw.into_iter().chain([String::new()]) {
                let _ = stderr().write_all(format!("{ERASE_LINE}{line}").as_bytes());
            }
        });
        Self { drawer: Some((lines, drawer)), shown: Totals::default() }
    }

    /// Call this when the totals begin again from 0.
    pub fn restart(&mut self) {
        self.shown = Totals::default();
    }

    pub fn show(&mut self, totals: Totals) {
        let since_ns = totals.elapsed_ns - self.shown.elapsed_ns;
        let Some((lines, _)) = self.drawer.as_ref().filter(|_| since_ns >= REDRAW_NS) else {
            return;
        };
        let rate = (totals.rows - self.shown.rows) as f64 * 1e9 / since_ns as f64;
        let seconds = totals.elapsed_ns / 1_000_000_000;
        let (minutes, seconds) = (seconds / 60, seconds % 60);
        let (lost, size) = (totals.lost, ByteSize(totals.bytes));
        let _ = lines
            .try_send(format!("{minutes}:{seconds:02}  {rate:.0} events/s  {lost} lost  {size}"));
        self.shown = totals;
    }
}

impl Drop for LiveLine {
    fn drop(&mut self) {
        if let Some((lines, drawer)) = self.drawer.take() {
            drop(lines);
            let _ = drawer.join();
        }
    }
}
