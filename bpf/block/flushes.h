// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Tells whether an unfinished bio that flushes first has a request yet. No probe runs between its Q
// and the end of that flush, but until G its submitter cannot leave submit_bio().
#pragma once

#include "../common.h"
#include "wire.h"

// By bio: the task that submitted it. A new flush at the same address replaces the entry.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, u64);
} flushers SEC(".maps");

global int note_flusher(u64 bio)
{
	u64 task = bpf_get_current_task(), *known = lookup(&flushers, &bio);

	// A bio on the stack has the same address at each of a thread's flushes.
	if (!known || *known != task)
		bpf_map_update_elem(&flushers, &bio, &task, BPF_ANY);
	return 0;
}

inlined bool flusher_is_submitting(u64 bio, const struct block_event *event)
{
	struct task_struct **known = lookup(&flushers, &bio), *task;

	if (!known || !(event->opf & REQ_PREFLUSH))
		return false;
	task = *known;
	// The kernel sets bio_list only while a task is inside submit_bio().
	return (u32)BPF_CORE_READ(task, pid) == event->tid && BPF_CORE_READ(task, bio_list);
}
