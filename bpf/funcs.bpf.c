// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows each call of the chosen functions, from its first instruction to its return.

#include "funcs/budget.h"
#include "funcs/calls.h"
#include "funcs/newcomers.h"

#define MAX_URETPROBES 64
#define ANY_FUNCTION (~0ULL)

setting bool uses_uretprobes;

inlined bool follow_caller(struct thread_ref *thread)
{
	// Skip the recorder: recording its own calls would cause more of them.
	return follow_current(thread) && thread->pid != recorder_pid;
}

inlined int lose_call(struct nest *nest, u64 sp, enum tally_cause cause)
{
	count_lost(cause);
	if (nest && sp > nest->lost_sp)
		nest->lost_sp = sp;
	return 0;
}

// Not inlined, since a BPF call chain has only 512 bytes of stack.
static __noinline int enter(struct thread_ref *thread, struct site *site, u64 sp, u64 return_address)
{
	struct nest *nest = own_nest() ?: new_nest();
	u64 jumpers = site->jumpers;
	struct call *call;

	if (!nest)
		return lose_call(nest, sp, TALLY_STATE_FULL);
	if (nest->depth) {
		if (uses_uretprobes)
			jumpers = return_address == trampoline() ? ANY_FUNCTION : 0;
		close_abandoned(sp, return_address, jumpers);
	}
	if (nest->depth >= (uses_uretprobes ? MAX_URETPROBES : MAX_DEPTH))
		return lose_call(nest, sp, TALLY_TOO_DEEP);
	call = innermost(nest);
	// A loop can begin at a function's first instruction.
	if (call && call->sp == sp && call->function == site->function)
		return 0;
	call = next_call(nest);
	if (!call)
		return lose_call(nest, sp, TALLY_STATE_FULL);
	call->thread = *thread;
	call->left = 0;
	call->sp = sp;
	call->return_address = return_address;
	call->function = site->function;
	call->entered = bpf_ktime_get_ns();
	call->depth = nest->depth++;
	return 0;
}

// Returns whether the return belongs to a call that was seen to begin.
inlined bool leave(struct nest *nest, u64 sp, u64 return_address, u64 now)
{
	bool was_lost = sp <= nest->lost_sp;
	u32 depth;

	if (sp >= nest->lost_sp)
		nest->lost_sp = 0;
	close_abandoned(sp, return_address, ANY_FUNCTION);
	depth = nest->depth;
	close_returning(sp, now);
	return was_lost || nest->depth < depth;
}

inlined void write_partial(struct thread_ref *thread, u32 function, u64 now)
{
	void *ring = own_ring(&rings);
	struct call *call = ring ? bpf_ringbuf_reserve(ring, sizeof(*call), 0) : 0;

	if (!call)
		return count_lost(TALLY_RING_FULL);
	call->thread = *thread;
	call->entered = 0;
	call->left = now;
	call->function = function;
	call->ending = ENDING_RETURN;
	submit(ring, call, sizeof(*call));
}

inlined void reach_return(struct thread_ref *thread, struct site *site, u64 sp, u64 return_address)
{
	u64 now = bpf_ktime_get_ns();
	struct nest *nest = own_nest();

	if (nest && leave(nest, sp, return_address, now))
		return;
	// If there is no room for the thread's nest, its calls were counted as lost at their entry.
	if (!is_removed(site->function) && follow_caller(thread) && (nest || new_nest()))
		write_partial(thread, site->function, now);
}

// The jump may belong to a `switch` or may not be taken, so the call stays open in case its return
// is seen.
inlined void reach_departure(u64 sp, u64 return_address)
{
	struct call *call;

	close_abandoned(sp, return_address, ANY_FUNCTION);
	call = innermost(own_nest());
	if (call && call->sp == sp)
		call->left = bpf_ktime_get_ns();
}

// If a return led to this landing, the return address that it popped is still on the stack.
inlined void reach_landing(u64 sp, u64 address)
{
	u64 now = bpf_ktime_get_ns();
	struct nest *nest = own_nest();

	if (nest && return_address_at(sp) == address)
		leave(nest, sp, address, now);
}

inlined int reach_site(struct pt_regs *registers, u32 lane)
{
	struct site *site = site_reached(registers, lane);
	u64 sp = registers->sp, return_address;
	struct thread_ref thread;

	if (!site)
		return 0;
	if (rarely(!armed)) {
		struct nest *nest = own_nest();

		if (nest && site->roles & (ROLE_RETURN | ROLE_LANDING))
			nest->returned_since_stop = true;
		return 0;
	}
	if (site->roles & ROLE_LANDING)
		reach_landing(sp - POPPED_BY_RETURN, instruction_of(registers));
	return_address = return_address_of(registers);
	if (site->roles & ROLE_ENTRY && !is_removed(site->function) && follow_caller(&thread))
		enter(&thread, site, sp, return_address);
	if (site->roles & ROLE_RETURN)
		reach_return(&thread, site, sp, return_address);
	else if (site->roles & ROLE_DEPARTURE)
		reach_departure(sp, return_address);
	charge(site);
	return 0;
}

inlined int reach_trampoline(struct pt_regs *registers)
{
	u64 now = bpf_ktime_get_ns();
	struct nest *nest = armed ? own_nest() : 0;

	if (nest)
		leave(nest, registers->sp - POPPED_BY_RETURN, 0, now);
	return 0;
}

// To remove some probes, the recorder attaches the remaining ones a second time and then detaches
// the first set. Each set has its own copies of the programs, and one store to `live_set` switches
// between them.
u32 live_set SEC(".data.live_set");

#define PROGRAM(kind, name, set, work)              \
	SEC(kind)                                   \
	int name##_##set(struct pt_regs *registers) \
	{                                           \
		return live_set == set ? work : 0;  \
	}

#define IN_BOTH_SETS(kind, name, work) PROGRAM(kind, name, 0, work) PROGRAM(kind, name, 1, work)
#define LANE(number) IN_BOTH_SETS("uprobe", on_lane##number, reach_site(registers, number))

LANE(0)
LANE(1)
LANE(2)
LANE(3)
LANE(4)
LANE(5)
LANE(6)
LANE(7)
IN_BOTH_SETS("uretprobe", on_trampoline, reach_trampoline(registers))

SEC("tp_btf/sched_process_exit")
int on_exit(void)
{
	struct pt_regs *registers;

	if (!armed || !own_nest())
		return 0;
	if (has_budget)
		count_cpu_time();
	registers = user_registers();
	close_abandoned(BPF_CORE_READ(registers, sp), 0, ANY_FUNCTION);
	forget_thread(ENDING_EXIT);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(void)
{
	if (armed && own_nest())
		forget_thread(ENDING_EXEC);
	return 0;
}
