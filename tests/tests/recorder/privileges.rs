//! What the host must allow, and what is said when it does not.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use iotape_tests::*;

use crate::support::*;

/// Runs a copy of the recorder as nobody, who may not be able to reach the checkout.
fn as_nobody(capabilities: &str, args: &[&str]) -> Finished {
    let (folder, _) = shared_folder();
    let copy = folder.path().join("iotape-record");
    run(Command::new("cp").arg(program("iotape-record")).arg(&copy));
    // As under sudo -u, it starts in a folder that it may not enter.
    let private = tempfile::tempdir().unwrap();
    fs::set_permissions(private.path(), fs::Permissions::from_mode(0o700)).unwrap();
    let mut command = Command::new("setpriv");
    command.current_dir(private.path());
    command.args(["--reuid", "65534", "--regid", "65534", "--clear-groups"]);
    finish(
        command
            .args(["--inh-caps", capabilities, "--ambient-caps", capabilities])
            .arg(copy)
            .args(args),
    )
}

#[test]
fn without_privilege_it_says_what_it_needs() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (_folder, tape) = shared_folder();
    for capabilities in ["-all", "-all,+bpf"] {
        assert_refused(
            &as_nobody(capabilities, &["-o", &tape, "--disk", disk.name()]),
            2,
            &["sudo", "CAP_PERFMON", "--without block"],
        );
    }
    let check = as_nobody("-all", &["--check"]);
    assert!(
        check.status.code() == Some(2) && check.stdout.contains("no: it needs root"),
        "{check:?}"
    );
    assert!(!fs::exists(&tape).unwrap());
}

#[test]
fn two_capabilities_are_enough() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let _load =
        Fio::new(disk.path(), "randread").set("rate_iops", 500).runtime(millis(100_000)).spawn();
    wait_until("the load runs", || disk.stats().reads > 0);
    let (_folder, tape) = shared_folder();
    as_nobody("-all,+bpf,+perfmon", &["-o", &tape, "--disk", disk.name(), "-d", "1s", "--files"])
        .success();
    assert!(
        read_table::<Request>(&tape, "block")
            .iter()
            .any(|row| row.is_from("fio") && row.cgroup.is_some())
    );
    assert_eq!(fs::metadata(&tape).unwrap().uid(), NOBODY);
}

#[test]
fn without_btf_it_says_what_the_kernel_lacks() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (_folder, tape) = shared_folder();
    let hidden =
        format!("mount -t tmpfs none /sys/kernel/btf && $record -o {tape} --disk {}", disk.name());
    let ended = finish(&mut script(&format!("unshare --mount bash -c '{hidden}'")));
    assert_refused(&ended, 2, &["no BTF", "CONFIG_DEBUG_INFO_BTF"]);
}

#[test]
fn check_lists_what_can_be_recorded() {
    needs_root!();
    let listed = run(&mut recorder(&["--check"]));
    let words = Vec::from_iter(listed.split_whitespace().take(6));
    assert_eq!(words, ["block", "yes", "waits", "yes", "system", "yes"]);
}

#[test]
fn every_source_starts_on_384_cpus_with_1024_open_files() {
    needs_root!();
    let (disk, subject) = (ScratchDisk::new(8 * MIB), Subject::build("calls.c", &[]));
    let (folder, tape) = shared_folder();
    let (online, calls) = (folder.path().join("online"), subject.path());
    fs::write(&online, "0-383\n").unwrap();
    // The kernel refuses perf events for CPUs that it lacks, so `cpu` cannot be tried this way.
    let record = format!(
        "mount --bind {} /sys/devices/system/cpu/online; ulimit -n 1024
         $record -o {tape} --disk {} --with stacks,offcpu,sched,counters,futex --func {calls}:tick \
           -- dd if={} of=/dev/null iflag=direct count=7",
        online.display(),
        disk.name(),
        disk.path()
    );
    finish(&mut script(&format!("unshare --mount bash -ec '{record}'"))).success();
    assert_eq!(manifest_in(&tape)["cpus"], 384);
    Skips::of(&tape).assert_count(read_table::<Request>(&tape, "block").len(), 7);
}

#[test]
fn on_384_cpus_the_defaults_take_at_most_192_mib() {
    needs_root!();
    let (disk, (folder, tape)) = (ScratchDisk::new(GIB), shared_folder());
    let online = folder.path().join("online");
    fs::write(&online, "0-383\n").unwrap();
    let record = format!(
        "mount --bind {} /sys/devices/system/cpu/online; exec $record -o {tape} --disk {} --segment 200ms",
        online.display(),
        disk.name()
    );
    let recorder = Child::spawn(&mut script(&format!("exec unshare --mount bash -ec '{record}'")));
    wait_until_armed(&tape);
    Fio::new(disk.path(), "randread").depth(32).ios(100_000).run();
    let mib = (bench::meter::memory_bytes(recorder.pid())
        + bench::meter::per_cpu_bytes(recorder.pid()) * 384)
        / MIB;
    eprintln!("{mib} MiB");
    assert!(mib <= 192 && manifest_in(&tape)["cpus"] == 384, "{mib} MiB");
}

#[test]
fn too_few_open_files_are_named_as_the_cause_and_the_command_keeps_its_own_limit() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let record = |limit: &str| {
        let (_folder, tape) = shared_folder();
        let options = format!("-o {tape} --disk {} --with sched", disk.name());
        finish(&mut script(&format!("ulimit {limit} 32; $record {options} -- sh -c 'ulimit -n'")))
    };
    assert_eq!(record("-Sn").success().stdout, "32\n");
    assert_refused(&record("-n"), 125, &["too many open files", "ulimit -Hn"]);
}
