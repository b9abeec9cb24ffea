// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows each thread from when it blocks until it runs again.
#pragma once

#include "../stacks.h"
#include "../waits/calls.h"
#include "known_stacks.h"

// One sleep of a thread. Times are on the monotonic clock, and 0 if not seen.
struct sleep {
	struct thread_ref thread;
	u64 blocked;
	u64 woken;
	u64 running;
	u64 stack;
	// The waker's fields are all 0 unless a thread did the waking.
	u64 waker_comm[2];
	u32 waker_pid;
	u32 waker_tid;
	u32 task_state;
	u16 in_iowait;
	// The thread has not been seen on a CPU, so it blocked before the start.
	u16 is_new;
};

// Keyed by task address. An entry lasts as long as its thread, which saves an update and a delete
// each time.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct sleep);
} offcpu_states SEC(".maps");

struct ring_for_each_cpu offcpu_rings SEC(".maps");

setting u64 min_offcpu_ns;

// It is not on the BPF stack, of which a switch's call chain needs nearly all.
struct sleep blank_sleep;

inlined struct sleep *new_sleep(u64 key)
{
	blank_sleep.is_new = true;
	bpf_map_update_elem(&offcpu_states, &key, &blank_sleep, BPF_NOEXIST);
	return lookup(&offcpu_states, &key);
}

inlined long frames_of_leaving(void *ctx, u64 *addresses, u32 room)
{
	return get_kernel_stack(ctx, ((struct task_struct **)ctx)[1], call_of_current(), addresses, room);
}

inlined void write_sleep(struct sleep *sleep, u64 running)
{
	sleep->running = running;
	if (running - sleep->blocked < min_offcpu_ns && !sleep->is_new)
		count_short(CHANNEL_OFFCPU, running - sleep->blocked);
	else
		write_record_to(&offcpu_rings, CHANNEL_OFFCPU, sleep);
}

// The kernel skipped the probe when this thread was last switched in. That is not inlined, for want
// of BPF stack.
handler end_missed_sleep(struct task_struct *task)
{
	u64 key = address_of(task);
	struct sleep *sleep = lookup(&offcpu_states, &key);

	if (sleep && sleep->blocked) {
		u64 earliest = sleep->woken > sleep->blocked ? sleep->woken : sleep->blocked;

		write_sleep(sleep, time_switched_in(task, runtime_at_switch_in(task), earliest));
		sleep->woken = sleep->waker_tid = 0;
	}
	return 0;
}

inlined void begin_sleep(u64 *ctx, struct task_struct *task, u32 state)
{
	u64 key = address_of(task);
	struct thread_ref thread;
	struct sleep *sleep;

	if (state & TASK_DEAD) {
		end_missed_sleep(task);
		bpf_map_delete_elem(&offcpu_states, &key);
		return;
	}
	if (!follow(&thread, task))
		return;
	sleep = lookup(&offcpu_states, &key) ?: new_sleep(key);
	if (!sleep) {
		if (state)
			count_lost_in(CHANNEL_OFFCPU, TALLY_STATE_FULL);
		return;
	}
	if (rarely(sleep->blocked))
		end_missed_sleep(task);
	sleep->is_new = false;
	sleep->blocked = 0;
	if (!state)
		return;
	sleep->thread = thread;
	sleep->task_state = state;
	sleep->in_iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
	sleep->blocked = bpf_ktime_get_ns();
	sleep->stack = take_current_stack(ctx, frames_of_leaving);
}

inlined void end_sleep(struct task_struct *task)
{
	u64 key = address_of(task);
	struct sleep *sleep = task->pid ? lookup(&offcpu_states, &key) : 0;

	if (!sleep)
		return;
	if (sleep->blocked || sleep->is_new)
		write_sleep(sleep, bpf_ktime_get_ns());
	// A wake-up can come just before the switch-out, so the last waker is cleared here, not
	// there.
	sleep->blocked = sleep->woken = sleep->waker_tid = sleep->is_new = 0;
}

handler offcpu_on_switch(u64 *ctx, u32 state)
{
	end_sleep((void *)ctx[2]);
	begin_sleep(ctx, (void *)ctx[1], state);
	return 0;
}

handler offcpu_on_waking(u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0], *waker = current_task();
	u64 key = address_of(task);
	struct thread_ref thread;
	struct sleep *sleep;

	sleep = lookup(&offcpu_states, &key);
	if (!sleep) {
		sleep = follow(&thread, task) ? new_sleep(key) : 0;
		if (!sleep)
			return 0;
		sleep->thread = thread;
		sleep->task_state = state_of_task(task);
		sleep->in_iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
	}
	sleep->woken = bpf_ktime_get_ns();
	sleep->waker_pid = sleep->waker_tid = 0;
	if (READ_FIELD(waker, pid) && is_work_of_current(ctx)) {
		sleep->waker_pid = READ_FIELD(waker, tgid);
		sleep->waker_tid = READ_FIELD(waker, pid);
		read_comm(sleep->waker_comm, waker);
	}
	return 0;
}

// For a thread that was blocked at the start. One that has an entry has been seen by the probes since.
inlined void add_sleeper(struct task_struct *task)
{
	struct sleep sleep = { .is_new = true, .task_state = state_of_task(task) };
	u64 key = address_of(task);

	if (!sleep.task_state || !task->mm || !follow(&sleep.thread, task))
		return;
	sleep.in_iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
	sleep.stack = blocked_stack(task);
	if (bpf_map_update_elem(&offcpu_states, &key, &sleep, BPF_NOEXIST) && !lookup(&offcpu_states, &key))
		count_lost_in(CHANNEL_OFFCPU, TALLY_STATE_FULL);
}
