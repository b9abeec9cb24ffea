//! The `klocks` source, against perf and the tracepoints' own hits.

use std::process::Command;

use iotape_tests::*;
use serde_json::Value;

/// The flags of a writer's wait for a read-write semaphore, which begins only once.
const WRITER: &str = "flags == 4";

fn record(options: &[&str], command: &[&str]) -> Tape {
    Recorder::run(
        &[&["--without=block,system", "--with=klocks"], options, &["--"], command].concat(),
    )
}

fn writers(tape: &Tape) -> Vec<Value> {
    let is_writer = |row: &Value| row["kind"] == "rwsem" && row["shared"] == false;
    let rows = tape.rows_with_paths("klocks").into_iter();
    rows.filter(|row| row["comm"] == "kernel_locks" && is_writer(row)).collect()
}

#[test]
fn on_every_kernel_mmap_lock_and_a_files_lock_are_named_or_the_kernel_is_too_old() {
    needs_root!();
    let (subject, folder) = (Subject::build("kernel_locks.c", &[]), Mount::tmpfs(16 * MIB));
    let file = folder.path().join("shared").display().to_string();
    let both = format!("\"$0\" mmap 6 100 && \"$0\" write 6 100 {file}");
    let begin = format!("lock:contention_begin if {WRITER}");
    let tape = record(&["--event", &begin], &["sh", "-c", &both, subject.path()]);
    if run(Command::new("uname").arg("-r")).starts_with("5.10.") {
        assert_eq!(tape.status.code(), Some(125));
        return assert!(tape.stderr.contains("lacks the tracepoints"), "{}", tape.stderr);
    }
    assert!(tape.status.success(), "{}", tape.stderr);

    let waits = writers(&tape);
    let of = |lock: &str| Vec::from_iter(waits.iter().filter(|row| row["lock"] == lock));
    let (of_memory, of_file) = (of("mmap_lock"), of("i_rwsem"));
    assert!(!of_memory.is_empty() && !of_file.is_empty(), "{waits:#?}");
    let is_munmap = |row: &&Value| row["caller"].as_str().unwrap().contains("munmap");
    assert!(of_memory.iter().any(is_munmap), "{of_memory:#?}");
    let is_write = |row: &&Value| row["path"].as_str().unwrap().contains("vfs_write");
    assert!(of_file.iter().any(|row| row["file"] == *file && is_write(row)), "{of_file:#?}");

    let hits = tape.rows("lock_contention_begin");
    let hits = hits.iter().filter(|row| row["comm"] == "kernel_locks").count();
    // perf lets go of a thread before its exit is over.
    assert!(waits.len().abs_diff(hits) <= 12 + hits / 100, "{} waits of {hits}", waits.len());
}

#[test]
fn waits_agree_with_perf_and_a_costly_lock_is_the_first_finding() {
    needs_root!();
    mount_tracefs();
    let (subject, folder) = (Subject::build("kernel_locks.c", &[]), tempfile::tempdir().unwrap());
    let data = folder.path().join("perf.data").display().to_string();
    let perf = ["perf", "record", "-qBN", "--no-bpf-event", "-m", "4096", "-o", &data];
    let events = ["-e", "lock:contention_begin", "--filter", WRITER, "-e", "lock:contention_end"];
    let load = [subject.path(), "mmap", "8", "1500"];
    let tape = record(&[], &[&perf[..], &events, &load].concat());

    // Each line has a thread, a time and the tracepoint.
    let hits =
        run(Command::new("perf").args(["script", "--ns", "-F", "tid,time,trace", "-i", &data]));
    let (mut open, mut theirs) = (std::collections::HashMap::new(), Vec::new());
    for line in hits.lines() {
        let [tid, time, lock, what] = Vec::from_iter(line.split_whitespace())[..] else { continue };
        let ns: f64 = time.trim_end_matches(':').parse::<f64>().unwrap() * 1e9;
        match what.contains("flags") {
            true => _ = open.insert((tid, lock), ns),
            false => theirs.extend(open.remove(&(tid, lock)).map(|began| ns - began)),
        }
    }
    let ours = Vec::from_iter(writers(&tape).iter().map(|row| number(&row["wait_ns"])));
    assert!(ours.len().abs_diff(theirs.len()) <= 16 + ours.len() / 100, "{}", theirs.len());
    let ratio = ours.iter().sum::<f64>() / theirs.iter().sum::<f64>();
    assert!((0.85..1.15).contains(&ratio), "{ratio}");

    let worst = &iotape_json(&["klocks", tape.path(), "--by", "lock,kind"])["rows"][0];
    assert!(worst["lock"] == "mmap_lock" && worst["kind"] == "rwsem", "{worst}");
    let finding = &iotape_json(&["report", tape.path()])["findings"][0];
    assert!(
        finding["text"].to_string().contains("waiting for the kernel's mmap_lock"),
        "{finding}"
    );
    let folded = iotape(&["flame", tape.path(), "--of", "klocks", "--folded"]).success().stdout;
    assert!(folded.contains("munmap"), "{folded}");
}

#[test]
fn a_mutex_that_spins_and_then_sleeps_is_one_wait() {
    needs_root!();
    let (subject, folder) = (Subject::build("kernel_locks.c", &[]), Mount::tmpfs(64 * MIB));
    let file = folder.path().join("shared").display().to_string();
    let tape =
        record(&["--event=lock:contention_*"], &[subject.path(), "share", "6", "300", &file]);
    assert!(tape.status.success() && tape.lost() == 0, "{}", tape.stderr);

    let is_mutex = |hit: &Value| hit["flags"].as_u64().unwrap() & 32 != 0;
    let mut begins = tape.rows("lock_contention_begin");
    begins.retain(is_mutex);
    // The file position's mutex has nearly all of them.
    let address = begins[begins.len() / 2]["lock_addr"].clone();
    let [begins, ends] = [begins, tape.rows("lock_contention_end")]
        .map(|hits| hits.iter().filter(|hit| hit["lock_addr"] == address).count());
    let is_of_position =
        |row: &&Value| row["kind"] == "mutex" && row["caller"].to_string().contains("pos");
    let waits = tape.rows("klocks").iter().filter(is_of_position).count();
    assert!(waits == ends && begins > ends, "{waits} waits, {begins} begins and {ends} ends");
}
