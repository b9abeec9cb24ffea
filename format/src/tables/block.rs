//! The `block` and `inflight` tables: block I/O requests.

use crate::redaction::Rule::*;
use crate::redaction::{CGROUP, FILE, words};
use crate::schema::row;
use crate::{Table, Text};

/// One row per request, exactly once; on a bio-based device, one per bio.
pub const BLOCK: Table<Block> = Table::new("block");

/// The requests that had been in flight for a second or more when an interval closed, as
/// `unfinished` rows. They are in `block` too, unless the recorder was killed before they ended.
pub const INFLIGHT: Table<Block> = Table::new("inflight");

row! {
    /// A duration that does not apply is 0; one that was not observed is null.
    Block {
        /// When the request entered the block layer (Q), else the first stage seen.
        time_ns: i64 = Varying => Figure,
        /// The kernel's name for the whole disk.
        disk: Text = Repeating => Disk,
        /// No recorded disk lies beneath this one.
        leaf: bool = Repeating => Figure,
        /// An [`Op`](crate::Op).
        op: Text = Repeating => words::OP,
        /// Flags as blkparse spells them.
        rwbs: Text = Repeating => words::RWBS,
        /// The start, in 512-byte sectors from the start of the disk.
        sector: Option<i64> = Varying => Figure,
        /// Null only for a `partial` write whose data had completed before the start.
        bytes: Option<i64> = Repeating => Figure,
        queue_ns: Option<i64> = Varying => Figure,
        device_ns: Option<i64> = Varying => Figure,
        flush_ns: Option<i64> = Varying => Figure,
        bios: Option<i64> = Repeating => Figure,
        /// The submitter at Q or, with `writeback`, the task that dirtied the file. As the host's
        /// root PID namespace numbers it.
        pid: Option<i64> = Repeating => Figure,
        tid: Option<i64> = Repeating => Figure,
        comm: Option<Text> = Repeating => Comm,
        /// The cgroup charged for the I/O.
        cgroup: Option<Text> = Repeating => CGROUP,
        /// 0 or a positive errno.
        error: i64 = Repeating => Figure,
        /// A [`State`](crate::State).
        state: Text = Repeating => words::STATE,
        /// The partition that holds `sector`.
        partition: Option<Text> = Repeating => Disk,
        /// Q to G, where a request was allocated.
        q2g_ns: Option<i64> = Varying => Figure,
        /// G to the first I, where the request was inserted into a queue.
        g2i_ns: Option<i64> = Varying => Figure,
        /// The part of `flush_ns` that came after the data had completed.
        postflush_ns: Option<i64> = Varying => Figure,
        /// The request carries a piece of a bio that was too large for one request.
        split: bool = Repeating => Figure,
        /// How often the driver requeued the request.
        requeues: i64 = Repeating => Figure,
        /// The file behind buffered I/O, if files were recorded.
        file: Option<Text> = Repeating => FILE,
        /// That file's filesystem, as `major:minor`.
        file_device: Option<Text> = Repeating => words::DIGITS,
        inode: Option<i64> = Repeating => Hash,
        /// The id of the submitter's stack in `stacks`, if stacks were recorded.
        stack: Option<i64> = Repeating => Hash,
        /// A kernel thread submitted the request, for the task that the row names.
        writeback: bool = Repeating => Figure,
        /// A cgroup's limit held the request back before `time_ns`, and a kworker then submitted it.
        throttled: bool = Repeating => Figure,
    }
}
