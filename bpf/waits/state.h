// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What is kept for each thread that has waited.
#pragma once

#include "../completions.h"
#include "../scheduler/switch.h"

#define WAIT_FRAMES 40

enum wait_flag {
	WAIT_IOWAIT = 1,
	// Only its iowait marks the sleep, as when io_uring waits for any kind of completion.
	WAIT_INTERRUPTIBLE = 2,
	WAIT_OF_KERNEL_THREAD = 4,
	WAIT_OF_IO_WORKER = 8,
	// The thread was reclaiming memory, mostly on its CPU.
	WAIT_RECLAIM = 16,
	// The thread was already asleep at `blocked`.
	WAIT_START_UNSEEN = 32,
	WAIT_WOKEN_BY_KERNEL_THREAD = 64,
	WAIT_OF_KWORKER = 128,
};

// One sleep. Times are on the monotonic clock, and 0 if not seen. The record is cut after the last
// frame.
struct wait {
	struct thread_ref thread;
	u64 blocked;
	u64 woken;
	u64 running;
	// When the first sleep of the same call began.
	u64 call_began;
	// The key of the file's note, or 0.
	u64 file;
	struct request_link request;
	// The waker's fields are 0 unless a thread did the waking.
	u64 waker_comm[2];
	u32 waker_pid;
	u32 waker_tid;
	// The devices of the call's file and of the waker's, or 0.
	u32 device;
	u32 waker_device;
	// The system call's number, CALL_FAULT or CALL_UNKNOWN.
	s32 call;
	u16 flags;
	u16 frames;
	// The kernel stack, innermost first.
	u64 stack[WAIT_FRAMES];
};

struct waiter {
	struct wait wait;
	// The request that the thread last waited for or, in a kworker, that its work follows from.
	struct request_link cause;
	// These are as of the start of `wait`.
	u64 call_hash;
	u64 voluntary_switches;
	u64 runtime;
	u64 run_delay;
	s64 fd;
};

// Keyed by task address. An entry lasts as long as its thread.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct waiter);
} waits_states SEC(".maps");

// Too large for the BPF stack.
const struct waiter blank_waiter = {};

// How many threads are in a wait, by a hash of their IDs. Most switches and wake-ups concern
// no such thread, and this spares them a lookup in the map.
u32 waiting_threads[16384];

inlined u32 *waiting_like(u32 tid)
{
	// Neighbouring IDs get different cache lines, or each wait would cost other CPUs a miss.
	return &waiting_threads[tid * 17 % 16384];
}

inlined struct waiter *waiter_at(u64 task)
{
	return lookup(&waits_states, &task);
}

inlined struct waiter *waiter_or_new(u64 task)
{
	struct waiter *waiter = waiter_at(task);

	if (waiter)
		return waiter;
	bpf_map_update_elem(&waits_states, &task, &blank_waiter, BPF_NOEXIST);
	return waiter_at(task);
}

// The task's state, if it is in a wait.
inlined struct waiter *if_waiting(struct task_struct *task)
{
	struct waiter *waiter = READ_NOW(*waiting_like(task->pid)) ? waiter_at(address_of(task)) : 0;

	return waiter && waiter->wait.blocked ? waiter : 0;
}
