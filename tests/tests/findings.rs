//! Holds every figure in the report's first finding against what DuckDB gets from the same files.

use iotape_tests::*;
use regex::Regex;
use serde_json::Value;

/// A number and its unit.
const FIGURE: &str = r">?([0-9,.]*[0-9])(%| s| ms| µs| MiB/s)?";

/// The queries see the episode as `t0` and `t1`, the `sleeps` and `requests` that overlap it, the
/// requests with data that are `done` within it, and the `culprit`.
const TABLES: &str = "
    requests as (select *, coalesce(queue_ns + device_ns + flush_ns, 0) as ns, time_ns + ns as end_ns
        from 'TAPE/block/*.parquet', episode where time_ns < t1 and end_ns > t0),
    quickest as (select min(ns) as ns from (select geomean(queue_ns + device_ns + flush_ns) as ns
        from 'TAPE/block/*.parquet', episode where bytes > 0 and time_ns < t0 group by op, bytes having count(*) >= 20)),
    slow as (select * from requests where op <> 'device-flush'
        and ns >= (select least(25e6, greatest(10e6, 5 * ns)) from quickest)),
    done as (select * from requests where end_ns <= t1 and bytes > 0),
    queued as (select *, case when is_of_bytes then bytes else 1 end as weight from done it
        where exists (select 1 from slow where it.end_ns > slow.time_ns and it.end_ns <= slow.end_ns)),
    ahead as (select ns, (select count(*) from done other
        where other.end_ns > it.time_ns and other.end_ns <= it.end_ns) as ios from queued it),
    reaching as (select *, max(end_ns) over (order by time_ns rows between unbounded preceding and 1 preceding) as reached
        from slow),
    stretches as (select min(greatest(time_ns, t0)) as from_ns, max(least(end_ns, t1)) as to_ns from (select *,
        count(*) filter (time_ns > reached) over (order by time_ns) as stretch from reaching) group by stretch),
    gaps as (select end_ns, end_ns - coalesce(lag(end_ns) over (order by end_ns), t0) as ns from done)";
const SLEEPS: &str = "
    , sleeps as (select *, time_ns + duration_ns as end_ns, duration_ns - coalesce(delay_ns, 0) as asleep_ns
        from 'TAPE/waits/*.parquet', episode where time_ns < t1 and end_ns > t0 and call is not null)";
const STEPS: &str = "
    , steps as (select *, value - lag(value) over own as growth, lag(time_ns) over own as start_ns,
        time_ns - start_ns as ns from 'TAPE/system/*.parquet' where cgroup = 'CGROUP'
        window own as (partition by file, device, counter order by time_ns))";

/// The first tenth of each congested stretch is a cap's burst, and is left out.
const RATE: &str = "select (select sum(weight) from queued, stretches
    where end_ns > from_ns + (to_ns - from_ns) // 10 and end_ns <= to_ns) * 1e9 / (0.9 * sum(to_ns - from_ns)) from stretches";

