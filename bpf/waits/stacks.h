// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Takes the kernel stack of a thread that is not running. Unwinding it costs more than all the rest
// of a row, and most sleeps repeat a few stacks. So each CPU remembers where the return addresses of
// those lay, and a thread that has the same addresses in the same places has the same stack.
#pragma once

#include "kernel.h"
#include "state.h"

#define KNOWN_STACK_BITS 6
// A deeper stack is always unwound.
#define SEARCHED_WORDS 512
// Stacks that keep displacing each other are learnt no more often than this.
#define RELEARN_NS 100000000

struct known_stack {
	u64 learnt;
	u32 frames;
	// The frames whose places have been found. The entry counts only once that is all of them.
	u32 placed;
	u64 addresses[WAIT_FRAMES];
	// In words from the stack pointer.
	u16 places[WAIT_FRAMES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1 << KNOWN_STACK_BITS);
	__type(key, u32);
	__type(value, struct known_stack);
} known_stacks SEC(".maps");

inlined void set_frames(struct wait *wait, long bytes)
{
	wait->frames = bytes > 0 ? (u64)bytes / 8 : 0;
}

inlined void unwind(struct task_struct *task, struct wait *wait)
{
	set_frames(wait, bpf_get_task_stack(task, wait->stack, sizeof(wait->stack), 0));
}

inlined u64 word_at(u64 sp, u64 place)
{
	u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)(sp + 8 * place));
	return word;
}

// Returns whether the task's wait now has its stack.
global int recall_stack(u64 task, u64 sp, u32 slot)
{
	struct known_stack *known = lookup(&known_stacks, &slot);
	struct waiter *waiter = waiter_at(task);

	if (!known || !waiter || !known->frames || known->placed != known->frames)
		return false;
	for (u32 i = 0; i < WAIT_FRAMES && i < known->frames; i++) {
		if (word_at(sp, known->places[i]) != known->addresses[i])
			return false;
		waiter->wait.stack[i] = known->addresses[i];
	}
	waiter->wait.frames = known->frames;
	return true;
}

// Returns whether there are frames left to place.
global int place_frame(u64 sp, u32 slot, u32 place)
{
	struct known_stack *known = lookup(&known_stacks, &slot);
	u64 next = known ? known->placed : WAIT_FRAMES;

	barrier_var(next);
	if (!known || next >= WAIT_FRAMES || next >= known->frames)
		return false;
	if (word_at(sp, place) == known->addresses[next]) {
		known->places[next] = place;
		known->placed++;
	}
	return true;
}

global int learn_stack(u64 task, u64 sp, u32 slot)
{
	struct known_stack *known = lookup(&known_stacks, &slot);
	struct waiter *waiter = waiter_at(task);

	if (!known || !waiter || waiter->wait.running - known->learnt < RELEARN_NS)
		return 0;
	known->learnt = waiter->wait.running;
	known->frames = waiter->wait.frames;
	known->placed = 0;
	bpf_probe_read_kernel(known->addresses, sizeof(known->addresses), waiter->wait.stack);
	for (u32 place = 0; place < SEARCHED_WORDS && place_frame(sp, slot, place); place++)
		;
	return 0;
}

// Only for the switch probe, which nothing can interrupt while it uses its CPU's entries.
handler take_stack(struct task_struct *task, struct wait *wait)
{
#if defined(__TARGET_ARCH_x86)
	u64 address = address_of(task), sp = BPF_CORE_READ(task, thread.sp);
	u32 slot = mix(mix(0, sp - address_of(task->stack)), wait->call) >> (64 - KNOWN_STACK_BITS);

	if (recall_stack(address, sp, slot))
		return 0;
	unwind(task, wait);
	learn_stack(address, sp, slot);
#else
	// Return addresses on the stack may be signed, and would not be found.
	unwind(task, wait);
#endif
	return 0;
}
