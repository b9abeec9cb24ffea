// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows each futex call from its entry to its return.

#include "stacks.h"
#include "threads.h"

#include "futex/calls.h"
#include "futex/go.h"
#include "futex/java.h"
#include "futex/owners.h"
#include "futex/polls.h"

// Keyed by task address. An entry lasts as long as its thread, which saves an update and a delete
// each time.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct call);
} states SEC(".maps");

u64 calls_32_bit;
// When this grows, the recorder looks again for Java threads and Go programs.
u64 threads_seen;

inlined struct call *new_state(u64 task)
{
	atomic_add(&threads_seen, 1);
	bpf_map_update_elem(&states, &task, &blank_call, BPF_NOEXIST);
	return lookup(&states, &task);
}

inlined void add_priorities(struct call *call, u64 task)
{
	struct task_struct *owner;
	u32 value;

	call->priority = BPF_CORE_READ(more_of(task), prio);
	call->has_priority = true;
	bpf_probe_read_user(&value, sizeof(value), (void *)call->address);
	owner = (void *)find_owner(task, value);
	if (owner) {
		call->owner_tid = BPF_CORE_READ(owner, pid);
		call->owner_priority = BPF_CORE_READ(more_of((u64)owner), normal_prio);
	}
}

inlined void add_java_blocker(struct call *call, u64 task)
{
	u32 owner;

	call->blocker = java_blocker(call->thread.tid);
	owner = call->blocker ? java_lock_owner(call->thread.tid, call->blocker) : 0;
	if (owner)
		call->owner_tid = BPF_CORE_READ((struct task_struct *)find_owner(task, owner), pid);
}

own_frame int begin_call(u64 *ctx, const struct thread_ref *thread)
{
	struct pt_regs *registers = (void *)ctx[0];
	u64 task = bpf_get_current_task(), arguments[] = ARGUMENTS(READ_TYPED, registers);
	u32 number = ctx[1], command = command_of(task, number, arguments);
	struct call *call;

	if (rarely(command == NO_COMMAND)) {
		if (number != NR_FUTEX && number != NR_RESTART && is_32_bit_call(task, number))
			atomic_add(&calls_32_bit, 1);
		return 0;
	}
	call = lookup(&states, &task) ?: new_state(task);
	if (rarely(!call)) {
		if (is_sampled())
			count_lost(TALLY_STATE_FULL);
		return 0;
	}
	if (rarely(call->phase == INSIDE && call->began))
		count_lost(TALLY_MISSED_COMPLETION);
	call->phase = NOT_SAMPLED;
	if (!is_sampled())
		return 0;
	call->thread = *thread;
	decode(call, task, command, arguments, true);
	if (1 << command & PI_WAITS)
		add_priorities(call, task);
	else if (1 << command & VALUE_WAITS)
		add_java_blocker(call, task);
	// At a system call's entry, the kernel's frames are always the same.
	call->stack = take_current_stack(ctx, 0);
	call->began = bpf_ktime_get_ns();
	call->phase = INSIDE;
	return 0;
}

SEC("tp_btf/sys_enter")
int on_call(u64 *ctx)
{
	struct thread_ref thread;

	if (may_be_futex(ctx[1]) && armed && follow_current(&thread))
		begin_call(ctx, &thread);
	return 0;
}

// Rebuilds a call at its return, when its entry was not seen. The registers still hold the
// arguments.
own_frame struct call *recover_call(u64 *ctx, const struct thread_ref *thread)
{
	struct pt_regs *registers = (void *)ctx[0];
	u64 task = bpf_get_current_task(), arguments[] = ARGUMENTS(READ_TYPED, registers);
	u32 command = command_of(task, registers->REGISTER_NUMBER, arguments);
	struct call *call;

	// If there is no room for a state, the call was already counted as lost at its entry.
	call = command == NO_COMMAND ? 0 : new_state(task);
	if (!call || !is_sampled())
		return 0;
	call->thread = *thread;
	decode(call, task, command, arguments, true);
	return call;
}

own_frame int end_call(struct call *call, u64 task, s32 returned)
{
	call->ended = bpf_ktime_get_ns();
	call->returned = returned;
	if ((VALUE_WAITS | PI_WAITS) >> (call->command & 31) & 1)
		call->switches_at_turn = switches_so_far();
	if (rarely(call->command == FUTEX_WAITV))
		aim_at_listed(call, task, call->address2, returned > 0 ? returned : 0);
	if (VALUE_WAITS >> (call->command & 31) & 1)
		call->has_value2 = !bpf_probe_read_user(&call->value2, sizeof(call->value2), (void *)call->address);
	write_record(call);
	return 0;
}

