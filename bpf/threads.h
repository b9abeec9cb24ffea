// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Shared by the sources that follow threads: decides which threads to follow, and writes their
// records.
#pragma once

#include "cgroups.h"
#include "compat.h"
#include "rings.h"
#include "tasks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// Set by the recorder to start or stop every probe at the same moment.
u32 armed SEC(".data.armed");

// A verdict caches the filters' decision on a thread: its cgroup's key in the low 32 bits, and
// these bits above.
#define VERDICT_FOLLOWED (1ULL << 32)
// The thread passes --pid and --cgroup, though it may be no part of a COMMAND that is followed.
#define VERDICT_CHOSEN (1ULL << 33)
#define VERDICT_TAG (~0ULL << 34)

global u64 judge_thread(u64 address)
{
	struct task_struct *task = (void *)address;
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup *shown = shown_cgroup(set);
	bool is_followed = !common.follows_command || is_in_command(task);

	if (!is_followed && !common.with_waits)
		return 0;
	if (common.task_filter.pid_count && !pid_is_chosen(address))
		return 0;
	if (common.task_filter.by_cgroup && !cgroup_is_chosen((u64)shown) &&
	    !cgroup_is_chosen((u64)BPF_CORE_READ(set, dfl_cgrp)))
		return 0;
	note_task(address);
	note_cgroup((u64)shown);
	return VERDICT_CHOSEN | (is_followed ? VERDICT_FOLLOWED : 0) | cgroup_key(BPF_CORE_READ(shown, self.serial_nr));
}

// Fills in the cgroup and CPU, and returns the verdict on the thread. The filters run again
// about once a second, and when the thread's name or cgroups change.
inlined u64 complete_thread(struct thread_ref *thread, u64 task, u64 cgroups)
{
	u64 hash = mix(mix(mix(coarse_time() << 32 | thread->tid, thread->comm[0]), cgroups), 0);
	u64 *recent = recent_note(hash), verdict = READ_NOW(*recent), tag = hash << 12 & VERDICT_TAG;

	// Idle tasks have TID 0, and are never followed.
	if (!thread->tid)
		return 0;
	if (rarely((verdict & VERDICT_TAG) != tag)) {
		verdict = tag | judge_thread(task);
		READ_NOW(*recent) = verdict;
	}
	thread->cgroup = verdict;
	thread->cpu = bpf_get_smp_processor_id();
	return verdict;
}

// Describes the current task or one that a tracepoint passed, and returns the verdict on it.
inlined u64 describe_thread(struct thread_ref *thread, struct task_struct *task)
{
	thread->pid = READ_FIELD(task, tgid);
	thread->tid = READ_FIELD(task, pid);
	read_comm(thread->comm, task);
	return complete_thread(thread, address_of(task), address_of(READ_FIELD(task, cgroups)));
}

inlined bool follow(struct thread_ref *thread, struct task_struct *task)
{
	return describe_thread(thread, task) & VERDICT_FOLLOWED;
}

inlined bool follow_current(struct thread_ref *thread)
{
	return follow(thread, current_task());
}

// Writes `*record`, which begins with a thread_ref, or counts it as lost.
#define write_record_to(rings, channel, record)                                                 \
	do {                                                                                    \
		void *ring = own_ring(rings);                                                   \
		typeof(record) copy = ring ? bpf_ringbuf_reserve(ring, sizeof(*copy), 0) : 0;   \
                                                                                                \
		if (rarely(!copy)) {                                                            \
			count_lost_in(channel, TALLY_RING_FULL);                                \
			break;                                                                  \
		}                                                                               \
		*copy = *(record);                                                              \
		submit(ring, copy, sizeof(*copy));                                              \
	} while (0)

#define write_record(record) write_record_to(&rings, 0, record)
