//! Which cgroup each request is put down to.

use std::fs;

use iotape_tests::pairs::{BufferedJob, Neighbour, compare_counts};
use iotape_tests::*;
use serde_json::json;

use crate::support::*;

fn cgroups_of(rows: &[Request]) -> Vec<Option<&str>> {
    rows.iter().map(|row| row.cgroup.as_deref()).collect()
}

#[test]
fn a_cgroup_that_is_gone_still_has_its_path_container_pod_and_unit() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (id, uid) = ("5a".repeat(32), "2c48913c-b29f-11e7-9350-020968147796");
    let unit = format!("cri-containerd-{id}.scope");
    let mut recorder = Recorder::start(&["--disk", disk.name()]);
    recorder.signal(Signal::SIGSTOP);
    let tree = CgroupTree::in_v2();
    let path = tree.make(&format!("kubepods-pod{}.slice/{unit}", uid.replace('-', "_")));
    tree.run_in(&path, &read_blocks(&disk, 8));
    drop(tree);
    let tape = recorder.stop();

    tape.skips().assert_rows(cgroups_of(&tape.block()), [Some(path.as_str()); 8]);
    assert_eq!(
        tape.rows("cgroups"),
        [json!({"cgroup": path, "container": id, "pod": uid, "unit": unit})]
    );
}

fn filter_takes_the_subtree(tree: &CgroupTree) {
    let disk = ScratchDisk::new(8 * MIB);
    let [chosen, inner, other] = ["db", "db/worker", "dbx"].map(|child| tree.make(child));
    for spelling in [chosen.clone(), format!("{}{chosen}", tree.root)] {
        let (tape, _) = Recorder::around(&disk, &["--cgroup", &spelling], || {
            tree.run_in(&inner, &read_blocks(&disk, 3));
            tree.run_in(&other, &read_blocks(&disk, 10));
        });
        tape.skips().assert_rows(cgroups_of(&tape.block()), [Some(inner.as_str()); 3]);
        assert_eq!(tape.filtered(), 10);
    }
}

#[test]
fn a_cgroup_filter_takes_in_the_subtree() {
    needs_root!();
    filter_takes_the_subtree(&CgroupTree::in_v2());
}

/// Dirties a file from inside a cgroup, has a kernel thread write it back, and returns those rows.
fn written_back(tree: &CgroupTree, cgroup: &str, args: &[&str]) -> Vec<Request> {
    let disk = ScratchDisk::new(64 * MIB);
    let filesystem = Mount::ext4(disk.path());
    let folder = filesystem.path().display();
    let (tape, _) = Recorder::around(&disk, &[args, &["--files"]].concat(), || {
        tree.run_in(
            cgroup,
            &format!("dd if=/dev/zero of={folder}/dirty bs=1M count=2 status=none"),
        );
        sh(&format!("sync -f {folder}"));
    });
    let rows: Vec<_> = tape.block().into_iter().filter(|row| row.file.is_some()).collect();
    assert_eq!(rows.iter().map(|row| row.bytes.unwrap()).sum::<u64>(), 2 * MIB);
    assert!(rows.iter().all(|row| row.is_from("dd")), "{rows:#?}");
    rows
}

#[test]
#[ignore = "needs a guest"]
fn writeback_carries_the_dirtiers_cgroup() {
    let tree = CgroupTree::in_v2();
    let dirtier = tree.make("dirtier");
    sh(&format!(
        "cd {}; echo +io +memory | tee cgroup.subtree_control .{}/cgroup.subtree_control",
        tree.root, tree.path
    ));
    for args in [&[][..], &["--cgroup", &dirtier]] {
        assert!(
            cgroups_of(&written_back(&tree, &dirtier, args))
                .iter()
                .all(|cgroup| *cgroup == Some(&dirtier))
        );
    }
}

