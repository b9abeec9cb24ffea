// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads a futex call from the registers of a system call.
#pragma once

#include "locks.h"

#if defined(__TARGET_ARCH_x86)
#define NR_FUTEX 202
#define NR_RESTART 219
#define NR_FUTEX_X32 (0x40000000 | NR_FUTEX)
#define REGISTER_NUMBER orig_ax
#define ARGUMENTS(read, regs) \
	{ read(regs, di), read(regs, si), read(regs, dx), read(regs, r10), read(regs, r8) }
#else
#define NR_FUTEX 98
#define NR_RESTART 128
#define NR_FUTEX_X32 0x40000000
#define REGISTER_NUMBER syscallno
#define ARGUMENTS(read, from) \
	{ read(from, orig_x0), read(from, regs[1]), read(from, regs[2]), read(from, regs[3]), read(from, regs[4]) }
#endif
#define NR_FUTEX_32 240
#define NR_FUTEX_32_TIME64 422
#define NR_FUTEX_WAITV 449
#define NR_FUTEX_WAKE 454
#define NR_FUTEX_WAIT 455
#define NR_FUTEX_REQUEUE 456

#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_PRIVATE 0x80

// futex(2)'s own numbers, then the newer calls, and then those of Go's runtime.
enum command {
	WAIT = 0,
	WAKE = 1,
	REQUEUE = 3,
	CMP_REQUEUE = 4,
	WAKE_OP = 5,
	LOCK_PI = 6,
	UNLOCK_PI = 7,
	TRYLOCK_PI = 8,
	WAIT_BITSET = 9,
	WAKE_BITSET = 10,
	WAIT_REQUEUE_PI = 11,
	CMP_REQUEUE_PI = 12,
	LOCK_PI2 = 13,
	FUTEX_WAITV,
	FUTEX_WAKE,
	FUTEX_WAIT,
	FUTEX_REQUEUE,
	SEMACQUIRE,
	SEMRELEASE,
	NO_COMMAND,
};

#define REMOVED_COMMAND 2
#define VALUE_WAITS (1 << WAIT | 1 << WAIT_BITSET | 1 << WAIT_REQUEUE_PI | 1 << FUTEX_WAITV | 1 << FUTEX_WAIT)
#define PI_WAITS (1 << LOCK_PI | 1 << TRYLOCK_PI | 1 << LOCK_PI2)

enum phase { OUTSIDE, INSIDE, NOT_SAMPLED };

// One futex call. Times are on the monotonic clock.
struct call {
	struct thread_ref thread;
	// 0 if the call's entry was not seen.
	u64 began;
	u64 ended;
	// When the thread last returned from a wait for work, or 0.
	u64 polled;
	// The thread's voluntary switches, plus 1, at the end of its last wait. 0 once it has written since.
	u64 switches_at_turn;
	u64 stack;
	// The futex's address, or 0 if it could not be read.
	u64 address;
	// The second futex, or futex_waitv's list.
	u64 address2;
	u64 lock;
	// The object that a Java thread parks on, or 0.
	u64 blocker;
	// An id for the goroutine that made one of Go's calls, or 0.
	u64 goroutine;
	s32 returned;
	// What a wait expects, or how many threads to wake.
	u32 value;
	// For a wait, the futex's value at the return. For WAKE_OP, how many more to wake.
	u32 value2;
	u32 owner_tid;
	s16 priority;
	s16 owner_priority;
	u16 has_value2;
	u16 has_priority;
	enum command command;
	enum phase phase;
};

// One call in this many gets a row.
setting u32 sample;

struct call blank_call;

// A BPF call chain has 512 bytes of stack. So the programs only filter the thread, and leave the
// rest to functions with their own stack frames.
#define own_frame static __noinline

// Sampling is random, since taking every Nth call could alias with a program's periodic behaviour.
inlined bool is_sampled(void)
{
	return sample == 1 || bpf_get_prandom_u32() % sample == 0;
}

