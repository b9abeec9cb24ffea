//! The recorder away from the machine that built it.

use std::fs;
use std::process::Command;

use iotape_tests::*;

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
fn the_static_recorder_runs_on_linux_5_10_from_an_empty_root() {
    // `make dist` links the same way, and takes minutes longer to optimise.
    let profile = std::env::var("IOTAPE_STATIC_PROFILE").unwrap_or("dev".into());
    let recorder = run(Command::new(checkout().join("scripts/build-static")).arg(profile));
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "mkdir -p /tmp/root/proc /tmp/root/sys; cp {} /tmp/root
         mount -t proc none /tmp/root/proc; mount -t sysfs none /tmp/root/sys
         chroot /tmp/root /iotape-record -o /x.tape --disk $GUEST_NVME & recorder=$!
         until [ -e /tmp/root/x.tape/manifest.json ]; do kill -0 $recorder; sleep 0.1; done
         dd if=/dev/$GUEST_NVME of=/dev/null iflag=direct bs=4k count=100
         kill $recorder; wait $recorder; cp -r /tmp/root/x.tape $GUEST_DIR",
        recorder.trim()
    );
    run(guest::command("5.10").env("GUEST_DIR", folder.path()).args(["bash", "-euc", &script]));
    let rows = read_table::<Request>(&format!("{}/x.tape", folder.path().display()), "block");
    assert_eq!(rows.iter().filter(|row| row.is_from("dd") && row.state == "done").count(), 100);
}
