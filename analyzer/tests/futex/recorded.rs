//! Verdicts on real recordings of programs' locks.

use std::path::Path;

use crate::support::{assert_says, iotape};

#[test]
fn an_idle_pool_whose_leader_often_takes_its_lock_again_is_healthy() {
    let report =
        iotape(Path::new("../fixtures/hard/idle-processes.tar.zst"), &["report"]).success();
    assert_says(&report, "lab was healthy");
}