/// Words in which each `#` is a figure, and the query that gives those. A `~` marks one that the text
/// gives as "about", or that rests on which requests count as slow: it must be within 15%.
const CLAIMS: [(&str, &str); 16] = [
    ("^For # from TIME", "select t1 - t0 from episode"),
    ("cap of about ~", RATE),
    ("completed about ~", RATE),
    ("took about ~ behind ~ others", "select median(ns), median(ios - 1) from ahead"),
    (
        "~ of that was",
        "select 100 * sum(weight) filter (if(is_journal, comm like 'jbd2%' or (comm like 'kworker%' and rwbs like '%M%'), comm = culprit))
         / sum(weight) from queued",
    ),
    (
        "~ of what the disk wrote meanwhile",
        "select 100 * sum(bytes) filter (comm = culprit) / sum(bytes) from requests where op = 'write'",
    ),
    ("They spent ~ of their time queued", "select 100 * sum(queue_ns) / sum(ns) from slow"),
    (
        "~ of the requests were slow, and took about ~ each with about ~ in flight",
        "select (select 100 * avg((ns >= 25e6)::int) from done), median(ns), median(ios) from ahead",
    ),
    (
        "Threads spent # [^,]*, in # waits?(?: of up to #)?",
        "select sum(asleep_ns), count(*), max(asleep_ns) from sleeps
         where reason = own_reason and asleep_ns > if(reason = 'file-lock', 10e6, 1e6)",
    ),
    (
        "Nothing completed for #, with # requests on the device",
        "select ns, (select count(*) from requests it where it.time_ns < gaps.end_ns - gaps.ns / 2
            and it.end_ns >= gaps.end_ns) from gaps order by ns desc limit 1",
    ),
    (
        "flushing its cache for ~ of the # that one request waited",
        "select (select max(ns) from requests where op = 'device-flush'), max(ns) from slow",
    ),
    (
        "# request never completed, the oldest hanging for # when the recorder gave up; nothing completed in the last #",
        "select count(*), max(ns), max(end_ns) - greatest(min(time_ns), (select max(end_ns) from requests
            where state = 'done')) from requests where state = 'unfinished'",
    ),
    (
        "At # separate times a request to sectors # to # was slow, with waits of about ~",
        "select count(*), min(sector), max(sector), median(ns) from slow it where not exists
            (select 1 from slow other where other.time_ns < it.time_ns and other.end_ns > it.time_ns)",
    ),
    (
        "(?:I/O limit|CPU quota) of #",
        "select max(value) / if(any_value(file) = 'cpu.max', 1e5, 1) from steps
         where file in ('io.max', 'cpu.max') and counter in ('wiops', 'limit')",
    ),
    (
        "it wrote # IOPS \\(in the # from TIME, the worst of #\\)",
        "select max(growth * 1e9 / ns), arg_max(ns, growth / ns), sum(ns) from steps
         where counter = 'wios' and growth * 1e9 / ns / (select max(value) from steps where counter = 'wiops')
            between 0.85 and 1.5",
    ),
    (
        "limit of # CPUs in # of its periods \\(in the ~ from TIME, the worst of #\\)",
        "select (select max(value) / 1e5 from steps where file = 'cpu.max' and counter = 'limit'),
            100 * max(a.growth / b.growth), max(a.ns), sum(a.ns) from steps a join steps b using (time_ns)
         where a.counter = 'nr_throttled' and b.counter = 'nr_periods' and b.growth > 0 and a.growth >= b.growth / 4",
    ),
];

struct Finding {
    tape: String,
    json: Value,
    /// The text, less the words that have been checked.
    unchecked: String,
}

impl Finding {
    fn first(fixture: &str) -> Self {
        let tape = format!("{}/fixtures/{fixture}.tape", checkout().display());
        let json = iotape_json(&["report", &tape])["findings"][0].take();
        // Paths, disks and functions have digits too.
        let names = Regex::new(r"\B/[^ ]+|\b[a-z]+[0-9][a-z0-9_]*").unwrap();
        let unchecked = names.replace_all(json["text"].as_str().unwrap(), "NAME").into();
        Self { tape, json, unchecked }
    }

