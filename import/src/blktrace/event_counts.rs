//! Counts each device's events, and finds the gaps in their sequence numbers.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::event::{Action, Event, device_number};
use crate::MAX_DISKS;

const MAX_LANES: usize = 1 << 18;

/// Beyond this many, a device's gaps are merged into its latest one.
const MAX_GAPS: usize = 1 << 16;

/// More remaps than any stack of devices puts in front of one Q.
const MAX_STRAYS: usize = 32;

#[derive(Default)]
pub struct EventCounts {
    pub devices: Vec<Device>,
    pub places: FxHashMap<u32, usize>,
    pub gaps: Vec<Gap>,
    /// The number of gaps before any were merged.
    pub gap_count: u64,
    lanes: FxHashMap<(u32, u32), Lane>,
    /// For each CPU, the latest remaps whose device is not known yet.
    strays: FxHashMap<u32, VecDeque<Event>>,
}

#[derive(Default)]
pub struct Device {
    pub number: u32,
    /// The first file that had events of this device.
    pub input: usize,
    pub events: u64,
    /// How often each stage was seen with data, and without.
    stages: [[u64; 2]; Action::STAGES.len()],
    pub completes_flush_commands: bool,
    /// The devices that remapped I/O to this one.
    pub origins: BTreeSet<u32>,
    latest_gap: Option<usize>,
}

pub struct Gap {
    pub device: usize,
    pub events: u64,
    pub span: Range<i64>,
}

/// One device's events on one CPU.
struct Lane {
    device: usize,
    input: usize,
    sequence: u32,
    time_ns: Option<i64>,
}

impl Device {
    pub fn has(&self, stage: Action) -> bool {
        self.stages[stage as usize] != [0, 0]
    }

    pub fn with_data(&self, stage: Action) -> u64 {
        self.stages[stage as usize][0]
    }

    fn add(&mut self, other: Self) {
        self.events += other.events;
        let counts = self.stages.as_flattened_mut().iter_mut().zip(other.stages.as_flattened());
        counts.for_each(|(ours, theirs)| *ours += theirs);
        self.completes_flush_commands |= other.completes_flush_commands;
        self.origins.extend(other.origins);
    }

    #[inline]
    fn count(&mut self, event: &Event) {
        self.events += 1;
        if event.action == Action::Remap && self.origins.len() < MAX_DISKS {
            self.origins.insert(event.origin);
        }
        if event.action.is_stage() && !event.is_passthrough() {
            self.stages[event.action as usize][usize::from(event.sectors() == 0)] += 1;
            self.completes_flush_commands |=
                event.is_empty_flush() && event.action == Action::Complete;
        }
    }
}

impl EventCounts {
    pub fn count(&mut self, mut events: &[Event], input: usize) -> Result<()> {
        while let [first, ..] = events {
            match self.count_expected(events, input) {
                0 => {
                    self.count_unexpected(first, input)?;
                    events = &events[1..];
                }
                counted => events = &events[counted..],
            }
        }
        Ok(())
    }

    /// Counts events for as long as they go on in the first one's lane. Returns how many did.
    fn count_expected(&mut self, events: &[Event], input: usize) -> usize {
        let key = (events[0].device, events[0].cpu);
        let Some(lane) = self.lanes.get_mut(&key).filter(|it| it.input == input) else { return 0 };
        let (device, mut sequence) = (&mut self.devices[lane.device], lane.sequence);
        let expected = events.iter().take_while(|event| {
            sequence = sequence.wrapping_add(1);
            (event.device, event.cpu) == key && event.sequence == sequence && !event.is_stray
        });
        let counted = expected.inspect(|event| device.count(event)).count();
        if let Some(last) = events[..counted].last() {
            (lane.sequence, lane.time_ns) = (last.sequence, Some(last.time_ns));
        }
        counted
    }

