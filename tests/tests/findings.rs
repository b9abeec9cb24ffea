//! Holds the figures in the report's findings against what DuckDB gets from the same files.

use iotape_tests::*;
use serde_json::Value;

struct Finding {
    tape: String,
    json: Value,
}

impl Finding {
    fn first(cause: &str) -> Self {
        let tape = format!("{}/fixtures/incident-{cause}.tape", checkout().display());
        Self { json: iotape_json(&["report", &tape])["findings"][0].take(), tape }
    }

    /// `select` sees the episode as `t0` and `t1`, the `sleeps` that overlap it, and the requests that
    /// are `done` within it.
    fn query(&self, select: &str) -> Value {
        let (tape, [t0, t1]) = (&self.tape, ["start_ns", "end_ns"].map(|key| &self.json[key]));
        let tables = format!(
            "with episode as (select {t0}::bigint as t0, {t1}::bigint as t1), \
             sleeps as (select *, time_ns + duration_ns as end_ns, duration_ns - coalesce(delay_ns, 0) as asleep_ns \
               from '{tape}/waits/*.parquet', episode where time_ns < t1 and end_ns > t0), \
             done as (select *, queue_ns + device_ns + flush_ns as ns, time_ns + ns as end_ns \
               from '{tape}/block/*.parquet', episode where end_ns between t0 and t1 and bytes > 0)"
        );
        duckdb(&format!("{tables} {select}")).remove(0)
    }

    /// The figure that follows `words` in the text, in nanoseconds, bytes or ones, and its last digit's worth.
    fn figure_after(&self, words: &str) -> (f64, f64) {
        let text = self.json["text"].as_str().unwrap();
        let rest = text.split_once(words).unwrap_or_else(|| panic!("no {words:?} in {text}")).1;
        let mut words = rest.split_whitespace().map(|word| word.trim_end_matches([',', '.', '%']));
        let number = words.next().unwrap().replace([',', '>'], "");
        let unit = match words.next() {
            Some("s") => 1e9,
            Some("ms") => 1e6,
            Some("MiB/s") => MIB as f64,
            _ => 1.0,
        };
        let decimals = number.split_once('.').map_or(0, |(_, digits)| digits.len() as i32);
        (number.parse::<f64>().unwrap() * unit, unit / 10f64.powi(decimals))
    }

    #[track_caller]
    fn says(&self, words: &str, truth: &Value) {
        let (said, digit) = self.figure_after(words);
        let error = (said - truth.as_f64().unwrap()).abs();
        assert!(error <= digit / 2.0, "{words} {truth}: {}", self.json["text"]);
    }

    /// For figures over the congested time, which is a little less than the episode.
    #[track_caller]
    fn says_about(&self, words: &str, truth: &Value) {
        let ratio = self.figure_after(words).0 / truth.as_f64().unwrap();
        assert!((0.8..1.25).contains(&ratio), "{words} {truth}: {}", self.json["text"]);
    }
}

#[test]
fn a_victims_loss_is_the_sum_of_its_sleeps() {
    let long = "asleep_ns >= 10e6";
    for (cause, sleeps) in [
        ("saturated", long),
        ("heavy-writer", long),
        ("slow-device", long),
        ("journal", long),
        ("frozen", "reason = 'frozen'"),
        ("file-lock", "reason = 'file-lock'"),
    ] {
        let finding = Finding::first(cause);
        let victim = &finding.json["victims"][0];
        let comm = victim["comm"].as_str().unwrap();
        let truth = finding.query(&format!(
            "select count(*) as count, sum(least(end_ns, t1) - greatest(time_ns, t0)) as lost_ns, \
             max(call_age_ns + duration_ns) as worst_ns, max(t1 - t0) as length_ns \
             from sleeps where comm = '{comm}' and {sleeps}"
        ));
        for key in ["count", "lost_ns", "worst_ns"] {
            assert_eq!(victim[key], truth[key], "{cause}: {key}");
        }
        finding.says("For", &truth["length_ns"]);
        finding.says(&format!("{comm} lost"), &truth["lost_ns"]);
        finding.says(" over", &truth["count"]);
    }
}

#[test]
fn a_wait_above_the_block_layer_is_the_sum_of_its_reasons_sleeps() {
    for (reason, usual_ns) in
        [("frozen", MS), ("cgroup-limit", MS), ("dirty-throttling", MS), ("file-lock", 10 * MS)]
    {
        let finding = Finding::first(reason);
        let truth = finding.query(&format!(
            "select count(*) as count, sum(asleep_ns) as ns, max(asleep_ns) as worst_ns from sleeps \
             where reason = '{reason}' and asleep_ns > {usual_ns} and call is not null"
        ));
        finding.says("Threads spent", &truth["ns"]);
        finding.says(", in", &truth["count"]);
        if truth["count"] != 1 {
            finding.says("of up to", &truth["worst_ns"]);
        }
    }
}

#[test]
fn a_ceiling_is_what_the_disk_completed() {
    for (cause, weight) in [("saturated", "1"), ("heavy-writer", "bytes")] {
        let finding = Finding::first(cause);
        let truth = finding.query(&format!(
            "select median(amount * 1e9 / ns) as rate, median(ns) as ns, median(ios - 1) as ahead, \
             100.0 * sum({weight}) filter (comm = '{}') / sum({weight}) as share \
             from done it, lateral (select count(*) as ios, sum({weight}) as amount from done other \
               where other.end_ns > it.time_ns and other.end_ns <= it.end_ns) where ns >= 10e6",
            finding.json["culprit"].as_str().unwrap()
        ));
        finding.says_about("completed about", &truth["rate"]);
        finding.says_about("took about", &truth["ns"]);
        finding.says_about("behind", &truth["ahead"]);
        finding.says_about("others.", &truth["share"]);
    }
    let finding = Finding::first("slow-device");
    finding.says_about("took about", &finding.query("select median(ns) as ns from done")["ns"]);
}
