// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Measures run-queue delay: follows each thread from when it becomes runnable until it runs.

#include "switch.h"
#include "threads.h"

// One wait for a CPU. Times are on the monotonic clock.
struct delay {
	struct thread_ref thread;
	// When the thread became runnable, or 0 if it is not waiting for a CPU.
	u64 runnable;
	u64 running;
	// The thread that was switched out for this one, or 0 on an idle CPU.
	u64 ahead_comm[2];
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
} states SEC(".maps");

inlined struct delay *delay_of(struct task_struct *task)
{
	u64 key = address_of(task);

	return task->pid ? lookup(&states, &key) : 0;
}

inlined void begin_delay(struct task_struct *task, u64 now, bool is_preempted)
{
	struct delay first = {}, *delay;
	u64 key = address_of(task);

	if (!follow(&first.thread, task))
		return;
	first.runnable = now ?: bpf_ktime_get_ns();
	first.is_preempted = is_preempted;
	delay = lookup(&states, &key);
	if (rarely(!delay)) {
		if (bpf_map_update_elem(&states, &key, &first, BPF_NOEXIST))
			count_lost(TALLY_STATE_FULL);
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
			count_lost(TALLY_MISSED_SWITCH);
		return 0;
	}
	delay->running = bpf_ktime_get_ns();
	delay->thread.cpu = bpf_get_smp_processor_id();
	delay->ahead_tid = ahead->pid;
	delay->ahead_comm[0] = ((u64 *)ahead->comm)[0];
	delay->ahead_comm[1] = ((u64 *)ahead->comm)[1];
	write_record(delay);
	delay->runnable = 0;
	return delay->running;
}

inlined void leave_cpu(struct task_struct *task, u32 state, u64 now)
{
	struct delay *delay = delay_of(task);
	u64 key = address_of(task);

	if (delay) {
		if (rarely(!delay->is_running))
			count_lost(TALLY_MISSED_SWITCH);
		delay->runnable = delay->is_running = 0;
	}
	if (!state)
		begin_delay(task, now, true);
	else if (state & TASK_DEAD)
		bpf_map_delete_elem(&states, &key);
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];

	// A thread can be woken before it has left its CPU.
	if (armed && !(bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD(task, on_cpu)))
		begin_delay(task, 0, false);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int on_first_wakeup(u64 *ctx)
{
	if (armed)
		begin_delay((void *)ctx[0], 0, false);
	return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *ctx)
{
	struct task_struct *leaving = (void *)ctx[1];

	if (armed)
		leave_cpu(leaving, state_at_switch(ctx), reach_cpu((void *)ctx[2], leaving));
	return 0;
}
