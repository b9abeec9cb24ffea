//! `--live`: the analyzer's views while recording.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use iotape_tests::*;
use nix::sys::signal::killpg;
use nix::unistd::Pid;

use crate::support::*;

/// The sum of the figures that follow `comm` in the tables of `top`.
fn ios_of(comm: &str, printed: &str) -> u64 {
    let rows = printed.lines().filter_map(|line| line.trim_start().strip_prefix(comm));
    rows.map(|row| row.split_whitespace().next().unwrap().parse::<u64>().unwrap()).sum()
}

/// A copy of the recorder in `folder`, with only that folder on PATH.
fn copied_to(folder: &Path, args: &[&str]) -> Command {
    run(Command::new("cp").arg(program("iotape-record")).arg(folder));
    let mut command = Command::new(folder.join("iotape-record"));
    command.args(args).env("PATH", folder).env_remove("SUDO_UID");
    command
}

#[test]
fn the_view_comes_each_second_and_ctrl_c_loses_none_of_it() {
    needs_root!();
    let (disk, (folder, tape)) = (ScratchDisk::new(8 * MIB), shared_folder());
    let printed = || fs::read_to_string(folder.path().join("printed")).unwrap_or_default();
    let line = format!("exec $record -o {tape} --disk {} --live top > printed", disk.name());
    let recorder = Child::spawn(script(&line).current_dir(&folder).process_group(0));
    wait_until("two seconds are shown", || printed().matches("I/O from").count() >= 2);
    Fio::new(disk.path(), "randread").ios(100).run();
    killpg(Pid::from_raw(recorder.pid().cast_signed()), Signal::SIGINT).unwrap();
    recorder.wait().success();

    Skips::of(&tape).assert_count(ios_of("fio", &printed()) as usize, 100);
    Skips::of(&tape).assert_count(analyzed(&tape).0 as usize, 100);
}

#[test]
fn a_command_keeps_its_output_and_the_view_is_no_part_of_it() {
    needs_root!();
    let program = Subject::build("two_loops.c", &[]);
    let options = ["--without", "block", "--live", "profile", "--segment", "200ms"];
    let tape = Recorder::run(&[&options[..], &["--", program.path(), "600", "3", "1"]].concat());
    assert!(tape.status.success() && tape.stdout.trim().parse::<f64>().is_ok(), "{}", tape.stdout);
    assert!(tape.stderr.lines().any(|line| line.ends_with("  first")), "{}", tape.stderr);
    assert!(tape.stderr.lines().last().unwrap().contains("iotape report"), "{}", tape.stderr);
    assert!(tape.rows("cpu").iter().all(|row| row["comm"] != "iotape"));
}

#[test]
fn the_other_views_show_the_commands_io() {
    needs_root!();
    let disk = FaultDisk::new(8 * MIB);
    disk.service_time(millis(2));
    let input = format!("if={}", disk.path());
    for (view, title) in [("latency", "Latency: total time"), ("waits", "Time blocked on storage")]
    {
        let read = ["--", "dd", &input, "of=/dev/null", "iflag=direct", "count=50"];
        let tape = Recorder::run(&[&["--disk", disk.name(), "--live", view], &read[..]].concat());
        assert!(tape.status.success() && tape.stderr.contains(title), "{}", tape.stderr);
    }
}

#[test]
fn the_view_runs_as_the_owner_and_dies_with_the_recorder() {
    needs_root!();
    let (folder, tape) = shared_folder();
    let viewers = || {
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let ours = processes.filter(|it| fs::read_link(it.join("cwd")).is_ok_and(|it| it == *tape));
        Vec::from_iter(ours.filter_map(|it| fs::read_to_string(it.join("status")).ok()))
    };
    let disk = ScratchDisk::new(8 * MIB);
    let options = ["-o", &tape, "--disk", disk.name(), "--user", "nobody", "--live", "top"];
    let mut recorder = Child::spawn(recorder(&options).current_dir(&folder));
    wait_until("the view runs as nobody", || {
        let uid = format!("Uid:\t{NOBODY}\t{NOBODY}");
        viewers().iter().any(|it| it.starts_with("Name:\tiotape\n") && it.contains(&uid))
    });
    recorder.signal(Signal::SIGKILL);
    wait_until("the view is gone", || viewers().is_empty());
}

#[test]
fn without_the_analyzer_it_shows_a_way_over_ssh_that_works() {
    needs_root!();
    let (disk, (folder, tape)) = (ScratchDisk::new(8 * MIB), shared_folder());
    let refusal = finish(&mut copied_to(folder.path(), &["-o", &tape, "--live", "top"]));
    assert_refused(&refusal, 2, &["neither beside this program nor on PATH"]);
    assert!(!fs::exists(&tape).unwrap());

    let advice = &refusal.stderr[refusal.stderr.find("ssh HOST").unwrap()..];
    let line = format!(
        "set -o pipefail; iotape() {{ {} \"$@\"; }}
         ssh() {{ shift 3; $record \"$@\" --disk {1} -- \\
           sh -c 'sleep 1.2; dd if={1} of=/dev/null iflag=direct count=8'; }}
         {advice}",
        program("iotape").display(),
        disk.path(),
    );
    let printed = run(script(&line).current_dir(&folder));
    let kept = iotape(&["top", &format!("{}/HOST.tar", folder.path().display())]).success().stdout;
    let ios = ios_of("dd", &kept);
    assert!(ios > 0 && ios_of("dd", &printed) == ios, "{printed}{kept}");
}

#[test]
fn what_cannot_work_or_be_trusted_is_refused_before_recording() {
    needs_root!();
    let (folder, tape) = shared_folder();
    let refusal = finish(&mut recorder(&["-o", "-", "--live", "top"]));
    assert_refused(&refusal, 2, &["needs a folder", "iotape top - --follow"]);
    let refusal = finish(&mut recorder(&["-o", &tape, "--live", "profile", "--without", "cpu"]));
    assert_refused(&refusal, 2, &["--without cpu"]);

    let planted = folder.path().join("iotape");
    fs::write(&planted, "").unwrap();
    for (folder_mode, mode, uid) in [(0o777, 0o755, 0), (0o755, 0o757, 0), (0o1777, 0o755, NOBODY)]
    {
        fs::set_permissions(&folder, fs::Permissions::from_mode(folder_mode)).unwrap();
        fs::set_permissions(&planted, fs::Permissions::from_mode(mode)).unwrap();
        chown(&planted, Some(uid), None).unwrap();
        let options = ["-o", &tape, "--live", "top", "--pid", "2147483647"];
        assert_refused(&finish(&mut copied_to(folder.path(), &options)), 2, &["another user"]);
    }
    assert!(!fs::exists(&tape).unwrap());
}
