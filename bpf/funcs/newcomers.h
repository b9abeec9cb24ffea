// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reports each process that may need probes opened for it. The recorder opens them.
#pragma once

#include "../threads.h"

#define SIGNAL_GROUP_EXIT 4
#define BINPRM_FLAGS_ENFORCE_NONDUMP 1

enum arrival {
	// The process has inherited whatever probes its parent had.
	ARRIVAL_FORKED,
	ARRIVAL_JOINED_CGROUP,
	// The kernel drops a task's perf events when an exec changes its privileges.
	ARRIVAL_EXECUTED,
	// The thread for which the probes were open may have ended, while its process lives on.
	ARRIVAL_THREAD_ENDED,
};

struct newcomer {
	u64 time;
	// The IDs, in the recorder's PID namespace, of the task and of the process that forked it.
	u32 id;
	u32 forked_by;
	enum arrival arrival;
	u32 unused;
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} newcomers SEC(".maps");

// Makes the recorder's build generate the type.
const struct newcomer *unused_newcomer;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpadded"

struct linux_binprm {
	unsigned int secureexec : 1;
	unsigned int interp_flags;
};

struct signal_struct {
	unsigned int flags;
};

#pragma clang diagnostic pop
#pragma clang attribute pop

inlined bool is_followed(struct task_struct *task)
{
	struct thread_ref thread;

	return follow(&thread, task);
}

global int announce(u64 task, u32 arrival)
{
	struct newcomer newcomer = { bpf_ktime_get_ns(), number_seen_by_recorder((void *)task), 0, arrival, 0 };

	if (arrival == ARRIVAL_FORKED) {
		struct task_struct *parent = (void *)bpf_get_current_task();

		newcomer.forked_by = number_seen_by_recorder(BPF_CORE_READ(parent, group_leader));
	}

	if (newcomer.id && bpf_ringbuf_output(&newcomers, &newcomer, sizeof(newcomer), 0))
		count_lost(TALLY_LATE_PROBE);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *ctx)
{
	struct task_struct *parent = (void *)ctx[0], *child = (void *)ctx[1];

	// A new thread shares its process's breakpoints.
	if (child->pid != child->tgid || !is_followed(child))
		return 0;
	// clone3 can start a child in another cgroup than its parent's.
	if ((common.follows_command && (u32)parent->tgid == recorder_pid) || is_followed(parent))
		return announce(address_of(child), ARRIVAL_FORKED);
	return announce(address_of(child), ARRIVAL_JOINED_CGROUP);
}

SEC("tp_btf/cgroup_attach_task")
int on_cgroup_attach(u64 *ctx)
{
	struct task_struct *task = (void *)ctx[2];

	return is_followed(task) ? announce(address_of(task), ARRIVAL_JOINED_CGROUP) : 0;
}

SEC("tp_btf/sched_process_exec")
int on_unusual_exec(u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct linux_binprm *program = (void *)ctx[2];
	bool has_replaced_leader = (int)ctx[1] != task->pid;
	bool changes_privileges = BPF_CORE_READ_BITFIELD(program, secureexec) ||
				  program->interp_flags & BINPRM_FLAGS_ENFORCE_NONDUMP;

	if ((has_replaced_leader || changes_privileges) && is_followed(task))
		announce(address_of(task), ARRIVAL_EXECUTED);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_thread_end(u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0], *leader = task->group_leader;
	bool has_no_leader = task->pid == task->tgid || !leader->mm;

	if (has_no_leader && !(task->signal->flags & SIGNAL_GROUP_EXIT) && is_followed(task))
		announce(address_of(leader), ARRIVAL_THREAD_ENDED);
	return 0;
}
