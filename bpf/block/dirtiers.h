// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Attributes writeback to the task that dirtied the file. The kernel keeps no record of that task,
// and under cgroup v1 none of its cgroup either.
#pragma once

#include "submitter.h"
#include "wire.h"

struct dirtier {
	u64 comm[2];
	u32 pid;
	u32 tid;
	u32 cgroup;
	u32 is_wanted;
};

// The last task to dirty each file, by the address of its address_space. A new file at the same
// address is dirtied before it is written back, which replaces the entry.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct dirtier);
} dirtiers SEC(".maps");

// By a hash of the file: a tag of the file, the tick, and the comm and cgroups of its last dirtier,
// with its ID under --pid. It saves an update of the map for all but a few pages, even where a server's
// processes take turns at its log. An inode's memory is not reused within a tick.
u64 recently_dirtied[1024];

global int store_dirtier(u64 mapping)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup *shown = shown_cgroup(set), *own = BPF_CORE_READ(set, dfl_cgrp);
	struct bio_cgroups cgroups = {
		cgroup_ref((u64)shown, BPF_CORE_READ(shown, self.serial_nr)),
		cgroup_ref((u64)own, BPF_CORE_READ(own, self.serial_nr)),
	};
	u64 pid_tgid = bpf_get_current_pid_tgid();
	struct dirtier dirtier = { .pid = pid_tgid >> 32, .tid = pid_tgid, .cgroup = cgroups.shown.key };

	// A kernel thread only dirties again what another task wrote.
	if (BPF_CORE_READ(task, flags) & PF_KTHREAD)
		return 0;
	bpf_get_current_comm(dirtier.comm, sizeof(dirtier.comm));
	dirtier.is_wanted = is_wanted(pid_tgid, dirtier.comm[0], cgroups, bpf_ktime_get_ns());
	store_note(&dirtiers, &mapping, &dirtier);
	return 0;
}

inlined void note_dirtier(u64 mapping)
{
	struct task_struct *task = current_task();
	u64 hash = mix(0, mapping), *recent = &recently_dirtied[hash >> 54], comm[2], tag;

	read_comm(comm, task);
	tag = mix(mix(mix(hash, comm[0]), comm[1]), address_of(READ_FIELD(task, cgroups)));
	tag = mix(tag, bpf_jiffies64() << 32 | (common.task_filter.pid_count ? READ_FIELD(task, pid) : 0));
	if (mapping && READ_NOW(*recent) != tag) {
		READ_NOW(*recent) = tag;
		store_dirtier(mapping);
	}
}

// For a write that a kernel thread submits.
inlined void attribute_to_dirtier(struct block_event *event, struct inode *inode)
{
	u64 mapping = (u64)READ_HOT(inode, i_mapping);
	struct dirtier *dirtier = lookup(&dirtiers, &mapping);

	if (!dirtier)
		return;
	event->pid = dirtier->pid;
	event->tid = dirtier->tid;
	event->comm[0] = dirtier->comm[0];
	event->comm[1] = dirtier->comm[1];
	event->cgroup = dirtier->cgroup;
	event->flags |= EVENT_WRITEBACK;
	if (dirtier->is_wanted)
		event->flags &= ~EVENT_UNWANTED;
}
