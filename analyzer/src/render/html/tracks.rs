//! Timelines as the script reads them: one array for each figure, with neighbouring columns merged
//! until they fit. Times are in nanoseconds from the start of the axis.

use serde_json::{Value, json};

use super::text::name;
use crate::analyse::charts::{Cells, Column, Panel, Timeline};

/// Size limits in bytes, for all the panels of a page together.
const TIMELINES_ROOM: usize = 1_300_000;
const SECTORS_ROOM: usize = 500_000;
const CLOSE_UPS_ROOM: usize = 600_000;

/// The first panel is the one shown on opening, and gets this many shares of the size limit.
const FIRST_SHARES: usize = 4;

pub fn panels(panels: &[&Panel]) -> Vec<Value> {
    let shares = panels.len() + FIRST_SHARES - 1;
    let with_sectors = panels.iter().filter(|panel| panel.bands.is_some()).count();
    let close_ups: usize = panels.iter().map(|panel| panel.close_ups.len()).sum();
    let close_up_room = CLOSE_UPS_ROOM / close_ups.max(1);
    let draw = |(index, panel): (usize, &&Panel)| {
        let tracks = |room, close_up_room, figures: fn(&[Column]) -> Value| {
            let close_ups = panel.close_ups.iter().map(|timeline| (timeline, close_up_room));
            let all = [(&panel.timeline, room)].into_iter().chain(close_ups);
            let origin_ns = panel.timeline.grid.span.start;
            Vec::from_iter(all.map(|(timeline, room)| fitted(timeline, origin_ns, room, figures)))
        };
        let room = TIMELINES_ROOM / shares * if index == 0 { FIRST_SHARES } else { 1 };
        let tails = panel.tails.iter().map(|tail| {
            json!({ "op": tail.op.as_str(), "count": tail.count, "latencies": tail.latencies_ns })
        });
        json!({
            "label": name(&panel.label),
            "hasDepths": panel.has_depths,
            "isThinned": panel.is_thinned,
            "tracks": tracks(room, close_up_room * 3 / 4, load),
            "tails": Vec::from_iter(tails),
            "sectors": panel.bands.map(|bands| json!({
                "first": bands.first_sector,
                "each": bands.sectors_each,
                "count": bands.count,
                "tracks": tracks(SECTORS_ROOM / with_sectors, close_up_room / 4, sectors),
            })),
        })
    };
    panels.iter().enumerate().map(draw).collect()
}

fn fitted(
    Timeline { grid, columns, .. }: &Timeline,
    origin_ns: i64,
    room: usize,
    figures: fn(&[Column]) -> Value,
) -> Value {
    let strides = (0..).flat_map(|power| [1, 2, 5].map(|step| step * 10usize.pow(power)));
    let mut tracks = strides.map(|stride| {
        let merged = Vec::from_iter(columns.chunks(stride).map(Column::sum));
        let mut track = figures(&merged);
        track["gaps"] = merged.iter().map(|column| u8::from(column.is_gap)).collect();
        track["began"] = merged.iter().map(|column| column.began.ios).collect();
        (stride, track)
    });
    let (stride, mut track) = tracks
        .find(|(stride, track)| *stride >= columns.len() || track.to_string().len() <= room)
        .expect("the strides never end");
    track["start"] = grid.span.start.abs_diff(origin_ns).into();
    track["end"] = grid.span.end.abs_diff(origin_ns).into();
    track["width"] = grid.width_ns.saturating_mul(stride as u64).into();
    track
}

fn load(columns: &[Column]) -> Value {
    let each = |figure: fn(&Column) -> u64| Value::from_iter(columns.iter().map(figure));
    let sum = |figure: fn(&Column) -> u128| {
        let number = |ns: u128| u64::try_from(ns).map_or(Value::from(ns as f64), Value::from);
        Value::from_iter(columns.iter().map(figure).map(number))
    };
    json!({
        "latencies": cells(columns, |column| &column.latencies),
        "timed": each(|column| column.began.timed_ios),
        "time": sum(|column| column.began.total_time_ns()),
        "longest": each(|column| column.began.max_ns.unwrap_or(0)),
        "errors": each(|column| column.began.errors.total()),
        "unfinished": each(|column| column.began.unfinished),
        "oldest": each(|column| column.began.oldest_unfinished_ns.unwrap_or(0)),
        "reads": each(|column| column.ended[0].ios),
        "writes": each(|column| column.ended[1].ios),
        "others": each(|column| column.ended[2].ios),
        "readBytes": each(|column| column.ended[0].moved_bytes),
        "writtenBytes": each(|column| column.ended[1].moved_bytes),
        "otherBytes": each(|column| column.ended[2].moved_bytes),
        "inKernel": sum(|column| column.request_ns[0]),
        "onDevice": sum(|column| column.request_ns[1]),
    })
}

fn sectors(columns: &[Column]) -> Value {
    json!({
        "requests": cells(columns, |column| &column.sectors),
        "slowest": cells(columns, |column| &column.slowest),
    })
}

/// For each column, the number of its first row and then the values.
fn cells(columns: &[Column], of: fn(&Column) -> &Cells) -> Value {
    let numbers = |Cells { first, values }: &Cells| {
        Value::from_iter([*first as u64].into_iter().chain(values.iter().copied()))
    };
    columns.iter().map(of).map(numbers).collect()
}
