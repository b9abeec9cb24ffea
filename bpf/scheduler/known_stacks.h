// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Takes the kernel stacks of the threads in a switch. Unwinding one costs more than all the rest of a
// row, and most sleeps repeat a few stacks. So each CPU remembers where the return addresses of those
// lay, and a thread that has the same addresses in the same places has the same stack.
//
// This is only for the switch probe, which nothing can interrupt while it uses its CPU's entries.
#pragma once

#include "switch.h"

#define KNOWN_SET_BITS 5
#define KNOWN_WAYS 4
// A deeper stack is always unwound.
#define KNOWN_FRAMES 40
#define SEARCHED_WORDS 512
// The current stack begins with at most this many frames of the probe's own, which lie below its
// context and never differ.
#define PROBE_FRAMES 4
// Stacks that keep displacing each other are learnt no more often than this.
#define RELEARN_NS 100000000

struct known_stack {
	u64 learnt;
	// 0 while the entry is empty.
	u32 frames;
	// The frames before this one are the probe's own.
	u16 first;
	// The frames before this one have been given their places.
	u16 placed;
	// All the kernel's code lies in the top 2 GiB.
	s32 addresses[KNOWN_FRAMES];
	// In words from the innermost end.
	u16 places[KNOWN_FRAMES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, KNOWN_WAYS << KNOWN_SET_BITS);
	__type(key, u32);
	__type(value, struct known_stack);
} known_stacks SEC(".maps");

// The stack in hand. One copy of all its words costs less than a read of each return address.
struct stack_in_hand {
	u64 words[SEARCHED_WORDS];
	u64 addresses[KNOWN_FRAMES];
	u32 length;
	// The first entry of its set.
	u32 set;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct stack_in_hand);
} stack_in_hand SEC(".maps");

inlined struct stack_in_hand *in_hand(void)
{
	u32 zero = 0;

	return lookup(&stack_in_hand, &zero);
}

inlined bool lies_at(struct stack_in_hand *stack, u64 place, s32 address)
{
	return place < stack->length && stack->words[place % SEARCHED_WORDS] == (u64)(s64)address;
}

// Returns the entry's number of frames if it is the stack in hand, and otherwise 0.
//
// A system call may move its stack by a random offset. Only the outermost frame lies beyond that gap,
// and it follows from the next, so its place is never checked.
global u32 recall_from(u32 slot)
{
	struct known_stack *known = lookup(&known_stacks, &slot);
	struct stack_in_hand *stack = in_hand();

	if (!known || !stack)
		return 0;
	for (u32 i = 0; i < KNOWN_FRAMES && i < known->frames; i++) {
		if (i >= known->first && i < known->placed && !lies_at(stack, known->places[i], known->addresses[i]))
			return 0;
		stack->addresses[i] = known->addresses[i];
	}
	return known->frames;
}

// Takes in hand the words from `sp` to `top`, and returns their number of frames if they are known.
global u32 recall_stack(u64 sp, u64 top, u64 key)
{
	struct stack_in_hand *stack = in_hand();
	u64 bytes = top - sp;

	if (!stack)
		return 0;
	if (bytes > sizeof(stack->words))
		bytes = sizeof(stack->words);
	bpf_probe_read_kernel(stack->words, bytes, (void *)sp);
	stack->length = bytes / 8;
	stack->set = KNOWN_WAYS * (mix(0, key) >> (64 - KNOWN_SET_BITS));
	for (u32 way = 0; way < KNOWN_WAYS; way++) {
		u32 frames = recall_from(stack->set + way);

		if (frames)
			return frames;
	}
	return 0;
}

global int place_frame(u32 slot, u32 place, u32 most_skipped)
{
	struct known_stack *known = lookup(&known_stacks, &slot);
	struct stack_in_hand *stack = in_hand();

	if (!known || !stack)
		return 0;
	for (u32 skipped = 0; skipped <= PROBE_FRAMES; skipped++) {
		u64 next = known->placed + skipped;

		if (next + 1 >= known->frames)
			break;
		// Linux 6.12 forgets a bound that is tested before the sum above.
		barrier_var(next);
		if (next >= KNOWN_FRAMES)
			break;
		if (lies_at(stack, place, known->addresses[next])) {
			known->first += skipped;
			known->places[next] = place;
			known->placed = next + 1;
			break;
		}
		if (known->placed || skipped == most_skipped)
			break;
	}
	return 0;
}

// The entry of the set in hand that was learnt longest ago.
global u32 oldest_slot(void)
{
	struct stack_in_hand *stack = in_hand();
	u64 earliest = ~0ULL;
	u32 oldest = 0;

	for (u32 way = 0; stack && way < KNOWN_WAYS; way++) {
		u32 slot = stack->set + way;
		struct known_stack *known = lookup(&known_stacks, &slot);

		if (known && known->learnt < earliest) {
			earliest = known->learnt;
			oldest = stack->set + way;
		}
	}
	return oldest;
}

// Remembers the stack in hand, whose frames have been unwound to `addresses`.
global int learn_stack(u64 addresses, u32 frames, u32 most_skipped)
{
	u32 slot = oldest_slot();
	u64 now = bpf_ktime_get_ns();
	struct known_stack *known = lookup(&known_stacks, &slot);
	struct stack_in_hand *stack = in_hand();

	if (!known || !stack || frames >= KNOWN_FRAMES || now - known->learnt < RELEARN_NS)
		return 0;
	known->learnt = now;
	known->frames = frames;
	known->first = known->placed = 0;
	bpf_probe_read_kernel(stack->addresses, sizeof(stack->addresses), (void *)addresses);
	for (u32 i = 0; i < KNOWN_FRAMES; i++)
		known->addresses[i] = stack->addresses[i];
	for (u32 place = 0; place < SEARCHED_WORDS; place++)
		place_frame(slot, place, most_skipped);
	if (!known->placed || known->placed + 1U != known->frames)
		known->frames = 0;
	return 0;
}

// Does what bpf_get_stack does if given `ctx`, and otherwise what bpf_get_task_stack does. `call` is the
// number of the task's system call, or negative. `addresses` has room for at least KNOWN_FRAMES.
inlined long get_kernel_stack(void *ctx, struct task_struct *task, s64 call, u64 *addresses, u32 room)
{
#if defined(__TARGET_ARCH_x86)
	u64 sp = ctx ? address_of(ctx) : task->thread.sp;
	u64 top = address_of(task->stack) + kernel_stack_bytes() - bpf_core_type_size(struct pt_regs);
	// The depth tells stacks apart, where it is not random.
	u64 frames = recall_stack(sp, top, 2 * (call < 0 ? top - sp + 1024 : (u64)call) + !ctx);
	struct stack_in_hand *stack = in_hand();
	long bytes;

	if (stack && frames) {
		bpf_probe_read_kernel(addresses, sizeof(stack->addresses), stack->addresses);
		return 8 * frames;
	}
	bytes = ctx ? bpf_get_stack(ctx, addresses, room, 0) : bpf_get_task_stack(task, addresses, room, 0);
	learn_stack(address_of(addresses), (u64)bytes / 8, ctx ? PROBE_FRAMES : 0);
	return bytes;
#else
	// Return addresses on the stack may be signed, and would not be found.
	(void)call;
	return ctx ? bpf_get_stack(ctx, addresses, room, 0) : bpf_get_task_stack(task, addresses, room, 0);
#endif
}
