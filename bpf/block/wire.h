// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The types that the block programs share with the recorder.
#pragma once

#include "../wire.h"

#define DISK_NAME_BYTES 32
#define MAX_PARTITIONS 16

enum tracepoint {
	TP_BIO_QUEUE,
	TP_GETRQ,
	TP_SPLIT,
	TP_RQ_REMAP,
	TP_RQ_INSERT,
	TP_RQ_ISSUE,
	TP_RQ_REQUEUE,
};

struct kernel_facts {
	// A bit for each tracepoint whose first argument is the queue.
	u32 queue_comes_first;
	u32 rqf_flush_seq;
	u32 rqf_io_stat;
	u32 bio_trace_completion;
};

enum event_flag {
	// The event is a bio on a bio-based device.
	EVENT_BIO = 1,
	// The submitting task does not pass the filters.
	EVENT_UNWANTED = 2,
	EVENT_SPLIT = 4,
	// Part of the I/O began before it could be tracked.
	EVENT_START_UNSEEN = 8,
	// The I/O ended at some unknown time after `done`.
	EVENT_END_UNSEEN = 16,
	// Part of the request has completed, so its bios are folded and `sector` and `bytes` are
	// final.
	EVENT_COMPLETING = 32,
	// The request's data completed before it could be tracked, so its size is unknown.
	EVENT_SIZE_UNSEEN = 64,
	// The event has been written or counted, and its state is only a leftover.
	EVENT_SETTLED = 128,
	// A kernel thread submitted the I/O, and the event names the task that had dirtied the file.
	EVENT_WRITEBACK = 256,
	// io.max or blkio.throttle held the bio back before its Q.
	EVENT_THROTTLED = 512,
	// `sector` and `bytes` are those of the whole request, not of this one of its bios.
	EVENT_SIZED_AT_ISSUE = 1024,
	// The kernel skipped the probe at its completion.
	EVENT_COMPLETION_MISSED = 2048,
};

// One bio while it is in flight, and one request once its bios are folded together. A time is on
// the monotonic clock, and 0 if that stage was not seen.
struct block_event {
	u64 queued;
	// It may lie before `queued`, which then counts: see note_allocation().
	u64 allocated;
	u64 inserted;
	u64 issued;
	// In a flush sequence, when its data completed.
	u64 data_done;
	// When the I/O ended. While it is in flight, the address of its request, once that is
	// known.
	u64 done;
	u64 sector;
	// The file's key or the stack's id, whichever is recorded. With both, the key of an
	// origin_note.
	u64 origin;
	// Keys into `disk_notes` and `name_notes`, or 0 if unknown.
	u32 disk;
	u32 cgroup;
	u32 pid;
	u32 tid;
	u64 comm[2];
	u32 bytes;
	// The kernel's op and flags.
	u32 opf;
	u16 bios;
	// A negative errno or a positive blk_status_t, as the kernel gave it.
	s16 error;
	u16 flags;
	u16 requeues;
};

// The common case of block_event in two thirds of the bytes: one bio, followed from Q, with no
// error, requeue, flag or origin. Most of a ring's cost is in bringing its memory into the cache.
struct plain_event {
	u64 queued;
	u64 sector;
	u64 comm[2];
	// Each stage's time since `queued`, plus 1, or 0 if that stage was not seen.
	u32 allocated;
	u32 inserted;
	u32 issued;
	u32 done;
	u32 disk;
	u32 cgroup;
	u32 pid;
	u32 tid;
	u32 bytes;
	u32 opf;
};

// One entry in the table of in-flight I/O. It fills two cache lines.
struct slot {
	// The address of the bio, or of a request that has none. 0 if the slot is free.
	u64 key;
	// How many keys that hash to this slot are in the spill map instead.
	u64 spilled;
	struct block_event event;
};
_Static_assert(sizeof(struct slot) == 128, "a slot is two cache lines");

struct disk_name {
	u8 text[DISK_NAME_BYTES];
};

struct sector_range {
	u64 start;
	u64 end;
};

struct disk_choice {
	// The partitions to keep, up to the first empty range. No ranges means the whole disk.
	struct sector_range partitions[MAX_PARTITIONS];
};

// Holds both a file and a stack, since an event's `origin` has room for only one.
struct origin_note {
	u64 file;
	u64 stack;
};

// A type reaches the generated Rust only through a map or a variable.
struct wire_types {
	struct plain_event plain_event;
	enum tracepoint tracepoint;
	enum event_flag event_flag;
} wire_types;
