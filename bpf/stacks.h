// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Captures the current task's stack, and returns its hash as an id. Each distinct stack goes to the
// recorder through separate rings, about once a second.
#pragma once

#include "compat.h"
#include "notes.h"
#include "rings.h"
#include "tasks.h"

// A stack record is too large for the BPF stack, so each CPU has this many scratch slots.
#define SCRATCH_SLOTS 4

// All of a library's code is assumed to lie within this distance of any address in it, as libc's
// does.
#define LIBRARY_REACH (2 << 20)

struct ring_for_each_cpu stack_rings SEC(".maps");

struct stack_scratch {
	// The context address of the program run that is using this slot, or 0.
	u64 owner;
	struct stack_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCH_SLOTS);
	__type(key, u32);
	__type(value, struct stack_scratch);
} stack_scratch SEC(".maps");

u64 recently_sent[8192];

// Copies the words at the top of the user stack, and returns their hash. libc keeps no frame
// pointers, so the frame-pointer chain skips libc's caller, and the recorder finds that caller
// among these words. Words that cannot be return addresses are cleared, or every stack would hash
// differently.
global u64 read_stack_top(u32 slot, u64 ip)
{
#if defined(__TARGET_ARCH_x86)
	struct stack_scratch *scratch = lookup(&stack_scratch, &slot);
	struct task_struct *task = (void *)bpf_get_current_task();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct pt_regs *registers = user_registers();
	u64 code = BPF_CORE_READ(mm, start_code), code_bytes = BPF_CORE_READ(mm, end_code) - code;
	u64 library = ip - LIBRARY_REACH, library_bytes = ip - code < code_bytes ? 0 : 2 * LIBRARY_REACH;
	u64 sp = BPF_CORE_READ(registers, sp), bp = BPF_CORE_READ(registers, bp), hash = 0, *top;

	if (!scratch || BPF_CORE_READ(registers, ip) != ip)
		return 0;
	top = scratch->record.top;
	if (bpf_probe_read_user(top, sizeof(scratch->record.top), (void *)sp))
		return 0;
	scratch->record.sp = sp;
	scratch->record.bp = bp;
	for (u64 i = 0; i < STACK_TOP_WORDS; i++) {
		u64 word = top[i];

		if (bp - sp > 8 * i && (word - code < code_bytes || word - library < library_bytes))
			hash = mix(hash + i, word);
		else
			top[i] = 0;
	}
	return hash;
#else
	return 0 * (slot + ip);
#endif
}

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

// Returns the stack's id, or 0 if it could not be sent.
global u64 send_stack(u32 slot, u64 owner, u64 kernel_frames, u64 user_frames)
{
	struct stack_scratch *scratch = lookup(&stack_scratch, &slot);
	struct task_struct *task = (void *)bpf_get_current_task();
	u64 frames = kernel_frames + user_frames, id, tag, *recent;
	struct stack_record *record;

	if (!scratch || kernel_frames > MAX_FRAMES)
		return 0;
	record = &scratch->record;
	record->sp = 0;
	id = hash_addresses(slot, frames);
	// User addresses are valid only within one exec of one process, so the id includes both.
	if (user_frames) {
		// Linux 5.10 forgets the bound if clang tested a copy.
		barrier_var(kernel_frames);
		id = mix(id, read_stack_top(slot, record->addresses[kernel_frames % (MAX_FRAMES + 1)]));
		id = mix(id, bpf_get_current_pid_tgid() >> 32 | BPF_CORE_READ(task, self_exec_id) << 32);
		id = mix(id, BPF_CORE_READ(task, group_leader, start_time));
	}
	// Make the id positive in a signed column, and never 0.
	id = mix(id, 0) >> 1 | 1;
	if (READ_NOW(scratch->owner) != owner)
		return 0;
	tag = mix(id, coarse_time());
	recent = &recently_sent[tag >> 51];
	if (READ_NOW(*recent) == tag)
		return id;

	record->id = id;
	record->time = bpf_ktime_get_ns();
	record->pid = number_seen_by_recorder(BPF_CORE_READ(task, group_leader));
	record->kernel_frames = kernel_frames;
	record->user_frames = user_frames;
	// If the ring is full, an earlier or later copy of this stack may still arrive. The
	// recorder counts the stacks that never do.
	if (copy_to_ring(&stack_rings, record, __builtin_offsetof(struct stack_record, addresses) + 8 * frames,
			 sizeof(*record), common.stack_wake_bytes))
		READ_NOW(*recent) = tag;
	return id;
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

inlined u64 walk_stack(void *ctx, u64 *addresses, u64 flags)
{
	u64 frames = (u64)bpf_get_stack(ctx, addresses, 8 * MAX_FRAMES, flags) / 8;

	barrier_var(frames);
	return frames > MAX_FRAMES ? 0 : frames;
}

// Returns the current stack's id, or 0 if stacks are not being recorded, or this one is lost.
inlined u64 current_stack(void *ctx)
{
	u64 owner = address_of(ctx), kernel_frames, user_frames, id = 0;
	struct stack_scratch *scratch;
	u32 slot;

	if (!common.with_stacks)
		return 0;
	slot = take_scratch(owner);
	scratch = lookup(&stack_scratch, &slot);
	if (scratch) {
		kernel_frames = walk_stack(ctx, scratch->record.addresses, 0);
		user_frames = walk_stack(ctx, scratch->record.addresses + kernel_frames, BPF_F_USER_STACK);
		if (kernel_frames + user_frames)
			id = send_stack(slot, owner, kernel_frames, user_frames);
		if (READ_NOW(scratch->owner) == owner)
			READ_NOW(scratch->owner) = 0;
	}
	if (rarely(!id))
		count_lost(TALLY_STACK_NOT_TAKEN);
	return id;
}
