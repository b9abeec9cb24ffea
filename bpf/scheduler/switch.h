// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the sources that share the scheduler's tracepoints have in common.
#pragma once

#include "../threads.h"

// A source's part of a probe. It is not inlined, so that the parts do not add up on the BPF stack.
#define handler static __noinline int

// Tells the sources' tallies apart.
enum channel { CHANNEL_WAITS = 1, CHANNEL_OFFCPU, CHANNEL_SCHED, CHANNELS };

// Linux 5.18 added prev_state, and some distributions have it earlier.
setting bool switch_has_prev_state;

// The state in which the previous task leaves its CPU, or 0 if it can still run.
//
// A waker on another CPU may already have set the task's own field to TASK_WAKING, so prev_state is
// better. But a pending signal keeps a task from sleeping, which some kernels show only in the
// task's field.
inlined u32 state_at_switch(u64 *ctx)
{
	u32 state = ctx[0] ? 0 : state_of_task((void *)ctx[1]);

	if (!switch_has_prev_state || !state)
		return state;
	// Keeps clang from reading an argument that this kernel may not pass.
	return READ_NOW(ctx[3]);
}

// When a task that is leaving its CPU was switched in, for when the kernel skipped the probe then.
// It has run ever since, from a CPU time of `runtime`. CPU time leaves out what a hypervisor stole,
// so the result is late by that much.
inlined u64 time_switched_in(struct task_struct *task, u64 runtime, u64 earliest)
{
	u64 time = bpf_ktime_get_ns() - (task->se.sum_exec_runtime - runtime);

	return time > earliest ? time : earliest;
}

// A task's CPU time when it was last switched in. The scheduler keeps this only for ordinary tasks,
// so time_switched_in() gives a real-time one `earliest`, which is close.
inlined u64 runtime_at_switch_in(struct task_struct *task)
{
	return task->se.prev_sum_exec_runtime;
}

// The sleeps that were too short for a row, by channel.
struct short_sleeps {
	u64 count;
	u64 ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, CHANNELS);
	__type(key, u32);
	__type(value, struct short_sleeps);
} short_sleeps SEC(".maps");

inlined void count_short(u32 channel, u64 ns)
{
	struct short_sleeps *sum = lookup(&short_sleeps, &channel);

	if (sum) {
		sum->count++;
		sum->ns += ns;
	}
}

// Whether the probe runs in task context. If not, an interrupt is running, and the current task is
// not the waker. Interrupts have their own stack, except on x86-64 when they interrupt user code.
inlined bool is_work_of_current(void *ctx)
{
	struct task_struct *task = current_task();

	if (address_of(ctx) - address_of(READ_FIELD(task, stack)) >= kernel_stack_bytes())
		return false;
#if defined(__TARGET_ARCH_x86)
	if (!(READ_FIELD(task, flags) & PF_KTHREAD)) {
		struct pt_regs *registers = registers_of(task);

		return (s64)READ_REGISTER(registers, orig_ax) >= 0;
	}
#endif
	return true;
}

inlined bool is_on_cpu(struct task_struct *task)
{
	return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD(task, on_cpu);
}
