// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Names each process that comes into scope, so that the recorder can open the probes for it.
#pragma once

#include "../threads.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} newcomers SEC(".maps");

bool has_missed_newcomer;

inlined int announce(struct task_struct *task)
{
	struct thread_ref thread;
	u32 id;

	if (!follow(&thread, task))
		return 0;
	id = number_seen_by_recorder((void *)address_of(task));
	if (id && bpf_ringbuf_output(&newcomers, &id, sizeof(id), 0))
		has_missed_newcomer = true;
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *ctx)
{
	struct task_struct *child = (void *)ctx[1];

	// A new thread shares its process's breakpoints.
	return child->pid == child->tgid ? announce(child) : 0;
}

SEC("tp_btf/cgroup_attach_task")
int on_cgroup_attach(u64 *ctx)
{
	return announce((void *)ctx[2]);
}
