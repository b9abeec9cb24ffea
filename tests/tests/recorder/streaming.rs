//! `-o -`.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use iotape_tests::*;

use crate::support::*;

#[test]
fn a_stream_is_a_tar_that_opens_whole_or_cut_off() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let (folder, _) = shared_folder();
    let burst =
        format!("dd if={} of=/dev/null iflag=direct bs=4k count=5000 status=none", disk.path());
    let record = format!(
        "$record -o - --disk {} --segment 200ms -- sh -c '{burst}; sleep 1; echo noise; {burst}'",
        disk.name()
    );
    let ended = finish(
        script(&format!("set -o pipefail; {record} | cat > x.tar")).current_dir(folder.path()),
    )
    .success();
    assert!(ended.stderr.contains("noise"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "it wrote nothing on the host");

    let tar = format!("{}/x.tar", folder.path().display());
    let whole = tempfile::tempdir().unwrap();
    run(Command::new("tar").args(["-xf", &tar, "-C"]).arg(whole.path()));
    let Skips(skips) = Skips::of(whole.path().to_str().unwrap());
    let (rows, recording) = analyzed(&tar);
    assert_eq!(read_table::<Request>(whole.path().to_str().unwrap(), "block").len(), 10_000);
    assert!(rows + skips >= 10_000 && recording["complete"] == true, "{rows} {recording}");
    let listing = run(Command::new("tar").args(["--list", "--block-number", "--file", &tar]));
    assert_eq!(listing.lines().next(), Some("block 0: manifest.json"));

    // Cut inside the last segment of `block`, and let tar itself say what is whole before it.
    let last = listing.lines().rfind(|line| line.contains("block/")).unwrap();
    let block: u64 = last.split([' ', ':']).nth(1).unwrap().parse().unwrap();
    let unpacked = folder.path().to_str().unwrap();
    run(Command::new("tar").args([
        "-xf",
        &tar,
        "-C",
        unpacked,
        "--exclude",
        last.rsplit(' ').next().unwrap(),
    ]));
    fs::File::options().write(true).open(&tar).unwrap().set_len(block * 512 + 700).unwrap();
    let (rows, recording) = analyzed(&tar);
    assert!(rows + skips >= 5000);
    let timed =
        read_table::<Request>(unpacked, "block").iter().filter(|it| it.state == "done").count();
    assert_eq!((rows, recording["complete"].as_bool()), (timed as u64, Some(false)));
}

#[test]
fn a_stalled_reader_costs_counted_rows_and_bounded_memory() {
    needs_root!();
    let disk = ScratchDisk::new(GIB);
    disk.set("nomerges", 2);
    let (folder, _) = shared_folder();
    let mut command =
        recorder(&["-o", "-", "--disk", disk.name(), "--backlog", "256k", "--duration", "100s"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut pipe = child.stdout.take().unwrap();
    let mut stream = vec![0; 512];
    pipe.read_exact(&mut stream).unwrap();
    let fio = Fio::new(disk.path(), "randread").depth(32).ios(200_000).run();
    run(Command::new("kill").arg(child.id().to_string()));
    pipe.read_to_end(&mut stream).unwrap();
    assert!(child.wait().unwrap().success());

    // The backlog and the pipe's own buffer, where all of the rows would take over 1.5 MB.
    assert!(stream.len() < 600_000, "{} bytes were held", stream.len());
    let tar = format!("{}/x.tar", folder.path().display());
    fs::write(&tar, stream).unwrap();
    let (rows, recording) = analyzed(&tar);
    assert_eq!(rows + recording["lost"].as_u64().unwrap(), fio.reads);
    // Among so many requests the kernel may skip a probe, whatever the reader does.
    let causes = "select distinct cause from loss where cause != 'missed-completion'";
    let loss = iotape_json(&["sql", &tar, causes]);
    assert_eq!(loss["rows"], serde_json::json!([{"cause": "output-backlog"}]));
}

#[test]
fn a_reader_that_goes_away_ends_the_recording_with_an_error() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let record = format!("$record -o - --disk {} --segment 100ms", disk.name());
    let ended =
        finish(&mut script(&format!("set -o pipefail; {record} | head -c 100 > /dev/null")));
    assert_refused(&ended, 2, &["standard output", "Broken pipe"]);
}
