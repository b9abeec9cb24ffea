//! biosnoop's oddities, in made-up lines of the shapes that its versions print.

use crate::support::*;

const BCC: &str =
    "TIME(s)     COMM           PID     DISK      T SECTOR     BYTES  QUE(ms) LAT(ms)\n";
const LIBBPF: &str =
    "TIMESTAMP    COMM           PID     DISK    T    SECTOR     BYTES   QUE(ms) LAT(ms)\n";

#[test]
fn a_row_starts_its_latency_before_the_time_that_was_printed() {
    let tape = import_bytes(format!(
        "{BCC}0.000000    Web Content 2  4194303 vdb       W 800        8192      0.25    1.50\n\
              0.010000    db             7       vdb       R 16         104857612345.67\n\
              0.020000    db             7       vdb       R 24         10485761000.00 2000.00\n"
    ));
    assert_says(&tape.stderr, "line 3 cannot be read");
    let [slow, first] = &tape.rows[..] else { panic!("{:?}", tape.rows) };
    assert_eq!((slow.time_ns, slow.bytes, slow.total_ns()), (0, Some(1 << 20), 3_000_000_000));
    assert_eq!(first.time_ns, 2_980_000_000 - 1_750_000);
    assert_eq!((first.pid, first.tid, first.sector), (Some(4_194_303), None, Some(800)));
    assert!(first.is_from("Web Content 2") && first.queue_ns == Some(250_000));
}

#[test]
fn what_bcc_leaves_blank_is_null() {
    let tape = import_bytes(format!(
        "{BCC}0.100000    ?              0                 R 0          512       0.00    3.00\n\
              0.200000    ?              0       <unknown> R 0          0         0.00    9.00\n"
    ));
    assert_eq!(Vec::from_iter(tape.rows.iter().map(|row| &row.op)), ["read", "device-flush"]);
    assert_eq!(tape.count(|row| row.disk == "?" && row.comm.is_none() && row.pid.is_none()), 2);
    assert_eq!((tape.rows[0].sector, tape.rows[0].queue_ns), (None, None));
}

#[test]
fn a_time_of_day_runs_past_midnight_and_gets_its_date_from_start() {
    let text = format!(
        "{LIBBPF}23:59:59.900 jbd2/vda1-8    301     vda     WFSM 64         4096     -1.000   1.000\n\
                 00:00:00.100 ?              0       vda     FF   -1         0         0.000   2.000\n\
                 00:00:00.200 fstrim         9       vda     DS   2048       1073741824   0.010   2.990\n"
    );
    let tape = import_bytes(&text);
    let cells =
        tape.rows.iter().map(|row| (row.time_ns / 1_000_000, &*row.op, &*row.rwbs, row.queue_ns));
    let expected = [
        (0, "write", "WFSM", None),
        (199, "device-flush", "FN", Some(0)),
        (298, "discard", "DS", Some(10_000)),
    ];
    assert_eq!(Vec::from_iter(cells), expected);
    assert_says(&tape.text("events"), "printed at 23:59:59.900 local time");

    let dated =
        import(&[&Scratch::new().file("t", text), "--start", "2025-06-01T23:59:59.9+02:00"]);
    assert_eq!(dated.json("events")["rows"][1]["time"], "2025-06-01T22:00:00.098000000Z");
}

#[test]
fn lost_samples_are_loss_even_in_the_middle_of_a_row() {
    let tape = import_bytes(format!(
        "{BCC}10.000000   lost 1         7       vdb       R 8          4096      0.00    0.10\n\
              Possibly lost 12 samples\n\
              1Possibly lost 3 samples\n\
              1.000000   db             7       vdb       R 16         4096      0.00    0.10\n\
              lost 5 events on CPU #1\n"
    ));
    assert_eq!(Vec::from_iter(tape.rows.iter().map(|row| row.time_ns)), [0, 1_000_000_000]);
    assert_eq!((tape.lost(), tape.json("latency")["recording"]["lost"].as_u64()), (20, Some(20)));
}

#[test]
fn a_line_from_before_the_first_keeps_its_place() {
    for earlier in ["-0.000100", "18446744073.709452"] {
        let row = "db 7 vdb R 8 4096 0.00 1.00\n";
        let tape = import_bytes(format!("{BCC}0.000000 {row}{earlier} {row}"));
        assert_eq!((tape.rows[1].time_ns + 500) / 1000, 100, "{earlier}");
    }
}

#[test]
fn a_file_that_ends_within_a_latency_gives_no_shorter_one() {
    let row = "0.000000 db 7 vdb R 8 4096 0.00 0.09";
    let tape = import_bytes(format!("{BCC}{row}\n{}", &row[..row.len() - 1]));
    assert_eq!(tape.rows.len(), 1);
    assert_says(&tape.stderr, "line 3 cannot be read");
    assert_says(&refusal(&[&Scratch::new().file("idle", BCC)]), "header, but no I/O");
}

#[test]
fn a_second_run_is_refused_even_if_its_time_does_not_start_at_0() {
    let row = "db 7 vdb R 8 4096 0.00 1.00\n";
    let run = format!("{BCC}0.000004 {row}2.000000 {row}");
    let other_columns = format!("{run}{}", BCC.replace("QUE(ms)", ""));
    for text in [run.repeat(2), other_columns] {
        assert_says(&refusal(&[&Scratch::new().file("two", text)]), "one run follows another");
    }
}

#[test]
fn commands_to_the_drive_are_not_reads() {
    let tape = import_bytes(format!(
        "{BCC}0.000000 kworker/3:1 91     R 18446744073709551615 0 0.00 0.61\n\
              0.100000 smartd      92 sda R 0 8 0.00 0.61\n"
    ));
    assert_eq!(tape.count(|row| row.op == "passthrough" && row.sector.is_none()), 2);
}

#[test]
fn what_biosnoop_cannot_see_is_null_in_every_view() {
    let tape = import_bytes(format!("{BCC}0.000000 db 7 vdb R 8 4096 0.10 1.00\n"));
    for view in ["report", "latency", "top"] {
        let row = &tape.json(view)["rows"][0];
        assert!(row["errors"].is_null() && row["unfinished"].is_null(), "{view}: {row}");
    }
    let event = &tape.json("events")["rows"][0];
    assert!(event["error"].is_null() && event["flush_ns"].is_null(), "{event}");
}