    fn count_unexpected(&mut self, event: &Event, input: usize) -> Result<()> {
        ensure!(self.lanes.len() + self.strays.len() < MAX_LANES, "it names too many CPUs");
        if event.is_stray {
            let strays = self.strays.entry(event.cpu).or_default();
            strays.truncate(MAX_STRAYS);
            strays.push_front(*event);
            return Ok(());
        }
        let device = self.place_of(event.device, input)?;
        let new = Lane { device, input, sequence: 0, time_ns: None };
        let lane = self.lanes.entry((event.device, event.cpu)).or_insert(new);
        let before = std::mem::replace(&mut lane.sequence, event.sequence);
        let since_ns = lane.time_ns.replace(event.time_ns);
        let mut skipped = event.sequence.wrapping_sub(before).wrapping_sub(1);
        // Some converters leave every sequence number 0.
        if (before, event.sequence) == (0, 0) {
            skipped = 0;
        }
        ensure!(
            lane.input == input && (since_ns.is_none() || skipped.cast_signed() >= 0),
            starts_again(event.device, event.cpu)
        );
        self.devices[device].count(event);
        let missing = skipped - self.adopt_strays(event, device, skipped);
        // What came before a lane's first event is not part of the capture.
        if let Some(since_ns) = since_ns.filter(|_| missing > 0) {
            self.add_gap(Gap { device, events: missing.into(), span: since_ns..event.time_ns });
        }
        Ok(())
    }

    /// Adds the counts of later files.
    pub fn add(&mut self, later: Self) -> Result<()> {
        let mut places = Vec::new();
        for theirs in later.devices {
            let place = self.place_of(theirs.number, theirs.input)?;
            self.devices[place].add(theirs);
            places.push(place);
        }
        for ((number, cpu), lane) in later.lanes {
            let lane = Lane { device: places[lane.device], ..lane };
            ensure!(self.lanes.insert((number, cpu), lane).is_none(), starts_again(number, cpu));
        }
        self.gap_count += later.gap_count;
        self.gaps
            .extend(later.gaps.into_iter().map(|gap| Gap { device: places[gap.device], ..gap }));
        Ok(())
    }

    fn place_of(&mut self, number: u32, input: usize) -> Result<usize> {
        let place = *self.places.entry(number).or_insert(self.devices.len());
        if place == self.devices.len() {
            ensure!(place < MAX_DISKS, "it names more than {MAX_DISKS} devices");
            self.devices.push(Device { number, input, ..Device::default() });
        }
        Ok(place)
    }

    /// Assigns to `device` the stray remaps whose sequence numbers were skipped just before
    /// `event`. Returns how many there were.
    fn adopt_strays(&mut self, event: &Event, device: usize, skipped: u32) -> u32 {
        let Some(strays) = self.strays.get_mut(&event.cpu) else { return 0 };
        let mut adopted = 0;
        strays.retain(|stray| {
            let back = event.sequence.wrapping_sub(stray.sequence);
            let fits = (1..=skipped).contains(&back) && adopted < skipped;
            if fits {
                self.devices[device].count(stray);
                adopted += 1;
            }
            !fits
        });
        adopted
    }

    /// Records that a file was cut off or damaged at this time. Only the broken record is known to
    /// be lost.
    pub fn break_off(&mut self, input: usize, time_ns: i64) {
        let lanes = self.lanes.values().filter(|lane| lane.input == input);
        for device in BTreeSet::from_iter(lanes.map(|lane| lane.device)) {
            self.add_gap(Gap { device, events: 1, span: time_ns..i64::MAX });
        }
    }

    fn add_gap(&mut self, gap: Gap) {
        self.gap_count += 1;
        let latest = &mut self.devices[gap.device].latest_gap;
        match *latest {
            Some(index) if self.gaps.len() >= MAX_GAPS => {
                let Gap { events, span, .. } = &mut self.gaps[index];
                *events += gap.events;
                *span = span.start.min(gap.span.start)..span.end.max(gap.span.end);
            }
            _ => {
                *latest = Some(self.gaps.len());
                self.gaps.push(gap);
            }
        }
    }
}

fn starts_again(device: u32, cpu: u32) -> String {
    format!(
        "device {} starts again on CPU {cpu}, so there are two captures or two copies of one: import \
         each by itself",
        device_number(device)
    )
}
