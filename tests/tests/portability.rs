//! The recorder away from the machine that built it.

use std::fs;
use std::process::Command;

use iotape_tests::*;

/// `make dist` links the same way, and takes minutes longer to optimise.
fn static_recorder() -> String {
    let profile = std::env::var("IOTAPE_STATIC_PROFILE").unwrap_or("dev".into());
    run(Command::new(checkout().join("scripts/build-static")).arg(profile)).trim().into()
}

#[test]
fn the_bpf_programs_compile_for_arm64() {
    let folder = tempfile::tempdir().unwrap();
    // The build put libbpf's headers here, since the system need not have them.
    let builds = fs::read_dir(program("iotape-record").with_file_name("build")).unwrap();
    let headers = builds
        .map(|build| build.unwrap().path().join("out/include"))
        .find(|headers| headers.join("bpf").exists());
    let sources = fs::read_dir(checkout().join("bpf")).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> =
        sources.filter(|path| path.to_string_lossy().ends_with(".bpf.c")).collect();
    assert!(!sources.is_empty());
    for source in sources {
        let mut clang = Command::new("clang");
        clang.args([
            "-target",
            "bpfel",
            "-D__TARGET_ARCH_arm64",
            "-mcpu=v3",
            "-O2",
            "-g",
            "-Wall",
            "-Wextra",
            "-Werror",
        ]);
        // Without the system's headers, nothing of this machine's architecture can get in.
        clang.arg("-nostdlibinc").arg("-I").arg(headers.as_ref().expect("libbpf's headers"));
        run(clang.arg("-c").arg(source).arg("-o").arg(folder.path().join("arm64.o")));
    }
}

#[test]
fn in_guests_the_static_recorder_runs_on_linux_5_10_from_an_empty_root() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "mkdir -p /tmp/root/proc /tmp/root/sys; cp {} /tmp/root
         mount -t proc none /tmp/root/proc; mount -t sysfs none /tmp/root/sys
         mkdir /tmp/root/etc; echo db:x:77:77::/:/bin/sh > /tmp/root/etc/passwd
         chroot /tmp/root /iotape-record -o /x.tape --disk $GUEST_NVME --user db & recorder=$!
         until [ -e /tmp/root/x.tape/manifest.json ]; do kill -0 $recorder; sleep 0.1; done
         dd if=/dev/$GUEST_NVME of=/dev/null iflag=direct bs=4k count=100
         kill $recorder; wait $recorder; test $(stat -c %u /tmp/root/x.tape) = 77
         cp -r /tmp/root/x.tape $GUEST_DIR",
        static_recorder()
    );
    run(guest::command("5.10").env("GUEST_DIR", folder.path()).args(["bash", "-euc", &script]));
    let rows = read_table::<Request>(&format!("{}/x.tape", folder.path().display()), "block");
    assert_eq!(rows.iter().filter(|row| row.is_from("dd") && row.state == "done").count(), 100);
}

#[test]
fn the_static_recorder_finds_users_of_a_directory_without_loading_its_module() {
    needs_root!();
    let recorder = static_recorder();
    let symbols = run(Command::new("nm").arg(&recorder));
    // Every lookup of a user, a group or a host goes through the first two.
    for loads_modules in ["__nss_lookup", "__nss_lookup_function", "iconv_open"] {
        assert!(
            !symbols.lines().any(|line| line.ends_with(&format!(" {loads_modules}"))),
            "{loads_modules}"
        );
    }

    let module = Subject::build("nss_directory.c", &["-shared", "-fPIC"]);
    let folder = tempfile::tempdir().unwrap();
    fs::copy(module.path(), folder.path().join("libnss_directory.so.2")).unwrap();
    fs::write(folder.path().join("conf"), "passwd: files directory\ngroup: files directory\n")
        .unwrap();
    let script = "mount --bind conf /etc/nsswitch.conf
        for user in remote 54321 daemon; do
            $0 -o $user.tape --without block --user $user -- sh -c 'echo $USER $(id -u) $(id -G)'
        done";
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-euc", script, &recorder]).current_dir(&folder);
    assert_eq!(
        run(command.env("LD_LIBRARY_PATH", folder.path())),
        "remote 54321 54321 54322\nremote 54321 54321 54322\ndaemon 1 1\n"
    );
}

#[test]
fn every_option_works_in_the_static_recorder() {
    needs_root!();
    let (recorder, disk, tree) =
        (static_recorder(), ScratchDisk::new(8 * MIB), CgroupTree::in_v2());
    let (subject, folder) = (Subject::build("calls.c", &[]), tempfile::tempdir().unwrap());
    let server = Child::spawn(Command::new(subject.path()).arg("serve"));
    let (disk, calls, pid, cgroup) = (disk.name(), subject.path(), server.pid(), tree.make("db"));
    let all = "--with stacks,cpu,offcpu,sched,counters,futex,klocks --event sched:sched_switch";
    let runs = [
        format!(
            "--output x.tape --disk {disk} {all} --label a=b --host h --sync --own-cgroup --files \
             --frequency 499 --unwind dwarf --min-offcpu 1us --counters page-faults --sample 2 \
             --func {calls}:tick --func-budget 100% --max-processes 4 --max-cgroups 4 -- {calls} threads"
        ),
        format!(
            "--output x.tape --force --user daemon --disk {disk} --pid {pid} --func {calls}:tick \
             --no-files --min-wait 1ms --uretprobes --only-slower 1ms --duration 200ms --keep 1s --stop-on-latency 1s \
             --max-size 8M --min-free 1M --buffer 1M --backlog 1M --max-inflight 64 --segment 100ms"
        ),
        format!(
            "--output x.tape --force --without block --cgroup {cgroup} --with sched --duration 100ms"
        ),
        format!("--output x.tape --force --disk {disk} --target {pid} --with all --duration 100ms"),
        format!("--output x.tape --force --disk {disk} --live top --duration 100ms"),
        format!(
            "--output x.tape --force --disk {disk} --keep 1s --save-on-latency 1s --max-saves 1 \
             --max-saves-size 1M --on-save true --duration 100ms"
        ),
        format!("--check --disk {disk} --pid {pid}"),
        "--list-events sched:*".into(),
        "--completions bash".into(),
        "--version".into(),
        "--help".into(),
    ];
    // The analyzer, which --live runs, does not lie beside the static recorder.
    let analyzer = program("iotape").with_file_name("");
    let search_path = format!("{}:{}", analyzer.display(), std::env::var("PATH").unwrap());
    let mut help = String::new();
    for options in &runs {
        let mut command = Command::new(&recorder);
        help = run(command.args(options.split(' ')).env("PATH", &search_path).current_dir(&folder));
        iotape(&["report", &format!("{}/x.tape", folder.path().display())]).success();
    }
    let tried = runs.join(" ");
    // An option's description is indented further, and may name the analyzer's options.
    let headings =
        help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let options =
        Vec::from_iter(headings.filter_map(|it| it.split(' ').find(|it| it.starts_with("--"))));
    assert!(options.len() > 40, "{help}");
    for option in options {
        assert!(tried.split(' ').any(|word| word == option), "{option} is not tried");
    }
}
