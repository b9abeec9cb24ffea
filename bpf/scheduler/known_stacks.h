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
#define KNOWN_STACKS (KNOWN_WAYS << KNOWN_SET_BITS)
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
	__uint(max_entries, KNOWN_STACKS);
	__type(key, u32);
	__type(value, struct known_stack);
} known_stacks SEC(".maps");

inlined bool is_at(u64 place, s32 address)
{
	return read_word((void *)place) == (u64)(s64)address;
}

// Whether an entry is the stack from `sp` to `top`.
//
// A system call may move its stack by a random offset. Only the outermost frame lies beyond that gap,
// and it follows from the next, so its place is never checked.
global int is_known_as(u32 slot, u64 sp, u64 top)
{
	struct known_stack *known = lookup(&known_stacks, &slot);

	if (!known || !known->frames)
		return false;
	// Stacks that differ at all mostly differ in the place of an outer frame.
	for (int i = KNOWN_FRAMES - 1; i >= 0; i--) {
		u64 place = sp + 8 * known->places[i];

		if (i >= known->first && i < known->placed && (place >= top || !is_at(place, known->addresses[i])))
			return false;
	}
	return true;
}

// `set` is the first entry of one.
global u32 find_known(u32 set, u64 sp, u64 top)
{
	for (u32 way = 0; way < KNOWN_WAYS; way++) {
		if (is_known_as(set + way, sp, top))
			return set + way;
	}
	return KNOWN_STACKS;
}

global int place_frame(u32 slot, u64 sp, u32 place, u32 most_skipped)
{
	struct known_stack *known = lookup(&known_stacks, &slot);
	u64 word = read_word((void *)sp + 8 * place);

	if (!known)
		return 0;
	for (u32 skipped = 0; skipped <= PROBE_FRAMES; skipped++) {
		u64 next = known->placed + skipped;

		if (next + 1 >= known->frames)
			break;
		// Linux 6.12 forgets a bound that is tested before the sum above.
		barrier_var(next);
		if (next >= KNOWN_FRAMES)
			break;
		if (word == (u64)(s64)known->addresses[next]) {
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

// Finds an entry's frames on the stack from `sp` to `top`, or else empties the entry.
global int place_frames(u32 slot, u64 sp, u64 top, u32 most_skipped)
{
	struct known_stack *known = lookup(&known_stacks, &slot);

	if (!known)
		return 0;
	for (u32 place = 0; place < SEARCHED_WORDS && sp + 8 * place < top; place++)
		place_frame(slot, sp, place, most_skipped);
	if (!known->placed || known->placed + 1U != known->frames)
		known->frames = 0;
	return 0;
}

// The entry of a set that was learnt longest ago.
global u32 oldest_slot(u32 set)
{
	u64 earliest = ~0ULL;
	u32 oldest = 0;

	for (u32 way = 0; way < KNOWN_WAYS; way++) {
		u32 slot = set + way;
		struct known_stack *known = lookup(&known_stacks, &slot);

		if (known && known->learnt < earliest) {
			earliest = known->learnt;
			oldest = set + way;
		}
	}
	return oldest;
}

// Gives the frames that have been unwound to `addresses` an entry, and returns its slot or KNOWN_STACKS.
global u32 store_frames(u32 set, u64 addresses, u32 frames)
{
	u32 slot = oldest_slot(set);
	u64 now = bpf_ktime_get_ns();
	struct known_stack *known = lookup(&known_stacks, &slot);

	if (!known || frames >= KNOWN_FRAMES || now - known->learnt < RELEARN_NS)
		return KNOWN_STACKS;
	known->learnt = now;
	known->frames = frames;
	known->first = known->placed = 0;
	for (u32 i = 0; i < KNOWN_FRAMES; i++)
		known->addresses[i] = read_word((u64 *)addresses + i);
	return slot;
}

// Does what bpf_get_stack does if given `ctx`, and otherwise what bpf_get_task_stack does. `call` is the
// number of the task's system call, or negative. `addresses` has room for at least KNOWN_FRAMES.
inlined long get_kernel_stack(void *ctx, struct task_struct *task, s64 call, u64 *addresses, u32 room)
{
#if defined(__TARGET_ARCH_x86)
	u64 sp = ctx ? address_of(ctx) : task->thread.sp;
	u64 top = address_of(task->stack) + kernel_stack_bytes() - bpf_core_type_size(struct pt_regs);
	// The depth tells stacks apart, where it is not random.
	u64 key = 2 * (call < 0 ? top - sp + 1024 : (u64)call) + !ctx;
	u32 set = KNOWN_WAYS * (mix(0, key) >> (64 - KNOWN_SET_BITS)), slot = find_known(set, sp, top);
	struct known_stack *known = lookup(&known_stacks, &slot);
	long bytes;

	if (known) {
#pragma unroll
		for (u32 i = 0; i < KNOWN_FRAMES; i++)
			addresses[i] = known->addresses[i];
		return 8 * known->frames;
	}
	bytes = ctx ? bpf_get_stack(ctx, addresses, room, 0) : bpf_get_task_stack(task, addresses, room, 0);
	place_frames(store_frames(set, address_of(addresses), (u64)bytes / 8), sp, top, ctx ? PROBE_FRAMES : 0);
	return bytes;
#else
	// Return addresses on the stack may be signed, and would not be found.
	(void)call;
	return ctx ? bpf_get_stack(ctx, addresses, room, 0) : bpf_get_task_stack(task, addresses, room, 0);
#endif
}
