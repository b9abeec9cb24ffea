// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows the waits for Go's mutexes. A goroutine parks on one of the runtime's semaphores, which are
// futexes that the kernel never sees. So the recorder probes two calls within the runtime.
#pragma once

#include "../stacks.h"
#include "../threads.h"
#include "calls.h"

#define GO_LOCK_CALLS 4

struct go_program {
	// Where `semacquire1` returns to if it was called for a lock, and not for a WaitGroup or a file.
	// Each is counted from its call of `queue`.
	s64 lock_calls[GO_LOCK_CALLS];
};

// By PID. The recorder adds each process that it probes. After the stop, those are left that were alive then.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct go_program);
} go_programs SEC(".maps");

// A sudog is the runtime's entry in a semaphore's queue.
struct go_waiter {
	u64 pid;
	u64 sudog;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct go_waiter);
	__type(value, struct call);
} go_waits SEC(".maps");

// Has the recorder end a process's waits, which nothing will release.
struct go_exit {
	u64 pid;
	u64 time;
};

// Makes the recorder's build generate the type.
const struct go_exit *unused_exit;

// Go passes arguments in ax, bx and cx, and keeps the goroutine in r14.
#if defined(__TARGET_ARCH_x86)
#define GO_REGISTER(name) READ_REGISTER(user_registers(), name)
#else
#define GO_REGISTER(name) 0ULL
#endif

inlined u64 current_goroutine(void)
{
	return id_of(mix(program_of(current_task()), GO_REGISTER(r14)));
}

inlined bool is_for_go_lock(u32 pid)
{
	struct go_program *program = lookup(&go_programs, &pid);
	u64 caller;

	if (!program)
		return false;
	bpf_probe_read_user(&caller, sizeof(caller), (void *)(GO_REGISTER(bp) + sizeof(caller)));
	for (int i = 0; i < GO_LOCK_CALLS; i++)
		if (caller == GO_REGISTER(ip) + program->lock_calls[i])
			return true;
	return false;
}

own_frame int begin_go_wait(struct pt_regs *ctx, const struct thread_ref *thread)
{
	struct go_waiter waiter = { thread->pid, GO_REGISTER(cx) };
	struct call *call;

	bpf_map_update_elem(&go_waits, &waiter, &blank_call, BPF_ANY);
	call = lookup(&go_waits, &waiter);
	if (rarely(!call)) {
		count_lost(TALLY_STATE_FULL);
		return 0;
	}
	call->thread = *thread;
	call->command = SEMACQUIRE;
	call->goroutine = current_goroutine();
	aim(call, bpf_get_current_task(), GO_REGISTER(bx), FUTEX_PRIVATE);
	call->stack = take_stack_by(ctx, 0, true);
	call->began = bpf_ktime_get_ns();
	call->phase = INSIDE;
	return 0;
}

// Writes the wait's row, and then one for the release that ends it.
own_frame int end_go_wait(struct pt_regs *ctx, struct call *call, const struct thread_ref *thread)
{
	u64 stack = take_stack_by(ctx, 0, true);

	call->ended = bpf_ktime_get_ns();
	write_record(call);
	call->thread = *thread;
	call->command = SEMRELEASE;
	call->goroutine = current_goroutine();
	call->stack = stack;
	call->began = call->ended;
	call->value = call->returned = 1;
	write_record(call);
	return 0;
}

// Where `semacquire1` calls (*semaRoot).queue(addr *uint32, s *sudog, lifo bool)
SEC("uprobe")
int go_queue(struct pt_regs *ctx)
{
	struct thread_ref thread;

	if (armed && follow_current(&thread) && is_for_go_lock(thread.pid) && is_sampled())
		begin_go_wait(ctx, &thread);
	return 0;
}

// Where `semrelease1` calls readyWithTime(s *sudog, traceskip int)
SEC("uprobe")
int go_ready(struct pt_regs *ctx)
{
	struct go_waiter waiter = { bpf_get_current_pid_tgid() >> 32, GO_REGISTER(ax) };
	struct call *call = armed ? lookup(&go_waits, &waiter) : 0;
	struct thread_ref thread;

	if (!call)
		return 0;
	follow_current(&thread);
	end_go_wait(ctx, call, &thread);
	bpf_map_delete_elem(&go_waits, &waiter);
	return 0;
}

// Returns whether the process was probed.
inlined bool end_go_program(u32 pid)
{
	struct go_exit exit = { pid, 0 };

	if (!armed || bpf_map_delete_elem(&go_programs, &pid))
		return false;
	exit.time = bpf_ktime_get_ns();
	write_record(&exit);
	return true;
}
