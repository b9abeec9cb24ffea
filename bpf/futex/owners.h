// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the owner of a lock, which holds the owner's thread ID in the waiter's PID namespace.
#pragma once

#include "../tasks.h"
#include "../xarray.h"
#include "mappings.h"

#define FUTEX_TID_MASK 0x3fffffff

// Returns the address of the owner's task_struct, or 0.
global u64 find_owner(u64 waiter, u32 futex_value)
{
	struct task_struct *task = (void *)waiter;
	struct pid *own = BPF_CORE_READ(task, thread_pid);
	struct upid *innermost = pid_at_level(own, BPF_CORE_READ(own, level));
	struct pid_namespace___futex *namespace = (void *)BPF_CORE_READ(innermost, ns);
	u64 tid = futex_value & FUTEX_TID_MASK, link;
	u64 entry = read_xarray(BPF_CORE_READ(namespace, idr.idr_rt.xa_head), tid);

	innermost = pid_at_level((void *)entry, BPF_CORE_READ(own, level));
	if (!entry || (u64)BPF_CORE_READ(innermost, nr) != tid)
		return 0;
	link = (u64)BPF_CORE_READ((struct pid___futex *)entry, tasks[0].first);
	return link ? link - bpf_core_field_offset(struct task_struct___futex, pid_links) : 0;
}
