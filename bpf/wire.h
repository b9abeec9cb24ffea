// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The types that the programs of every source share with the recorder. `cargo build` generates the
// Rust side.
#pragma once

#include "kernel.h"

#define MAX_PIDS 64
#define MAX_FRAMES 127
#define TITLE_BYTES 96

// Why an event has no row, or a fault that cost no row. The recorder's `drop_kind` says which.
enum tally_cause {
	TALLY_FILTERED,
	TALLY_RING_FULL,
	TALLY_STATE_FULL,
	TALLY_MISSED_COMPLETION,
	TALLY_STATE_NOT_STORED,
	TALLY_STATE_NOT_DELETED,
	TALLY_NOTE_NOT_STORED,
	TALLY_CHAIN_TOO_LONG,
	TALLY_NOWAIT_REFUSED,
	TALLY_BIO_REJECTED,
	TALLY_STACK_NOT_TAKEN,
	TALLY_MISSED_SWITCH,
	TALLY_TOO_DEEP,
	TALLY_LATE_PROBE,
	TALLY_CAUSES,
};

struct tally_key {
	// The disk's key. 0 if the count concerns no disk, or the map had no room for another
	// entry.
	u32 disk;
	u16 cause;
	// A request's op, kept because diskstats does not count every op. Where several sources share
	// their programs, the channel of the one that the count concerns, or 0 for none in particular.
	u16 op;
};

struct tally {
	u64 events;
	u64 sectors;
};

struct task_filter {
	u32 pid_count;
	// IDs in the recorder's PID namespace.
	u32 pids[MAX_PIDS];
	u32 by_cgroup;
	// The cgroup's inode number in the v1 blkio hierarchy and in v2, or 0.
	u64 cgroup_v1;
	u64 cgroup_v2;
};

// The running service that --target names: a process in the recorder's PID namespace, or a cgroup
// as in a task_filter. What it is not is 0.
struct target {
	u64 pid;
	u64 cgroup_v1;
	u64 cgroup_v2;
};

struct common_settings {
	struct task_filter task_filter;
	struct target target;
	u64 page_bytes;
	// The recorder drains on a timer, and is woken early only by a ring that fills past this.
	u32 ring_wake_bytes;
	u32 stack_wake_bytes;
	u16 ring_count;
	// 2 to this power of CPUs share a ring.
	u16 ring_shift;
	// Only COMMAND's threads are followed, or the target's.
	u16 follows_command;
	u16 with_stacks;
	u32 with_files;
	u32 with_waits;
};

// Begins each record of a source that follows threads.
struct thread_ref {
	u64 comm[2];
	u32 pid;
	u32 tid;
	// The key of the cgroup's note, or 0.
	u32 cgroup;
	// Where the probe ran.
	u32 cpu;
};

// What a frame's CFA, which is the stack pointer of its caller, is an offset from.
enum cfa_base { CFA_NONE, CFA_SP, CFA_BP };

// How to get from a frame to its caller. The return address lies just below the CFA.
struct unwind_rule {
	enum cfa_base base;
	s32 cfa_offset;
	// Where the caller's frame pointer is saved, from the CFA, or 0 if it is still in its register.
	s32 bp_offset;
};

// One captured stack. The record is cut after the last address in use, unless it is followed by a
// copy of the stack's pages, from the one that holds `sp`.
struct stack_record {
	u64 id;
	u64 time;
	// Tells one exec of one process from all others, if its frames were unwound by rules. With an
	// address, it makes the key of a rule.
	u64 program;
	// The registers of the last frame, if that has no rule yet, and where the stack ends. Otherwise
	// `sp` is 0.
	u64 sp;
	u64 bp;
	u64 end;
	// IDs in the recorder's PID namespace, or 0. A thread is given if it is blocked, and its stack is
	// left for the recorder to copy.
	u32 pid;
	u32 blocked_tid;
	u32 kernel_frames;
	u32 user_frames;
	// The kernel frames and then the user frames, each innermost first.
	u64 addresses[2 * MAX_FRAMES];
};

struct task_note {
	u64 started;
	u32 ppid;
	u32 ns_pid;
	u32 pid_ns;
	u16 in_command;
	u16 kernel;
	u8 comm[16];
	// The start of argv[0]. It may hold secrets, so the recorder keeps only a role that it knows.
	u8 title[TITLE_BYTES];
};

// One component of a cgroup's or a file's path.
struct name_note {
	// The key of the parent component, or 0 at the root.
	u64 parent;
	u64 inode;
	u64 device;
	u8 name[256];
};
