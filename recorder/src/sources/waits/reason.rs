//! Tells what a sleep was for, from its kernel stack and how it ended.

use iotape_format::tables::WaitReason::{self, *};

/// What is known of a sleep besides its stack.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    pub is_iowait: bool,
    pub is_reclaim: bool,
    pub is_of_kernel_thread: bool,
    /// The thread is in a call that works on files.
    pub is_in_file_call: bool,
    pub is_woken_by_program: bool,
    pub request: Option<Request>,
}

/// The request that ended a sleep.
#[derive(Clone, Copy)]
pub enum Request {
    Data,
    Flush,
    /// A cgroup's limit held it back for most of the sleep.
    Throttled,
}

/// Each word is the start of a function's name, since compilers add endings and kernels rename them.
const DIRTY_THROTTLING: &str = "balance_dirty_pages";
const MEMORY: &str = "try_to_free_pages try_to_free_mem_cgroup_pages shrink_node reclaim_throttle \
    mem_cgroup_handle_over_high __mem_cgroup_handle_over_high try_to_compact_pages do_swap_page";
const CGROUP_LIMIT: &str =
    "ioc_rqos_throttle blkcg_iolatency_throttle blkcg_maybe_throttle_current";
const QUEUE_FULL: &str = "blk_mq_get_tag wbt_wait rq_qos_wait";
const REMOTE: &str = "nfs_ nfs4_ rpc_ fuse_ cifs_ smb2_ ceph_ p9_ v9fs_";
/// A filesystem's writers hold a per-CPU semaphore, as do these others.
const FROZEN: (&str, &str) =
    ("percpu_rwsem_wait __percpu_down_read", "percpu_down_write cgroup_ ext4_writepages uprobe_");
const JOURNAL: &str = "jbd2_ do_get_write_access start_this_handle wait_transaction_ ext4_fc_commit \
    xlog_ xfs_log_ btrfs_sync_log wait_log_commit btrfs_commit_transaction wait_current_trans \
    wait_for_commit";
const LOCK: &str = "rwsem_down_ down_read down_write mutex_lock __mutex_lock inode_dio_wait \
    __inode_dio_wait xfs_buf_lock";
/// The stack of a thread that fell asleep before the start lacks the functions of `LOCK`, and ends in
/// their caller.
const LOCKER: &str = "ext4_buffered_write_iter ext4_dio_write_ ext4_file_read_iter xfs_ilock \
    btrfs_inode_lock do_truncate filename_create iterate_dir lookup_slow open_last_lookups path_openat";
const PAGE_LOCK: &str = "__folio_lock __lock_page";
const FILESYSTEM: &str = "ext4_ xfs_ btrfs_";
const FLUSH: &str = "blkdev_issue_flush";
/// These wait for requests, but the kernel does not count them as iowait.
const DISK: &str = "__iomap_dio_rw iomap_dio_rw xfs_buf_iowait submit_bio_wait wb_wait_for_completion \
    inode_wait_for_writeback inode_sleep_on_writeback btrfs_start_ordered_extent btrfs_wait_ordered \
    reserve_bytes __reserve_bytes";

const GRACE_PERIOD: &str =
    "synchronize_ __synchronize_ __wait_rcu_gp rcu_barrier blk_mq_freeze_queue_wait";

/// What a stack shows, which is worked out once for each.
#[derive(Clone, Copy, Default)]
pub struct Signs {
    /// A reason that holds whatever the circumstances.
    certain: Option<WaitReason>,
    in_journal: bool,
    on_lock: bool,
    in_locker: bool,
    on_page_lock: bool,
    in_filesystem: bool,
    on_flush: bool,
    on_disk: bool,
    pub is_on_no_request: bool,
}

