//! The incidents in fixtures/, each held to what was injected.

use std::path::PathBuf;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::gate::model::{Answer, policy, text};
use crate::support::{assert_says, iotape, pick};

const MS: u64 = 1_000_000;

/// The cause, the culprit, the victim, and when it began and ended, in milliseconds into the recording.
const INCIDENTS: [(&str, Option<&str>, &str, [u64; 2]); 11] = [
    ("saturated", Some("archiver"), "billing", [2896, 10988]),
    ("heavy-writer", Some("mailer"), "archiver", [2120, 7388]),
    ("slow-device", None, "report-job", [3484, 7800]),
    ("journal", Some("archiver"), "indexer", [3130, 27847]),
    ("dirty-throttling", Some("scanner"), "ledger", [2269, 7747]),
    ("cgroup-limit", None, "indexer", [2792, 6604]),
    ("frozen", Some("ledger"), "audit", [2784, 4634]),
    ("file-lock", Some("orders"), "scanner", [2969, 8647]),
    ("memory", None, "ledger", [2388, 7206]),
    ("cpu", None, "mailer", [3352, 7937]),
    ("remote", None, "ledger", [3400, 5400]),
];

/// Relative, since the report's commands repeat it.
fn fixture(name: &str) -> PathBuf {
    format!("../fixtures/incident-{name}.tape").into()
}

fn json(name: &str, arguments: &[&str]) -> Value {
    let answer = iotape(&fixture(name), &[arguments, &["--format", "json"]].concat()).success();
    serde_json::from_str(&answer).unwrap()
}

#[test]
fn the_first_finding_has_the_cause_the_culprit_and_the_victim() {
    for (cause, culprit, victim, _) in INCIDENTS {
        let report = json(cause, &["report"]);
        let first = &report["findings"][0];
        assert_eq!(
            json!([
                report["verdict"],
                first["cause"],
                first["culprit"],
                first["victims"][0]["comm"]
            ]),
            json!(["degraded", cause, culprit, victim])
        );
    }
}

#[test]
fn an_episode_lies_within_its_incident_and_covers_most_of_it() {
    // Emulation makes the mkdirs so slow that the journal fills only now and then.
    for (cause, _, _, [start, end]) in INCIDENTS.into_iter().filter(|it| it.0 != "journal") {
        let report = json(cause, &["report"]);
        let ms = |key| {
            (report["findings"][0][key].as_u64().unwrap() - report["start_ns"].as_u64().unwrap())
                / MS
        };
        let found = [ms("start_ns"), ms("end_ns")];
        let shared = found[1].min(end).saturating_sub(found[0].max(start));
        assert!(found[0] + 1000 >= start && shared * 2 >= end - start, "{cause}: {found:?}");
    }
}

fn hard(name: &str, arguments: &[&str]) -> Value {
    let archive = PathBuf::from(format!("../fixtures/hard/{name}.tar.zst"));
    let answer = iotape(&archive, &[arguments, &["--format", "json"]].concat()).success();
    serde_json::from_str(&answer).unwrap()
}

/// In these redacted copies, the victim's name ends in `-a` and the culprit's in `-b`.
#[test]
fn incidents_with_misleading_figures_have_their_causes() {
    let report = |name| hard(name, &["report"]);
    for (name, cause, culprit) in [
        ("bursts", "saturated", Some('b')),
        ("lone-writer", "slow-device", None),
        ("flood", "heavy-writer", Some('b')),
        ("bursty-writer", "heavy-writer", Some('b')),
    ] {
        let report = report(name);
        let (first, letter) =
            (&report["findings"][0], |name: &Value| name.as_str()?.chars().last());
        let found = json!([
            report["verdict"],
            first["cause"],
            letter(&first["culprit"]),
            letter(&first["victims"][0]["comm"])
        ]);
        assert_eq!(found, json!(["degraded", cause, culprit, 'a']), "{name}");
    }
    let summary = report("two-incidents")["summary"].to_string();
    assert!(
        summary.contains("cap of about 610 IOPS") && summary.contains("was frozen by"),
        "{summary}"
    );
}