    fn query(&self, select: &str) -> Vec<f64> {
        let [t0, t1, cause, culprit, cgroup] =
            ["start_ns", "end_ns", "cause", "culprit", "culprit_cgroup"]
                .map(|key| self.json[key].to_string().replace('"', ""));
        // A cgroup that is short of memory has no culprit, and its victim did the writing.
        let culprit = if cause == "memory" {
            self.json["victims"][0]["comm"].as_str().unwrap()
        } else {
            &culprit
        };
        let is_of_bytes = self.json["text"].as_str().unwrap().contains("MiB/s");
        let own_reason = cause.replace("memory", "dirty-throttling");
        let needed =
            [("sleeps", SLEEPS), ("steps", STEPS)].into_iter().filter(|it| select.contains(it.0));
        let sql = format!(
            "with episode as (select {t0}::bigint as t0, {t1}::bigint as t1, '{culprit}' as culprit,
                {is_of_bytes} as is_of_bytes, '{cause}' = 'journal' as is_journal, '{own_reason}' as own_reason),
             {TABLES} {} select list_value(*columns(*))::double[] as figures from ({select})",
            String::from_iter(needed.map(|it| it.1))
        );
        let mut rows = duckdb(&sql.replace("TAPE", &self.tape).replace("CGROUP", &cgroup));
        serde_json::from_value(rows[0]["figures"].take())
            .unwrap_or_else(|_| panic!("{select} gives no figure"))
    }

    fn check(&mut self, words: &str, select: &str) {
        let pattern = words.replace(['#', '~'], FIGURE).replace("TIME", "[0-9:.]{12}");
        let pattern = Regex::new(&pattern).unwrap();
        while let Some(found) = pattern.captures(&self.unchecked) {
            let marks = words.chars().filter(|it| ['#', '~'].contains(it));
            for ((mark, truth), index) in marks.zip(self.query(select)).zip((1..).step_by(2)) {
                let Some(number) = found.get(index).map(|it| it.as_str().replace(',', "")) else {
                    continue;
                };
                let unit = match found.get(index + 1).map(|unit| unit.as_str().trim()) {
                    Some("s") => 1e9,
                    Some("ms") => 1e6,
                    Some("µs") => 1e3,
                    Some("MiB/s") => MIB as f64,
                    _ => 1.0,
                };
                let decimals = number.split_once('.').map_or(0, |(_, digits)| digits.len() as i32);
                let allowed =
                    if mark == '~' { 0.15 * truth } else { unit / 10f64.powi(decimals) / 2.0 };
                let error = (number.parse::<f64>().unwrap() * unit - truth).abs();
                assert!(
                    error <= allowed,
                    "{}: {number} in {:?} should be {truth}",
                    self.tape,
                    &found[0]
                );
            }
            self.unchecked = pattern.replace(&self.unchecked, "").into();
        }
    }

    fn check_losses(&mut self) {
        let cause = self.json["cause"].as_str().unwrap();
        let (counted, start_ns) = match cause {
            "memory" => ("reason = 'dirty-throttling'".into(), "time_ns"),
            "frozen" | "file-lock" => (format!("reason = '{cause}'"), "time_ns"),
            "cgroup-limit" | "dirty-throttling" => {
                (format!("(reason = '{cause}' or asleep_ns >= 10e6)"), "time_ns")
            }
            "cpu" => ("time_ns + asleep_ns < t1 and delay_ns > 0".into(), "time_ns + asleep_ns"),
            _ => ("asleep_ns >= 10e6".into(), "time_ns"),
        };
        for victim in self.json["victims"].as_array().unwrap().clone() {
            let [comm, title] =
                ["comm", "title"].map(|key| victim[key].as_str().unwrap_or_default());
            let role = title
                .split_once(": ")
                .map(|(_, role)| format!(" \\({role}\\)"))
                .unwrap_or_default();
            self.check(
                &format!("{comm}{role} lost # over # waits?"),
                &format!(
                    "select sum(least(end_ns, t1) - greatest({start_ns}, t0)), count(*) from sleeps
                     where comm = '{comm}' and coalesce(title, '') = '{title}' and {counted}"
                ),
            );
            self.check(
                &format!("{comm} lost ~ over ~ requests?"),
                &format!("select sum(ns), count(*) from slow where comm = '{comm}'"),
            );
        }
    }
}

macro_rules! fixtures {
    ($($test:ident: $fixture:literal,)+) => {$(
        #[test]
        fn $test() {
            let mut finding = Finding::first($fixture);
            CLAIMS.iter().for_each(|(words, select)| finding.check(words, select));
            finding.check_losses();
            assert!(!finding.unchecked.contains(|it: char| it.is_ascii_digit()), "{}", finding.unchecked);
        }
    )+};
}

fixtures! {
    saturated: "incident-saturated",
    heavy_writer: "incident-heavy-writer",
    slow_device: "incident-slow-device",
    journal: "incident-journal",
    dirty_throttling: "incident-dirty-throttling",
    cgroup_limit: "incident-cgroup-limit",
    frozen: "incident-frozen",
    file_lock: "incident-file-lock",
    memory: "incident-memory",
    cpu: "incident-cpu",
    hung: "stall-hung",
    flush: "stall-flush",
    device_pause: "stall-device-pause",
    slow_region: "stall-slow-region",
    queue: "stall-queue",
}
