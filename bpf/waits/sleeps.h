// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows each uninterruptible or iowait sleep, and each spell of memory reclaim. Which of them are
// waits for storage is for the recorder to decide, from their stacks.
#pragma once

#include "../scheduler/known_stacks.h"
#include "calls.h"
#include "causes.h"
#include "state.h"

struct ring_for_each_cpu waits_rings SEC(".maps");

setting u64 min_wait_ns;

inlined void set_frames(struct wait *wait, long bytes)
{
	wait->frames = bytes > 0 ? (u64)bytes / 8 : 0;
}

inlined u64 run_delay_of(u64 task)
{
	struct task_struct___waits *more = more_of(task);

	return bpf_core_field_exists(more->sched_info) ? BPF_CORE_READ(more, sched_info.run_delay) : 0;
}

// The flags of a sleep in this state, or -1 if it is no wait.
inlined int flags_of_sleep(struct task_struct *task, u32 state)
{
	bool is_uninterruptible = (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;

	if (state && BPF_CORE_READ_BITFIELD(task, in_iowait))
		return is_uninterruptible ? WAIT_IOWAIT : WAIT_IOWAIT | WAIT_INTERRUPTIBLE;
	return is_uninterruptible ? 0 : -1;
}

// Finds the wait's system call, and whether that is the call of the thread's last wait.
inlined bool note_call(struct waiter *waiter, struct task_struct *task, bool follows_last)
{
	struct pt_regs *registers = registers_of(task);
	s64 call = call_of(task, registers);
	enum call_kind kind = kind_of_call(call);
	u64 argument = file_argument(registers, call), hash = hash_call(task, registers, kind, argument);
	bool is_same = follows_last && hash == waiter->call_hash;

	waiter->wait.call = call;
	waiter->call_hash = hash;
	if (!is_same)
		waiter->fd = fd_of_call(task, kind, argument);
	return is_same;
}

// Fills in all that does not depend on how the task was reached.
handler open_wait(struct waiter *waiter, struct task_struct *task, u32 flags)
{
	u64 switches = READ_FIELD(task, nvcsw), now = bpf_ktime_get_ns();
	u32 task_flags = READ_FIELD(task, flags);
	struct wait *wait = &waiter->wait;

	// The registers of io_uring's workers are those of the thread that started them.
	if (task_flags & (PF_IO_WORKER | PF_KTHREAD)) {
		flags |= task_flags & PF_IO_WORKER ? WAIT_OF_IO_WORKER : WAIT_OF_KERNEL_THREAD;
		flags |= task_flags & PF_WQ_WORKER ? WAIT_OF_KWORKER : 0;
		wait->call = CALL_UNKNOWN;
		wait->call_began = now;
		waiter->fd = -1;
	// A call also ends at any sleep that is no wait.
	} else if (!note_call(waiter, task, switches - waiter->voluntary_switches <= !(flags & WAIT_RECLAIM))) {
		wait->call_began = now;
	}
	waiter->voluntary_switches = switches;
	wait->flags = flags;
	wait->woken = wait->file = wait->request.done = 0;
	wait->request.disk = wait->waker_tid = wait->device = wait->waker_device = wait->frames = 0;
	atomic_add(waiting_like(wait->thread.tid), 1);
	wait->blocked = now;
	return 0;
}

// Gives null if the thread is not chosen, or there is no room for it.
inlined struct waiter *begin_wait(struct task_struct *task, u32 flags)
{
	struct thread_ref thread;
	struct waiter *waiter;

	if (!(describe_thread(&thread, task) & VERDICT_CHOSEN))
		return 0;
	waiter = waiter_or_new(address_of(task));
	if (!waiter) {
		count_lost_in(CHANNEL_WAITS, TALLY_STATE_FULL);
		return 0;
	}
	waiter->wait.thread = thread;
	waiter->runtime = READ_FIELD(task, se.sum_exec_runtime);
	open_wait(waiter, task, flags);
	return waiter;
}

inlined void set_file(struct waiter *waiter, u64 task, u64 now)
{
	u64 inode = inode_of_call(task, waiter->fd);

	waiter->wait.file = noted_file(inode, now);
	waiter->wait.device = device_of(inode);
}

inlined bool is_long(struct wait *wait)
{
	return wait->running - wait->blocked >= min_wait_ns || wait->flags & WAIT_START_UNSEEN;
}

handler write_wait(struct waiter *waiter, u64 task)
{
	struct wait *wait = &waiter->wait;

	set_file(waiter, task, wait->running);
	if (!copy_to_ring(&waits_rings, wait, __builtin_offsetof(struct wait, stack) + 8 * wait->frames, sizeof(*wait),
			  common.ring_wake_bytes))
		count_lost_in(CHANNEL_WAITS, TALLY_RING_FULL);
	return 0;
}

// Writes or counts a wait whose `running` is set.
inlined void end_wait(struct waiter *waiter, u64 task)
{
	struct wait *wait = &waiter->wait;

	if (is_long(wait))
		write_wait(waiter, task);
	else
		count_short(CHANNEL_WAITS, wait->running - wait->blocked);
	wait->blocked = 0;
	atomic_add(waiting_like(wait->thread.tid), -1);
}

handler take_stack(struct task_struct *task, struct wait *wait)
{
	set_frames(wait, get_kernel_stack(0, task, wait->call, wait->stack, sizeof(wait->stack)));
	return 0;
}

// A thread's stack is still intact when it is switched in, so only a long sleep pays for one.
inlined void switch_in(struct task_struct *task, struct waiter *waiter)
{
	struct wait *wait = &waiter->wait;

	if (wait->flags & WAIT_RECLAIM)
		return;
	wait->running = bpf_ktime_get_ns();
	if (is_long(wait) && !wait->frames)
		take_stack(task, wait);
	end_wait(waiter, address_of(task));
}

// The kernel skipped the probe when this thread was switched in.
inlined void end_missed_wait(struct task_struct *task, struct waiter *waiter)
{
	struct wait *wait = &waiter->wait;

	wait->running = time_switched_in(task, waiter->runtime, wait->woken ?: wait->blocked);
	end_wait(waiter, address_of(task));
}

handler switch_out(u64 *ctx, u32 flags)
{
	struct task_struct *task = (void *)ctx[1];
	struct waiter *waiter = begin_wait(task, flags);
	struct wait *wait;

	if (!waiter)
		return 0;
	wait = &waiter->wait;
	// The stack of another task leaves out the scheduler's functions, and the kernel counts those
	// of locks among them. So a sleep that may be on a file's lock has its stack taken now.
	if (!(flags & WAIT_IOWAIT) && (wait->call < 0 || kind_of_call(wait->call) != CALL_UNRELATED))
		set_frames(wait, get_kernel_stack(ctx, task, wait->call, wait->stack, sizeof(wait->stack)));
	return 0;
}

// Without prev_state, a sleep that has been ended already no longer shows its kind. It must not end
// the call.
inlined void overlook_switch(u64 task)
{
	struct waiter *waiter = waiter_at(task);

	if (waiter)
		waiter->voluntary_switches++;
}

inlined void waits_on_switch(u64 *ctx, u32 state)
{
	struct task_struct *leaving = (void *)ctx[1], *arriving = (void *)ctx[2];
	struct waiter *waiter = if_waiting(arriving);
	u64 key = address_of(leaving);
	int flags;

	if (waiter)
		switch_in(arriving, waiter);
	waiter = if_waiting(leaving);
	if (rarely(waiter)) {
		// Its sleeps are part of the reclaim.
		if (waiter->wait.flags & WAIT_RECLAIM && !(state & TASK_DEAD))
			return;
		end_missed_wait(leaving, waiter);
	}
	flags = flags_of_sleep(leaving, state);
	if (rarely(state & TASK_DEAD))
		bpf_map_delete_elem(&waits_states, &key);
	else if (flags >= 0)
		switch_out(ctx, flags);
	else if (rarely(state == TASK_WAKING))
		overlook_switch(key);
}

inlined void set_waker(struct waiter *waiter, struct task_struct *waker)
{
	struct wait *wait = &waiter->wait;

	wait->waker_pid = READ_FIELD(waker, tgid);
	wait->waker_tid = READ_FIELD(waker, pid);
	read_comm(wait->waker_comm, waker);
	if (READ_FIELD(waker, flags) & (PF_KTHREAD | PF_IO_WORKER)) {
		wait->flags |= WAIT_WOKEN_BY_KERNEL_THREAD;
	} else if (waiter->fd < 0) {
		// A call such as mkdir shows no file, but whoever held it up was on the same filesystem.
		struct pt_regs *registers = registers_of(waker);
		s64 call = call_of(waker, registers);
		s64 fd = fd_of_call(waker, kind_of_call(call), file_argument(registers, call));

		wait->waker_device = device_of(inode_of_call(address_of(waker), fd));
	}
}

handler note_wake(u64 *ctx, struct waiter *waiter)
{
	struct task_struct *waker = current_task();
	struct wait *wait = &waiter->wait;
	struct request_link *cause;

	if (wait->flags & WAIT_RECLAIM)
		return 0;
	wait->woken = bpf_ktime_get_ns();
	cause = completing(ctx, wait->woken);
	if (READ_FIELD(waker, pid) && is_work_of_current(ctx)) {
		set_waker(waiter, waker);
		cause = cause ?: cause_of_current();
	}
	// A request that was over before the sleep began was not waited for.
	if (cause && cause->done >= wait->blocked)
		waiter->cause = wait->request = *cause;
	return 0;
}

// The kernel skipped the probe when this thread was switched out, or else its state found no room,
// which has been counted.
handler count_missed_wait(u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct request_link *cause = completing(ctx, 0);
	struct thread_ref thread;

	if (cause && cause->disk && waiter_at(address_of(task)) && describe_thread(&thread, task) & VERDICT_CHOSEN)
		count_lost_in(CHANNEL_WAITS, TALLY_MISSED_SWITCH);
	return 0;
}

inlined void waits_on_waking(u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct waiter *waiter;

	if (flags_of_sleep(task, state_of_task(task)) < 0)
		return;
	waiter = if_waiting(task);
	if (waiter)
		note_wake(ctx, waiter);
	// A thread can be woken before it has left its CPU, and may leave it between these tests.
	else if (!is_on_cpu(task) && !if_waiting(task))
		count_missed_wait(ctx);
}

inlined int begin_reclaim(void *ctx)
{
	u64 task = bpf_get_current_task();
	struct waiter *waiter = waiter_at(task);

	if (waiter && waiter->wait.blocked)
		return 0;
	waiter = begin_wait(current_task(), WAIT_RECLAIM);
	if (waiter) {
		waiter->run_delay = run_delay_of(task);
		set_frames(&waiter->wait, bpf_get_stack(ctx, waiter->wait.stack, sizeof(waiter->wait.stack), 0));
	}
	return 0;
}

inlined int end_reclaim(void)
{
	u64 task = bpf_get_current_task();
	struct waiter *waiter = waiter_at(task);

	if (!waiter || !waiter->wait.blocked || !(waiter->wait.flags & WAIT_RECLAIM))
		return 0;
	waiter->wait.running = bpf_ktime_get_ns();
	// The time that it was preempted stands in for the delay after a wake-up.
	waiter->wait.woken = waiter->wait.running - (run_delay_of(task) - waiter->run_delay);
	waiter->voluntary_switches = BPF_CORE_READ((struct task_struct *)task, nvcsw);
	end_wait(waiter, task);
	return 0;
}

// A thread that hangs is never switched in, so its stack and file are read here. One that has no
// wait open fell asleep before the start.
inlined void describe_sleeper(struct task_struct *task)
{
	int flags = flags_of_sleep(task, state_of_task(task));
	struct waiter *waiter = if_waiting(task);
	u64 address = address_of(task);

	if (flags < 0 || is_on_cpu(task))
		return;
	if (!waiter && armed)
		waiter = begin_wait(task, flags | WAIT_START_UNSEEN);
	// After the stop, the thread may have gone on to another sleep.
	if (!waiter || waiter->voluntary_switches != task->nvcsw)
		return;
	if (!waiter->wait.frames)
		set_frames(&waiter->wait, bpf_get_task_stack(task, waiter->wait.stack, sizeof(waiter->wait.stack), 0));
	set_file(waiter, address, bpf_ktime_get_ns());
}