#[test]
fn the_sentence_gives_a_call_its_own_longest_time() {
    let report = hard("two-calls", &["report"]);
    let (finding, victim) = (&report["findings"][0], &report["findings"][0]["victims"][0]);
    let comm = victim["comm"].as_str().unwrap();
    let calls = hard("two-calls", &["waits", "--comm", comm, "--by", "call"]);
    let longest_ms = |call| {
        let row = calls["rows"].as_array().unwrap().iter().find(|row| row["call"] == call);
        (row.unwrap()["max_ns"].as_u64().unwrap() + 5 * MS) / (10 * MS) * 10
    };
    assert_eq!([longest_ms("fdatasync"), longest_ms("pread64")], [1060, 1440]);
    assert_says(
        report["summary"].as_str().unwrap(),
        &format!("fdatasync in {comm} took up to 1.06 s"),
    );
    assert_says(finding["command"].as_str().unwrap(), &format!("--comm {comm} --slowest"));
}

#[test]
fn a_cap_that_two_disks_share_is_one_finding() {
    let report = hard("shared-cap", &["report"]);
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_says(finding["text"].as_str().unwrap(), "loop0's and loop1's shared cap");
}

#[test]
fn requests_whose_ends_were_not_seen_count_in_the_stages_before_the_device() {
    let stages = hard("shared-cap", &["stages", "--op", "write"]);
    let rows = stages["rows"].as_array().unwrap();
    let count = |stage| rows.iter().find(|row| row["stage"] == stage).unwrap()["count"].as_u64();
    assert_eq!(["G2I", "I2D", "D2C"].map(count), [1042, 1042, 1039].map(Some));
}

#[test]
fn a_healthy_sentence_tells_of_a_spell_at_the_cap() {
    let report = hard("lone-reader", &["report"]);
    assert_eq!(report["verdict"], "healthy");
    assert_says(
        report["summary"].as_str().unwrap(),
        "; for 4.06 s, comm-qhjuwz-a used up loop0's cap",
    );
}

#[test]
fn a_filter_on_the_culprit_does_not_clear_it() {
    for (cause, culprit) in [("saturated", "archiver"), ("heavy-writer", "mailer")] {
        let report = json(cause, &["report", "--comm", culprit]);
        assert_says(report["summary"].as_str().unwrap(), &format!("{culprit} used up loop0's cap"));
        let stall = report["findings"].as_array().unwrap().iter().find(|it| it["cause"] == cause);
        assert_says(
            stall.unwrap()["text"].as_str().unwrap(),
            "Leave out the filters to see whether others",
        );
    }
}

