// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Notes a task's identity, and tests whether a task matches --pid or is part of COMMAND.
#pragma once

#include "compat.h"
#include "hierarchies.h"
#include "notes.h"
#include "wire.h"

// A process that lies more generations than this beneath COMMAND is not marked as part of it.
#define MAX_GENERATIONS 64

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct task_note);
} task_notes SEC(".maps");

inlined void read_comm(u64 comm[2], struct task_struct *task)
{
	if (has_typed_current_task()) {
		comm[0] = ((u64 *)task->comm)[0];
		comm[1] = ((u64 *)task->comm)[1];
	} else {
		bpf_core_read(comm, 2 * sizeof(*comm), &task->comm);
	}
}

// The recorder's PID as the kernel numbers it, and its PID namespace.
u32 recorder_pid;
u32 recorder_level;
u64 recorder_namespace;

inlined struct upid *pid_at_level(struct pid *pid, u32 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) + level * bpf_core_type_size(struct upid);
}

// The recorder runs this once, in its own context. It is never attached.
SEC("raw_tp")
int identify_recorder(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	u32 level = BPF_CORE_READ(pid, level);
	struct upid *own = pid_at_level(pid, level);

	recorder_pid = bpf_get_current_pid_tgid() >> 32;
	recorder_level = level;
	recorder_namespace = (u64)BPF_CORE_READ(own, ns);
	return 0;
}

// The task's number in the recorder's PID namespace, or 0 if it has none there.
inlined u32 number_seen_by_recorder(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *seen = pid_at_level(pid, recorder_level);

	if (BPF_CORE_READ(pid, level) < recorder_level || (u64)BPF_CORE_READ(seen, ns) != recorder_namespace)
		return 0;
	return BPF_CORE_READ(seen, nr);
}

// The recorder adopts COMMAND's orphans and starts nothing else, so its descendants are COMMAND's
// processes.
inlined bool descends_from_recorder(struct task_struct *task)
{
	for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
		u32 pid;

		task = BPF_CORE_READ(task, real_parent);
		pid = BPF_CORE_READ(task, tgid);
		if (pid == recorder_pid)
			return true;
		if (!pid)
			break;
	}
	return false;
}

inlined bool is_target_or_below(struct task_struct *task)
{
	for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
		u32 pid = number_seen_by_recorder(BPF_CORE_READ(task, group_leader));

		if (!pid || pid == common.target.pid)
			return pid;
		task = BPF_CORE_READ(task, real_parent);
	}
	return false;
}

// A target stands in for COMMAND.
inlined bool is_in_command(struct task_struct *task)
{
	u64 v1 = common.target.cgroup_v1, v2 = common.target.cgroup_v2;

	if (v1 || v2)
		return is_beneath(shown_cgroup(BPF_CORE_READ(task, cgroups)), v1, v2) ||
		       is_beneath(BPF_CORE_READ(task, cgroups, dfl_cgrp), v1, v2);
	return common.target.pid ? is_target_or_below(task) : descends_from_recorder(task);
}

// Only a process's own threads can read its memory, so a note made by another keeps the last title.
inlined void read_title(struct task_note *note, struct task_struct *task, u32 pid)
{
	struct task_note *last;

	if (note->kernel)
		return;
	if (pid == bpf_get_current_pid_tgid() >> 32) {
		bpf_probe_read_user_str(note->title, TITLE_BYTES, (void *)BPF_CORE_READ(task, mm, arg_start));
		return;
	}
	last = lookup(&task_notes, &pid);
	if (last && last->started == note->started)
		bpf_probe_read_kernel(note->title, TITLE_BYTES, last->title);
}

global int note_task(u64 address)
{
	struct task_struct *task = (void *)address;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct pid *pid = BPF_CORE_READ(leader, thread_pid);
	struct upid *own = pid_at_level(pid, BPF_CORE_READ(pid, level));
	u32 key = BPF_CORE_READ(task, tgid);
	struct task_note note = {
		.started = BPF_CORE_READ(leader, start_time),
		.ppid = BPF_CORE_READ(leader, real_parent, tgid),
		.ns_pid = BPF_CORE_READ(own, nr),
		.pid_ns = BPF_CORE_READ(own, ns, ns.inum),
		.in_command = is_in_command(leader),
		.kernel = !!(BPF_CORE_READ(leader, flags) & PF_KTHREAD),
	};

	bpf_core_read_str(note.comm, sizeof(note.comm), &leader->comm);
	read_title(&note, task, key);
	store_note(&task_notes, &key, &note);
	return 0;
}

global int pid_is_chosen(u64 address)
{
	struct task_struct *task = (void *)address;
	u32 thread = number_seen_by_recorder(task);
	u32 process = number_seen_by_recorder(BPF_CORE_READ(task, group_leader));

	for (u32 i = 0; i < MAX_PIDS && i < common.task_filter.pid_count; i++) {
		if (common.task_filter.pids[i] == process || common.task_filter.pids[i] == thread)
			return true;
	}
	return false;
}