#[test]
#[ignore = "needs a guest"]
fn a_commands_own_cgroup_tells_its_writeback_from_a_neighbours() {
    let job = BufferedJob { files: 20, neighbour: Neighbour::Buffered };
    let tape = job.record(&["--sync", "--own-cgroup"]);
    let own = iotape_json(&["top", tape.path(), "--in-command", "--by=disk"]);
    assert_eq!(own["rows"][0]["written_bytes"], job.files * BufferedJob::FILE_BYTES);
    let is_the_neighbours = |row: &Request| {
        let is_data = matches!(row.rwbs.as_str(), "W" | "WS") && row.cgroup.as_deref() == Some("/");
        is_data && !row.comm.as_ref().unwrap().starts_with("jbd2")
    };
    assert!(tape.block().iter().any(is_the_neighbours));

    let alone =
        BufferedJob { neighbour: Neighbour::None, ..job }.record(&["--sync", "--own-cgroup"]);
    assert_eq!(compare_counts(alone.path(), tape.path())["verdict"], "pass");
    let cgroup = &tape.manifest()["options"]["command_cgroup"];
    assert!(!fs::exists(format!("/sys/fs/cgroup{}", cgroup.as_str().unwrap())).unwrap());
}

/// By its name it runs before the tests that turn controllers on at the root.
#[test]
#[ignore = "needs a guest"]
fn a_command_keeps_its_limits_and_the_hierarchy_is_left_as_it_was() {
    let tree = CgroupTree::in_v2();
    let (job, root) = (tree.make("job"), &tree.root);
    let hierarchy = || sh(&format!("cat {root}/cgroup.subtree_control; find {root} -type d"));
    let recorder = program("iotape-record");
    let record = |then: &str| {
        let options = "--without block --own-cgroup --force -o /tmp/own.tape";
        let show = format!("own=$(cut -d: -f3 /proc/self/cgroup); echo $own; {then}");
        tree.run_in(&job, &format!("{} {options} -- sh -c '{show}' || true", recorder.display()))
    };
    let before = hierarchy();
    assert!(!before.contains("memory"), "{before}");
    // A recorder that was killed with its janitor left this behind.
    sh(&format!("echo +io > {root}/cgroup.subtree_control; mkdir {root}/iotape-1-io"));
    assert!(record(&format!("mkdir {root}$own/inner; sleep 3 &")).starts_with("/iotape-"));
    assert_eq!(hierarchy(), before);
    assert!(record("kill -9 $PPID").starts_with("/iotape-"));
    wait_until("the hierarchy is as it was", || hierarchy() == before);

    let folder = format!("{root}{}", tree.path);
    sh(&format!(
        "echo +pids +cpu +memory > {root}/cgroup.subtree_control; echo 77 > {folder}/pids.max"
    ));
    assert!(record(&format!("cat {root}$own/pids.max")).ends_with("-io\n77\n"));
    for (file, limit, none) in [("memory.max", "900M", "max"), ("cpu.max", "900000 100000", "max")]
    {
        fs::write(format!("{folder}/{file}"), limit).unwrap();
        assert_eq!(record("true"), format!("{job}\n"), "{file}");
        fs::write(format!("{folder}/{file}"), none).unwrap();
    }
    sh(&format!("echo -pids -cpu -memory > {root}/cgroup.subtree_control"));
    wait_until("the job is empty", || sh(&format!("cat {root}{job}/cgroup.procs")).is_empty());
}

/// Needs a guest of its own, since blkio can join v1 only while v2 has never used it.
#[test]
#[ignore = "needs a guest"]
fn a_v1_host_names_the_cgroups_of_direct_io_and_of_writeback() {
    sh("mkdir /tmp/blkio; mount -t cgroup -o blkio none /tmp/blkio");
    let tree = CgroupTree::new("/tmp/blkio");
    // First with v2 mounted beside it, and then alone.
    filter_takes_the_subtree(&tree);
    sh("umount /sys/fs/cgroup");
    filter_takes_the_subtree(&tree);
    let dirtier = tree.make("dirtier");
    assert!(cgroups_of(&written_back(&tree, &dirtier, &[])).iter().all(|it| *it == Some(&dirtier)));
}
