// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Captures a task's stack, and returns its hash as an id. Each distinct stack goes to the recorder
// through separate rings, about once a second.
#pragma once

#include "notes.h"
#include "tasks.h"
#include "unwind.h"

u64 recently_sent[8192];

global u64 hash_addresses(u32 slot, u32 count)
{
	struct stack_scratch *scratch = lookup(&stack_scratch, &slot);
	u64 hash = count;

	if (!scratch)
		return 0;
	for (u32 i = 0; i < 2 * MAX_FRAMES && i < count; i++)
		hash = mix(hash, scratch->record.addresses[i]);
	return hash;
}

// Positive in a signed column, and never 0.
inlined u64 id_of(u64 hash)
{
	return mix(hash, 0) >> 1 | 1;
}

inlined void stamp(struct stack_record *record, struct task_struct *task)
{
	record->time = bpf_ktime_get_ns();
	record->pid = number_seen_by_recorder(BPF_CORE_READ(task, group_leader));
}

// Returns the stack's id, or 0 if it could not be sent.
global u64 send_stack(u32 slot, u64 owner, u64 address)
{
	struct stack_scratch *scratch = lookup(&stack_scratch, &slot);
	struct task_struct *task = (void *)address;
	struct stack_record *record;
	u64 frames, hash, *recent;

	if (!scratch)
		return 0;
	record = &scratch->record;
	frames = record->kernel_frames + record->user_frames;
	hash = mix(hash_addresses(slot, frames), record->blocked_tid);
	if (record->user_frames)
		hash = mix(hash, record->program ?: program_of(task));
	if (!frames || READ_NOW(scratch->owner) != owner)
		return 0;
	if (record->sp && !record->blocked_tid) {
		// The frames so far do not tell this stack from others.
		stamp(record, task);
		record->id = id_of(mix(hash, record->time) + record->sp);
		if (send_copy(slot))
			return record->id;
		record->sp = 0;
	}
	record->id = id_of(hash);
	hash = mix(record->id, coarse_time());
	recent = &recently_sent[hash >> 51];
	if (READ_NOW(*recent) == hash)
		return record->id;

	stamp(record, task);
	// If the ring is full, an earlier or later copy of this stack may still arrive. The
	// recorder counts the stacks that never do.
	if (copy_to_ring(&stack_rings, record, __builtin_offsetof(struct stack_record, addresses) + 8 * frames,
			 sizeof(*record), common.stack_wake_bytes))
		READ_NOW(*recent) = hash;
	return record->id;
}

// Claims a scratch slot, or returns SCRATCH_SLOTS if all are taken. If two runs claim the same
// slot, they find out by checking its `owner`.
global u32 take_scratch(u64 owner)
{
	for (u32 slot = 0; slot < SCRATCH_SLOTS; slot++) {
		u32 key = slot;
		struct stack_scratch *scratch = lookup(&stack_scratch, &key);

		if (scratch && !READ_NOW(scratch->owner)) {
			READ_NOW(scratch->owner) = owner;
			return slot;
		}
	}
	return SCRATCH_SLOTS;
}

// Gives a slot up, and counts its stack as lost if it has no id.
inlined u64 release_scratch(struct stack_scratch *scratch, u64 owner, u64 id)
{
	if (scratch && READ_NOW(scratch->owner) == owner)
		READ_NOW(scratch->owner) = 0;
	if (rarely(!id))
		count_lost(TALLY_STACK_NOT_TAKEN);
	return id;
}

inlined u64 frames_in(u64 bytes)
{
	u64 frames = bytes / 8;

	barrier_var(frames);
	return frames > MAX_FRAMES ? 0 : frames;
}

// Returns false if the current task's user stack is left to the kernel's unwinder.
global int unwind_current(u32 slot, u32 has_frame_pointers)
{
	struct stack_scratch *scratch = lookup(&stack_scratch, &slot);

	if (!scratch || !begin_unwinding(&scratch->record, current_task(), user_registers()))
		return false;
	// No window starts there.
	scratch->window_start = 1;
	for (u32 frame = 0; frame < MAX_FRAMES && unwind_frame(slot, has_frame_pointers); frame++)
		;
	return true;
}

// Writes the kernel's frames, which cost the most to take, and returns their size in bytes.
typedef long kernel_frame_source(void *ctx, u64 *addresses, u32 room);

// Returns the current stack's id, or 0 if stacks are not being recorded, or this one is lost. Without
// `get_kernel_frames` it has only user frames.
inlined u64 take_stack_by(void *ctx, kernel_frame_source *get_kernel_frames, bool has_frame_pointers)
{
	u64 owner = address_of(ctx), kernel_frames, id = 0;
	struct stack_scratch *scratch;
	u32 slot;

	if (!common.with_stacks)
		return 0;
	slot = take_scratch(owner);
	scratch = lookup(&stack_scratch, &slot);
	if (scratch) {
		u64 *addresses = scratch->record.addresses;

		kernel_frames = get_kernel_frames ? frames_in(get_kernel_frames(ctx, addresses, 8 * MAX_FRAMES)) : 0;
		scratch->record.kernel_frames = kernel_frames;
		if (!unwind_current(slot, has_frame_pointers))
			scratch->record.user_frames =
				frames_in(bpf_get_stack(ctx, addresses + kernel_frames, 8 * MAX_FRAMES, BPF_F_USER_STACK));
		id = send_stack(slot, owner, bpf_get_current_task());
	}
	return release_scratch(scratch, owner, id);
}

inlined u64 take_current_stack(void *ctx, kernel_frame_source *get_kernel_frames)
{
	return take_stack_by(ctx, get_kernel_frames, false);
}

inlined long unwind_kernel(void *ctx, u64 *addresses, u32 room)
{
	return bpf_get_stack(ctx, addresses, room, 0);
}

inlined u64 current_stack(void *ctx)
{
	return take_current_stack(ctx, unwind_kernel);
}

// For an iterator. Only the current task's memory can be read, so the recorder unwinds the user stack.
inlined u64 blocked_stack(struct task_struct *task)
{
	u64 owner = address_of(task), id = 0;
	struct stack_scratch *scratch;
	u32 slot;

	if (!common.with_stacks)
		return 0;
	slot = take_scratch(owner);
	scratch = lookup(&stack_scratch, &slot);
	if (scratch) {
		struct stack_record *record = &scratch->record;

		record->kernel_frames = frames_in(bpf_get_task_stack(task, record->addresses, 8 * MAX_FRAMES, 0));
		record->user_frames = 0;
		if (begin_unwinding(record, task, registers_of(task))) {
			record->end = stack_end(task, record->sp);
			record->blocked_tid = number_seen_by_recorder(task);
			if (!record->blocked_tid)
				record->sp = 0;
		}
		id = send_stack(slot, owner, owner);
	}
	return release_scratch(scratch, owner, id);
}