own_frame int note_exchange(u64 *ctx, enum exchange exchange)
{
	u64 task = bpf_get_current_task();
	struct call *call = lookup(&states, &task);
	struct thread_ref thread;

	if (!call && exchange == EXCHANGE_POLL && follow_current(&thread))
		call = new_state(task);
	if (!call)
		return 0;
	if (exchange == EXCHANGE_WRITE)
		call->switches_at_turn = 0;
	else if (exchange == EXCHANGE_POLL || got_work(call, exchange, (void *)ctx[0], ctx[1]))
		call->polled = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sys_exit")
int on_return(u64 *ctx)
{
	struct pt_regs *registers = (void *)ctx[0];
	enum exchange exchange = exchange_of(registers->REGISTER_NUMBER);
	struct thread_ref thread;
	struct call *call;
	u64 task;

	if (exchange && armed)
		return note_exchange(ctx, exchange);
	if (!may_be_futex(registers->REGISTER_NUMBER) || !armed)
		return 0;
	task = bpf_get_current_task();
	call = lookup(&states, &task);
	if (!call || call->phase == OUTSIDE)
		call = follow_current(&thread) ? recover_call(ctx, &thread) : 0;
	if (!call)
		return 0;
	if (call->phase != NOT_SAMPLED)
		end_call(call, task, ctx[1]);
	call->phase = OUTSIDE;
	return 0;
}

// A thread that is killed in a wait returns from it first.
SEC("tp_btf/sched_process_exit")
int on_thread_exit(u64 *ctx)
{
	u64 task = address_of((void *)ctx[0]);
	struct call *call = armed ? lookup(&states, &task) : 0;
	u32 tid = bpf_get_current_pid_tgid();

	bpf_map_delete_elem(&java_threads, &tid);
	if (end_go_program(tid))
		atomic_add(&threads_seen, 1);
	if (!call)
		return 0;
	if (call->phase == INSIDE && call->began)
		count_lost(TALLY_MISSED_COMPLETION);
	bpf_map_delete_elem(&states, &task);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(void)
{
	if (end_go_program(bpf_get_current_pid_tgid()))
		atomic_add(&threads_seen, 1);
	return 0;
}

// Scratch space for add_waiter(). It is too large for the stack, and only one thread runs the
// search.
struct call found_waiter;

own_frame int add_waiter(struct task_struct *waiter, struct pt_regs *registers, const struct thread_ref *thread)
{
	u64 task = address_of(waiter), arguments[] = ARGUMENTS(BPF_CORE_READ, registers);
	u32 command = command_of(task, BPF_CORE_READ(registers, REGISTER_NUMBER), arguments);
	struct call *call = &found_waiter;

	if (!(1 << command & (VALUE_WAITS | PI_WAITS)))
		return 0;
	call->thread = *thread;
	decode(call, task, command, arguments, false);
	call->phase = is_sampled() ? INSIDE : NOT_SAMPLED;
	if (call->phase == INSIDE)
		call->stack = blocked_stack(waiter);
	// A thread that already has an entry has been seen by the probes since the start.
	if (bpf_map_update_elem(&states, &task, call, BPF_NOEXIST) && !lookup(&states, &task) && call->phase == INSIDE)
		count_lost(TALLY_STATE_FULL);
	return 0;
}

// Finds the threads that are already waiting, once, just after the start. Otherwise a thread that
// never wakes would go unseen.
SEC("iter/task")
int find_waiters(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct pt_regs *registers;
	struct thread_ref thread;

	if (!task || !task->mm || !(state_of_task(task) & TASK_INTERRUPTIBLE))
		return 0;
	registers = registers_of(task);
	if (may_be_futex(BPF_CORE_READ(registers, REGISTER_NUMBER)) && follow(&thread, task))
		add_waiter(task, registers, &thread);
	return 0;
}

// A thread's IDs: as rows have them, in its own PID namespace, and in the recorder's.
struct listed_thread {
	u64 comm[2];
	u64 is_followed;
	u64 program;
	u64 cpu_ns;
	u32 pid;
	u32 tid;
	u32 own_tid;
	u32 seen_tid;
};

// Makes the recorder's build generate the type.
const struct listed_thread *unused_thread;

// The recorder runs this to find Java threads, Go programs and, at the stop, the owners of locks.
SEC("iter/task")
int list_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	u64 address = address_of(task);
	struct listed_thread thread;
	struct upid *own;
	struct pid *pid;

	if (!task || !task->mm)
		return 0;
	pid = BPF_CORE_READ(task, thread_pid);
	own = pid_at_level(pid, BPF_CORE_READ(pid, level));
	bpf_core_read(thread.comm, sizeof(thread.comm), &task->comm);
	thread.is_followed = !!lookup(&states, &address);
	thread.program = program_of(task);
	thread.cpu_ns = task->se.sum_exec_runtime;
	thread.pid = task->tgid;
	thread.tid = task->pid;
	thread.own_tid = BPF_CORE_READ(own, nr);
	thread.seen_tid = number_seen_by_recorder(task);
	bpf_seq_write(ctx->meta->seq, &thread, sizeof(thread));
	return 0;
}