// An entry in the lists of the newer calls.
struct listed_futex {
	u64 value;
	u64 address;
	u32 flags;
	u32 reserved;
};

// A cheap first test, which is all that other system calls pay for.
inlined bool may_be_futex(u32 number)
{
	if (number < NR_FUTEX_32_TIME64)
		return number == NR_FUTEX || number == NR_RESTART || number == NR_FUTEX_32;
	return number == NR_FUTEX_32_TIME64 || number == NR_FUTEX_WAITV || number == NR_FUTEX_X32 ||
	       number - NR_FUTEX_WAKE <= NR_FUTEX_REQUEUE - NR_FUTEX_WAKE;
}

// A 32-bit system call has different numbers and registers from those defined above.
inlined bool is_32_bit_call(u64 task, u32 number)
{
	return number == NR_FUTEX_X32 || IS_IN_32_BIT_CALL(BPF_CORE_READ, (struct task_struct *)task);
}

// The number of the futex call that restart_syscall resumes, or 0. The registers still hold its
// arguments. The restart block is a union, but poll and nanosleep never leave this address and such
// flags in it.
inlined u32 resumed_call(u64 task, const u64 *arguments)
{
	u32 command = arguments[1] & FUTEX_COMMAND_MASK;

	if ((u64)BPF_CORE_READ(more_of(task), restart_block.futex.uaddr) != arguments[0] ||
	    BPF_CORE_READ(more_of(task), restart_block.futex.flags) <= 1)
		return 0;
	if ((command == WAIT || command == WAIT_BITSET) &&
	    BPF_CORE_READ(more_of(task), restart_block.futex.val) == (u32)arguments[2])
		return NR_FUTEX;
	return NR_FUTEX_WAIT;
}

inlined u32 command_of(u64 task, u32 number, const u64 *arguments)
{
	u32 command = arguments[1] & FUTEX_COMMAND_MASK;

	if (is_32_bit_call(task, number))
		return NO_COMMAND;
	if (rarely(number == NR_RESTART))
		number = resumed_call(task, arguments);
	if (number == NR_FUTEX)
		return command > LOCK_PI2 || command == REMOVED_COMMAND ? NO_COMMAND : command;
	if (number == NR_FUTEX_WAITV)
		return FUTEX_WAITV;
	return number - NR_FUTEX_WAKE <= NR_FUTEX_REQUEUE - NR_FUTEX_WAKE ? number - NR_FUTEX_WAKE + FUTEX_WAKE : NO_COMMAND;
}

inlined void aim(struct call *call, u64 task, u64 address, u32 flags)
{
	call->address = address;
	call->lock = address ? identify_lock(task, address, flags & FUTEX_PRIVATE) : 0;
}

// A null list reads as zeroes.
inlined void aim_at_listed(struct call *call, u64 task, u64 list, u64 index)
{
	struct listed_futex futex;

	bpf_probe_read_user(&futex, sizeof(futex), (void *)list + index * sizeof(futex));
	call->value = futex.value;
	aim(call, task, futex.address, futex.flags);
}

// Only the current task's memory can be read.
inlined void decode(struct call *call, u64 task, u32 command, const u64 *arguments, bool is_current)
{
	call->command = command;
	call->began = call->stack = call->blocker = call->owner_tid = call->has_priority = call->has_value2 = 0;
	if (command == FUTEX_WAITV || command == FUTEX_REQUEUE) {
		struct listed_futex *list = is_current ? (void *)arguments[0] : 0;

		aim_at_listed(call, task, (u64)list, 0);
		call->address2 = arguments[0];
		if (command == FUTEX_REQUEUE) {
			call->value = arguments[2];
			bpf_probe_read_user(&call->address2, sizeof(call->address2), &list[1].address);
		}
		return;
	}
	call->value = command == FUTEX_WAIT ? arguments[1] : arguments[2];
	call->value2 = arguments[3];
	call->address2 = arguments[4];
	aim(call, task, arguments[0], command > LOCK_PI2 ? arguments[3] : arguments[1]);
}