impl Signs {
    /// `functions` go from the innermost outwards.
    pub fn from_stack(functions: &[&str]) -> Self {
        let is_in = |function: &str, starts: &str| {
            starts.split_ascii_whitespace().any(|start| function.starts_with(start))
        };
        let has = |starts| functions.iter().any(|function| is_in(function, starts));
        let certain = [
            (DirtyThrottling, has(DIRTY_THROTTLING)),
            (Memory, has(MEMORY)),
            (CgroupLimit, has(CGROUP_LIMIT)),
            (QueueFull, has(QUEUE_FULL)),
            (Remote, has(REMOTE)),
            (Frozen, has(FROZEN.0) && !has(FROZEN.1)),
        ];
        Self {
            certain: certain.into_iter().find_map(|(reason, holds)| holds.then_some(reason)),
            in_journal: has(JOURNAL),
            on_lock: has(LOCK),
            in_locker: functions.first().is_some_and(|innermost| is_in(innermost, LOCKER)),
            on_page_lock: has(PAGE_LOCK),
            in_filesystem: has(FILESYSTEM),
            on_flush: has(FLUSH),
            on_disk: has(DISK),
            // A timer or RCU ends these, in a softirq that may just have completed some request.
            is_on_no_request: has(GRACE_PERIOD) || has(DIRTY_THROTTLING),
        }
    }

    /// The first rule that fits decides.
    pub fn reason(self, sleep: Circumstances) -> WaitReason {
        if let Some(reason) = sleep.is_reclaim.then_some(Memory).or(self.certain) {
            return reason;
        }
        // The journal's own thread waits for the disk, and that explains those who wait for it.
        if self.in_journal && !(sleep.is_of_kernel_thread && sleep.is_iowait) {
            return Journal;
        }
        let on_lock = self.on_lock || (self.in_locker && !sleep.is_iowait);
        let on_held_page =
            self.on_page_lock && sleep.is_woken_by_program && sleep.request.is_none();
        if (on_lock && (sleep.is_in_file_call || self.in_filesystem)) || on_held_page {
            return FileLock;
        }
        match sleep.request {
            Some(Request::Throttled) => CgroupLimit,
            Some(Request::Flush) => Flush,
            _ if self.on_flush => Flush,
            Some(Request::Data) => Disk,
            None if self.on_disk || sleep.is_iowait => Disk,
            None => Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_that_a_timer_or_rcu_ends_has_no_request() {
        let has_none = |function| Signs::from_stack(&[function]).is_on_no_request;
        let stacks = ["balance_dirty_pages", "blk_mq_freeze_queue_wait", "folio_wait_bit"];
        assert_eq!(stacks.map(has_none), [true, true, false]);
    }

    #[test]
    fn the_same_functions_mean_different_things_in_different_threads() {
        let call = Circumstances { is_in_file_call: true, ..Circumstances::default() };
        let io = Circumstances { is_iowait: true, ..call };
        let kernel_io = Circumstances { is_of_kernel_thread: true, is_in_file_call: false, ..io };
        let throttled = Circumstances { request: Some(Request::Throttled), ..io };
        for (stack, sleep, reason) in [
            ("jbd2_log_wait_commit ext4_sync_file", call, Journal),
            ("__wait_on_buffer jbd2_journal_commit_transaction", kernel_io, Disk),
            ("rwsem_down_write_slowpath ext4_buffered_write_iter", call, FileLock),
            ("ext4_buffered_write_iter vfs_write", call, FileLock),
            ("rwsem_down_read_slowpath do_user_addr_fault", Circumstances::default(), Other),
            ("percpu_rwsem_wait __percpu_down_read vfs_write", call, Frozen),
            ("percpu_rwsem_wait cgroup_can_fork copy_process", call, Other),
            ("percpu_rwsem_wait percpu_down_write freeze_super", call, Other),
            ("__iomap_dio_rw ext4_file_read_iter", io, Disk),
            ("__iomap_dio_rw ext4_file_read_iter", throttled, CgroupLimit),
            ("balance_dirty_pages.isra.0 fuse_perform_write", io, DirtyThrottling),
            ("folio_wait_bit filemap_read nfs_file_read", io, Remote),
            ("", io, Disk),
        ] {
            let functions = Vec::from_iter(stack.split_whitespace());
            assert_eq!(Signs::from_stack(&functions).reason(sleep), reason, "{stack}");
        }
    }
}
