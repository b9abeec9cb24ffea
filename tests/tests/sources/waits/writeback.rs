//! Writeback belongs to whoever dirtied the pages.

use iotape_tests::*;
use serde_json::json;

use super::{record, sh};

#[test]
fn on_every_kernel_top_shows_who_dirtied_a_file_and_not_the_kworker() {
    needs_root!();
    for kind in Mount::KINDS {
        let disk = ScratchDisk::new(320 * MIB);
        let (filesystem, job) =
            (Mount::of_kind(kind, disk.path()), Confinement::new("job", Limit::Iops(1)));
        let backup = filesystem.path().join("backup.tar");
        let recorder = record(&disk, &[]);
        run(job.command("tar").arg("cf").arg(&backup).args(["-C", "/usr/bin", "bash"]));
        run(&mut sh("exec sync -f .", filesystem.path()));
        let tape = recorder.stop();

        let top = iotape_json(&["top", tape.path(), "--by", "comm,cgroup,file", "--sort", "bytes"]);
        let first = &top["rows"][0];
        assert_eq!(
            json!([first["comm"], first["cgroup"], first["file"]]),
            json!(["tar", job.path, backup]),
            "{kind}"
        );
        let pages = backup.metadata().unwrap().len().next_multiple_of(4096);
        tape.skips().assert_sum(first["written_bytes"].as_u64().unwrap(), pages);
        assert!(tape.rows("block").iter().any(|it| it["comm"] == "tar" && it["writeback"] == true));
    }
}
