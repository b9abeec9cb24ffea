//! The ways to name a disk.

use std::os::unix::fs::symlink;

use iotape_tests::*;

use crate::support::*;

#[test]
fn a_disk_is_found_by_name_device_link_or_mount_point() {
    needs_root!();
    let (disk, other) = (ScratchDisk::new(64 * MIB), ScratchDisk::new(8 * MIB));
    let filesystem = Mount::ext4(disk.path());
    let (folder, _) = shared_folder();
    let link = folder.path().join("by-id");
    symlink(disk.path(), &link).unwrap();
    let read_both = format!(
        "for d in {} {}; do dd if=$d of=/dev/null iflag=direct count=8; done",
        disk.path(),
        other.path()
    );
    for word in
        [disk.name(), disk.path(), link.to_str().unwrap(), filesystem.path().to_str().unwrap()]
    {
        let tape = Recorder::run(&["--disk", word, "--", "sh", "-c", &read_both]);
        assert_eq!(tape.manifest()["disks"].as_array().unwrap().len(), 1, "{word}");
        let rows = tape.block();
        assert!(
            rows.iter().all(|row| row.disk == disk.name())
                && rows.iter().any(|row| row.is_from("dd")),
            "{word}"
        );
    }
}

#[test]
fn an_unknown_disk_is_refused_with_the_remedy_and_nothing_is_left_behind() {
    let (_folder, tape) = shared_folder();
    for (word, remedy) in
        [("sdzz", "one of"), ("/dev/sdzz", "one of"), ("", "one of"), ("/proc", "lsblk")]
    {
        assert_refused(&finish(&mut recorder(&["-o", &tape, "--disk", word])), 2, &[word, remedy]);
    }
    assert!(!std::fs::exists(&tape).unwrap());
}