#[test]
fn a_limit_that_was_lifted_still_shows() {
    let cgroups = json("cpu", &["system", "--show", "cgroups"]).to_string();
    assert!(cgroups.contains(r#""cpu_limit_percent":2.0"#), "{cgroups}");
}

#[test]
fn busy_cpus_are_no_fault_of_the_disk() {
    assert_eq!(json("none", &["report"])["verdict"], "healthy");
}

#[test]
fn the_first_lines_read_as_pinned() {
    let opening = |name| {
        let report = iotape(&fixture(name), &["report"]).success();
        format!("{}\n\n", report.split_once("\n\n").unwrap().0)
    };
    let names = INCIDENTS.map(|it| it.0).into_iter().chain(["none"]);
    assert_snapshot!(String::from_iter(names.map(opening)));
}

#[test]
fn the_command_of_every_finding_finds_rows() {
    for (cause, ..) in INCIDENTS {
        for finding in json(cause, &["report"])["findings"].as_array().unwrap() {
            let words = Vec::from_iter(finding["command"].as_str().unwrap().split(' '));
            let answer = json(cause, &[&words[1..2], &words[3..]].concat());
            assert_ne!(answer["rows"], json!([]), "{finding}");
        }
    }
}

#[test]
fn a_zone_changes_the_clock_that_is_shown_and_read_but_not_json() {
    let tape = fixture("frozen");
    let report = |options: &[&str]| iotape(&tape, &[&["report"], options].concat());
    assert_says(&report(&[]).success(), "from 10:53:11 UTC");
    assert_says(&report(&["--tz", "Asia/Tokyo"]).success(), "from 19:53:11 JST");
    assert_eq!(
        json("frozen", &["waits", "--tz", "+02:00", "--from", "12:53:12"]),
        json("frozen", &["waits", "--from", "10:53:12"])
    );
    assert_says(&report(&["--tz", "Mars/Olympus"]).failure(), "Mars/Olympus");
}

#[test]
fn waits_tells_a_calls_story() {
    let waits = json("frozen", &["waits", "--slowest", "1"]);
    let sleeps = &waits["slowest"][0]["sleeps"];
    assert_eq!(pick(sleeps, &["reason", "waker_comm"])[0], json!(["frozen", "ledger"]));
    assert_snapshot!(iotape(&fixture("file-lock"), &["waits", "--slowest", "1"]).success());
}

#[test]
fn a_budget_on_a_reason_fails_only_where_that_reason_occurred() {
    let check = |name, rules| {
        let rules = policy(rules);
        iotape(&fixture(name), &["check", "--policy", text(rules.path()), "--format", "json"])
    };
    let budget = "[[budget]]\nreason = 'frozen'\nwait_time = '1s'";
    Answer::of(check("none", budget)).is("pass");
    let failed = Answer::of(check("frozen", budget)).is("regression, waits");
    assert_eq!(failed.row(&["wait_time"])["wait_reason"], "frozen");
    let rule = "[[row]]\nreason = 'frozen'\nmetric = 'wait_time'\nthreshold = '10%'";
    assert_says(&check("frozen", rule).failure(), "only a percentile is compared");
}

#[test]
fn filters_never_make_the_whole_host_healthy() {
    assert_eq!(json("saturated", &["report", "--comm", "nobody"])["verdict"], "unknown");
    assert_eq!(json("saturated", &["report", "--from", "100s"])["verdict"], "unknown");
    let own = json("saturated", &["report", "--comm", "archiver"]);
    assert_says(
        own["summary"].as_str().unwrap(),
        "db1, as far as --comm archiver shows, was healthy",
    );
}

fn report_on(path: &str, filters: &[&str]) -> Value {
    let arguments = [&["report", "--format", "json"], filters].concat();
    serde_json::from_str(&iotape(&PathBuf::from("../fixtures").join(path), &arguments).success())
        .unwrap()
}

#[test]
fn a_cgroups_limit_is_no_finding_about_those_outside_it() {
    let verdict = |filters| report_on("walkthroughs/commits-after.tape", filters)["verdict"].take();
    for filters in [&["--comm", "backup"], &["--cgroup", "/backup.service"]] {
        assert_eq!(verdict(filters), "degraded", "{filters:?}");
    }
    for filters in [&["--comm", "postgres"], &["--cgroup", "/postgresql.service"]] {
        assert_eq!(verdict(filters), "healthy", "{filters:?}");
    }
}

#[test]
fn throttled_reads_that_fill_a_disk_are_no_writeback_and_their_victims_count_once() {
    let report = report_on("hard/throttled-reader.tar.zst", &[]);
    let [limit, load] = [0, 1].map(|at| &report["findings"][at]);
    let victims = |it: &Value| {
        Vec::from_iter(it["victims"].as_array().unwrap().iter().map(|it| it["comm"].clone()))
    };
    assert_eq!(json!([limit["cause"], victims(limit)]), json!(["cgroup-limit", ["backup"]]));
    assert_eq!(json!([load["cause"], victims(load)[0]]), json!(["saturated", "postgres"]));
    let text = load["text"].as_str().unwrap();
    assert!(
        text.contains("reading by throttled tasks in /backup.service")
            && !text.contains("writeback"),
        "{text}"
    );
}

#[test]
fn a_healthy_sentence_names_what_was_judged_besides_storage() {
    let summary = report_on("walkthroughs/lock-after.tape", &[])["summary"].take();
    assert_eq!(
        summary,
        "app1 was healthy for 5.05 s: there was no block I/O on /data; its locks show no fault."
    );
}
