//! Timelines as the script reads them: one array for each figure, with neighbouring columns merged
//! until they fit. Times are in nanoseconds from the start of the axis.

use std::borrow::Cow;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::column::{LOWEST_ROW, ROWS_PER_OCTAVE};
use super::tails::POINTS_PER_NINE;
use super::{Column, Panel, Timeline};
use crate::merge::{Bins, merged};
use crate::output::html::text::name;

/// Size limits in bytes, for all the panels of a page together.
const TIMELINES_ROOM: usize = 1_000_000;
const SECTORS_ROOM: usize = 400_000;
const CLOSE_UPS_ROOM: usize = 450_000;

/// The first panel is the one shown on opening, and gets this many shares of the size limit.
const FIRST_SHARES: usize = 4;

/// The keys that the script of any page needs to draw these panels.
pub fn script_data(all: &[&Panel]) -> Value {
    let mut data = json!({
        "rowsPerOctave": ROWS_PER_OCTAVE,
        "lowestRow": LOWEST_ROW,
        "pointsPerNine": POINTS_PER_NINE, });
    data["panels"] = panels(all).into();
    data
}

fn panels(panels: &[&Panel]) -> Vec<Value> {
    let shares = panels.len() + FIRST_SHARES - 1;
    let with_sectors = panels.iter().filter(|panel| panel.bands.is_some()).count();
    let close_ups: usize = panels.iter().map(|panel| panel.close_ups.len()).sum();
    let close_up_room = CLOSE_UPS_ROOM / close_ups.max(1);
    let draw = |(index, panel): (usize, &&Panel)| {
        let tracks = |room, close_up_room, figures: Figures| {
            let close_ups = panel.close_ups.iter().map(|timeline| (timeline, close_up_room));
            let all = [(&panel.timeline, room)].into_iter().chain(close_ups);
            let origin_ns = panel.timeline.grid.start_ns;
            Vec::from_iter(all.map(|(timeline, room)| fitted(timeline, origin_ns, room, figures)))
        };
        let room = TIMELINES_ROOM / shares * if index == 0 { FIRST_SHARES } else { 1 };
        let tails = panel.tails.iter().map(|tail| {
            json!({ "op": tail.op.as_str(), "count": tail.count, "latencies": tail.latencies_ns })
        });
        let mut data = json!({
            "disk": panel.disk.map(|disk| name(disk.as_str())),
            "label": name(&panel.label),
            "hasDepths": panel.has_depths,
            "isThinned": panel.is_thinned,
            "tails": Vec::from_iter(tails),
        });
        let sectors = || {
            let bands = panel.bands?;
            let mut data = json!({ "first": bands.first_sector, "each": bands.sectors_each, "count": bands.count });
            data["tracks"] = tracks(SECTORS_ROOM / with_sectors, close_up_room / 4, sectors).into();
            Some(data)
        };
        let (tracks, sectors) = rayon::join(|| tracks(room, close_up_room * 3 / 4, load), sectors);
        data["tracks"] = tracks.into();
        data["sectors"] = sectors.into();
        data
    };
    panels.iter().enumerate().map(draw).collect()
}

fn fitted(
    Timeline { grid, columns, .. }: &Timeline,
    origin_ns: i64,
    room: usize,
    figures: Figures,
) -> Value {
    let mut strides = (0..).flat_map(|power| [1, 2, 5].map(|step| step * 10usize.pow(power)));
    let mut least_stride = 1;
    let (stride, arrays) = loop {
        let stride = strides.find(|stride| *stride >= least_stride).expect("the strides never end");
        let joined = || columns.par_chunks(stride).map(|run| merged(run.iter().cloned())).collect();
        let columns = if stride == 1 { Cow::from(columns) } else { Vec::into(joined()) };
        let mut arrays = figures(&columns);
        arrays.push(("gaps", each(&columns, |column| column.is_gap.into())));
        arrays.push(("began", each(&columns, |column| column.began.ios.into())));
        let bytes: usize = arrays.par_iter().map(|(_, array)| array.bytes()).sum();
        if bytes <= room || columns.len() <= 1 {
            break (stride, arrays);
        }
        // Merging two columns at best halves their size.
        least_stride = stride * bytes / room.max(1);
    };
    let mut track =
        Value::from_iter(arrays.into_iter().map(|(key, array)| (key, array.into_json())));
    track["start"] = grid.start_ns.abs_diff(origin_ns).into();
    track["end"] = grid.end_ns.abs_diff(origin_ns).into();
    track["width"] = grid.width_ns.saturating_mul(stride as u64).into();
    track
}

/// A number for each column, or a list of numbers. Only those that fit are made into JSON.
enum Array {
    Numbers(Vec<u128>),
    Lists(Vec<Vec<u64>>),
}

type Arrays = Vec<(&'static str, Array)>;
type Figures = fn(&[Column]) -> Arrays;

impl Array {
    /// Its length as JSON.
    fn bytes(&self) -> usize {
        let with_comma = |number: u64| number.checked_ilog10().unwrap_or(0) as usize + 2;
        match self {
            Self::Numbers(numbers) => {
                numbers.iter().map(|it| u64::try_from(*it).map_or(24, with_comma)).sum()
            }
            Self::Lists(lists) => {
                lists.iter().flatten().copied().map(with_comma).sum::<usize>() + 2 * lists.len()
            }
        }
    }

    fn into_json(self) -> Value {
        let number = |ns: u128| u64::try_from(ns).map_or(Value::from(ns as f64), Value::from);
        match self {
            Self::Numbers(numbers) => numbers.into_iter().map(number).collect(),
            Self::Lists(lists) => lists.into(),
        }
    }
}

fn each(columns: &[Column], figure: fn(&Column) -> u128) -> Array {
    Array::Numbers(columns.iter().map(figure).collect())
}

fn load(columns: &[Column]) -> Arrays {
    let each = |figure| each(columns, figure);
    vec![
        ("latencies", cells(columns, |column| &column.latencies, |count| *count)),
        ("timed", each(|column| column.began.timed_ios.into())),
        ("time", each(|column| column.began.total_time_ns())),
        ("longest", each(|column| column.began.max_ns.0.unwrap_or(0).into())),
        ("errors", each(|column| column.began.errors.total().into())),
        ("unfinished", each(|column| column.began.unfinished.into())),
        ("oldest", each(|column| column.began.oldest_unfinished_ns.0.unwrap_or(0).into())),
        ("reads", each(|column| column.ended[0].0.into())),
        ("writes", each(|column| column.ended[1].0.into())),
        ("others", each(|column| column.ended[2].0.into())),
        ("readBytes", each(|column| column.ended[0].1.into())),
        ("writtenBytes", each(|column| column.ended[1].1.into())),
        ("otherBytes", each(|column| column.ended[2].1.into())),
        ("inKernel", each(|column| column.request_ns[0])),
        ("onDevice", each(|column| column.request_ns[1])),
    ]
}

fn sectors(columns: &[Column]) -> Arrays {
    vec![
        ("requests", cells(columns, |column| &column.sectors, |(requests, _)| *requests)),
        (
            "slowest",
            cells(columns, |column| &column.sectors, |(_, slowest)| slowest.0.unwrap_or(0).into()),
        ),
    ]
}

/// For each column, the number of its first row and then the values.
fn cells<T>(columns: &[Column], of: fn(&Column) -> &Bins<T>, number: impl Fn(&T) -> u64) -> Array {
    let numbers = |Bins { first, values }: &Bins<T>| {
        [*first as u64].into_iter().chain(values.iter().map(&number)).collect()
    };
    Array::Lists(columns.iter().map(of).map(numbers).collect())
}
