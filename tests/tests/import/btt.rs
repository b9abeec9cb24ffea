//! `import` and then `stages` give btt's figures, to the nanosecond.

use std::collections::BTreeMap;
use std::fs;

use iotape_tests::Request;

use crate::support::*;

/// The least, the mean, the greatest and the count.
type Figures = [u64; 4];

fn btts(path: &str) -> BTreeMap<String, Figures> {
    let text = fs::read_to_string(path).unwrap();
    let table = text.lines().skip(4).take_while(|line| !line.starts_with('='));
    let row = |line: &str| {
        let [stage, figures @ ..]: [&str; 5] =
            Vec::from_iter(line.split_whitespace()).try_into().ok()?;
        // It calls Q2C Q2Cdm for any major number that dm often has.
        let stage = stage.trim_end_matches("dm").to_string();
        Some((stage, figures.map(|figure| figure.replace('.', "").parse().unwrap())))
    };
    table.filter_map(row).collect()
}

/// btt counts a request once for each of its bios.
fn by_bios(rows: &[&Request], time: fn(&Request) -> u64) -> Figures {
    let times = rows.iter().flat_map(|row| vec![time(row); row.bios.unwrap() as usize]);
    let times = Vec::from_iter(times);
    let (sum, count) = (times.iter().sum::<u64>(), times.len() as u64);
    [
        *times.iter().min().unwrap(),
        (2 * sum + count) / (2 * count),
        *times.iter().max().unwrap(),
        count,
    ]
}

#[track_caller]
fn assert_agrees(folder: &str, output: &str, disk: &str, stages: &[&str]) {
    let (tape, theirs) = (import(&[folder]), btts(&format!("{folder}/{output}")));
    let view = tape.json(&format!("stages --disk {disk}"));
    let rows = Vec::from_iter(tape.rows.iter().filter(|row| row.disk == disk));
    for stage in stages {
        let ours = match *stage {
            "D2C" => by_bios(&rows, |row| row.device_ns.unwrap()),
            _ => {
                let row =
                    view["rows"].as_array().unwrap().iter().find(|row| row["stage"] == *stage);
                ["min_ns", "mean_ns", "max_ns", "count"]
                    .map(|key| row.unwrap()[key].as_u64().unwrap())
            }
        };
        assert_eq!(ours, theirs[*stage], "{stage} of {disk} in {folder}");
    }
}

const MERGED: [&str; 4] = ["Q2G", "G2I", "I2D", "D2C"];
const DIRECT: [&str; 4] = ["Q2Q", "Q2G", "D2C", "Q2C"];

#[test]
fn the_projects_captures() {
    let all = [MERGED, DIRECT].concat();
    assert_agrees(&fixture("queueing"), "nullb0.btt.txt", "nullb0", &all);
    assert_agrees(&fixture("merges"), "nullb0.btt.txt", "nullb0", &MERGED);
    assert_agrees(&fixture("fsync"), "sda.btt.txt", "sda", &MERGED);
    assert_agrees(&fixture("dm-delay"), "dm-0.btt.txt", "dm-0", &["Q2Q", "Q2C"]);
    assert_agrees(&fixture("dm-delay"), "nvme0n1.btt.txt", "nvme0n1", &DIRECT);
}

#[test]
fn split_requests_have_the_one_stage_that_btt_gives_them() {
    let rows = import(&[&fixture("splits")]).rows;
    let ours = by_bios(&Vec::from_iter(&rows), |row| row.q2g_ns.unwrap());
    // The mean ends in exactly half a nanosecond, which btt rounds down.
    assert_eq!(rows.iter().filter_map(|row| row.q2g_ns).sum::<u64>() % 200, 100);
    let [least, mean, greatest, count] = btts(&fixture("splits/nullb0.btt.txt"))["Q2G"];
    assert_eq!(ours, [least, mean + 1, greatest, count]);
}

#[test]
fn public_captures_of_real_hardware() {
    let Some(public) = public() else { return };
    assert_agrees(&format!("{public}/nvme-readahead"), "btt.txt", "sample", &DIRECT);
    assert_agrees(&format!("{public}/lvm-xfs"), "btt.txt", "sda", &MERGED);
    assert_agrees(&format!("{public}/ext4-flush"), "btt.txt", "sda1", &MERGED);
}
