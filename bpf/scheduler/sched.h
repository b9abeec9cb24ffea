// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Measures run-queue delay: follows each thread from when it becomes runnable until it runs.
#pragma once

#include "switch.h"

// One wait for a CPU. Times are on the monotonic clock.
struct delay {
	struct thread_ref thread;
	// When the thread became runnable, or 0 if it is not waiting for a CPU.
	u64 runnable;
	u64 running;
	// The thread that was switched out for this one, or 0 on an idle CPU or if that was not seen.
	u64 ahead_comm[2];
	u64 ahead_ran;
	u32 ahead_tid;
	u16 is_preempted;
	// Whether the thread's switch-in was seen. Some kernels occasionally skip a probe.
	u16 is_running;
};

// Keyed by task address. An entry lasts as long as its thread, which saves an update and a delete
// each time.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct delay);
} sched_states SEC(".maps");

struct ring_for_each_cpu sched_rings SEC(".maps");

inlined struct delay *delay_of(struct task_struct *task)
{
	u64 key = address_of(task);

	return task->pid ? lookup(&sched_states, &key) : 0;
}

inlined void begin_delay(struct task_struct *task, u64 now, bool is_preempted)
{
	struct delay first = {}, *delay;
	u64 key = address_of(task);

	if (!follow(&first.thread, task))
		return;
	first.runnable = now ?: bpf_ktime_get_ns();
	first.is_preempted = is_preempted;
	delay = lookup(&sched_states, &key);
	if (rarely(!delay)) {
		if (bpf_map_update_elem(&sched_states, &key, &first, BPF_NOEXIST))
			count_lost_in(CHANNEL_SCHED, TALLY_STATE_FULL);
		return;
	}
	// A thread that is preempted on its way to sleep can be woken while it is already waiting
	// for a CPU.
	if (!delay->runnable)
		*delay = first;
}

// Returns the current time if it had to read the clock, and otherwise 0.
inlined u64 reach_cpu(struct task_struct *task, struct task_struct *ahead)
{
	struct delay *delay = delay_of(task);

	if (!delay)
		return 0;
	delay->is_running = true;
	if (rarely(!delay->runnable)) {
		if (follow(&delay->thread, task))
			count_lost_in(CHANNEL_SCHED, TALLY_MISSED_SWITCH);
		return 0;
	}
	delay->running = bpf_ktime_get_ns();
	delay->thread.cpu = bpf_get_smp_processor_id();
	delay->ahead_tid = ahead->pid;
	delay->ahead_ran = ahead->se.sum_exec_runtime - ahead->se.prev_sum_exec_runtime;
	delay->ahead_comm[0] = ((u64 *)ahead->comm)[0];
	delay->ahead_comm[1] = ((u64 *)ahead->comm)[1];
	write_record_to(&sched_rings, CHANNEL_SCHED, delay);
	delay->runnable = 0;
	return delay->running;
}

inlined void leave_cpu(struct task_struct *task, u32 state, u64 now)
{
	struct delay *delay = delay_of(task);
	u64 key = address_of(task);

	if (delay) {
		if (rarely(!delay->is_running && delay->runnable)) {
			delay->running = time_switched_in(task, runtime_at_switch_in(task), delay->runnable);
			delay->thread.cpu = bpf_get_smp_processor_id();
			write_record_to(&sched_rings, CHANNEL_SCHED, delay);
		} else if (rarely(!delay->is_running)) {
			count_lost_in(CHANNEL_SCHED, TALLY_MISSED_SWITCH);
		}
		delay->runnable = delay->is_running = 0;
	}
	if (!state)
		begin_delay(task, now, true);
	else if (state & TASK_DEAD)
		bpf_map_delete_elem(&sched_states, &key);
}

handler sched_on_switch(u64 *ctx, u32 state)
{
	struct task_struct *leaving = (void *)ctx[1];

	leave_cpu(leaving, state, reach_cpu((void *)ctx[2], leaving));
	return 0;
}
