// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the owner of a PI lock. The futex holds the owner's thread ID in the waiter's PID
// namespace.
#pragma once

#include "../tasks.h"
#include "mappings.h"

#define FUTEX_TID_MASK 0x3fffffff

// IDs have 22 bits, and each level of their tree takes 6.
#define PID_TREE_DEPTH 4
#define PID_TREE_SLOTS 64

inlined bool is_tree_node(u64 entry)
{
	return (entry & 3) == 2;
}

// Returns the address of the owner's task_struct, or 0.
global u64 find_owner(u64 waiter, u32 futex_value)
{
	struct task_struct *task = (void *)waiter;
	struct pid *own = BPF_CORE_READ(task, thread_pid);
	struct upid *innermost = pid_at_level(own, BPF_CORE_READ(own, level));
	struct pid_namespace___futex *namespace = (void *)BPF_CORE_READ(innermost, ns);
	u64 entry = (u64)BPF_CORE_READ(namespace, idr.idr_rt.xa_head), tid = futex_value & FUTEX_TID_MASK, link;

	for (int depth = 0; depth < PID_TREE_DEPTH && is_tree_node(entry); depth++) {
		struct xa_node *node = (void *)entry - 2;
		u64 slot = (tid >> (BPF_CORE_READ(node, shift) & 63)) % PID_TREE_SLOTS;

		entry = word_at((u64)node + bpf_core_field_offset(node->slots) + 8 * slot);
	}
	innermost = pid_at_level((void *)entry, BPF_CORE_READ(own, level));
	if (!entry || (u64)BPF_CORE_READ(innermost, nr) != tid)
		return 0;
	link = (u64)BPF_CORE_READ((struct pid___futex *)entry, tasks[0].first);
	return link ? link - bpf_core_field_offset(struct task_struct___futex, pid_links) : 0;
}
