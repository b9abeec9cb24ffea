// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Unwinds user stacks without frame pointers, by rules that the recorder supplies on demand.
//
// The first time that a stack passes through some code, the rest of it is copied out. The recorder
// unwinds that copy by the binaries' tables, and stores a rule for each frame in it. So no table is
// loaded ahead of time, and a stack that has been seen before costs a lookup for each frame.
#pragma once

#include "compat.h"
#include "rings.h"

#define STACK_PAGE 4096
// Most stacks fit in the smaller copy. One that outgrows the larger is learnt in several steps.
#define SMALL_COPY_PAGES 3
#define LARGE_COPY_PAGES 16
// Bounds the cost while rules are on their way, for each quarter of a second or so.
#define MAX_COPIES 2048
#define COPY_WINDOW_BITS 28
#define COPIES_FOR_EACH_WAKE 8
#define USER_CS 0x33
#define USER_END (1ULL << 47)

// A stack record is too large for the BPF stack, so each CPU has this many scratch slots.
#define SCRATCH_SLOTS 4
// A read of user memory costs far more than the bytes that it copies, so one serves several frames. This
// divides a page, so that a window is either readable or not.
#define WINDOW_BYTES 1024

struct ring_for_each_cpu stack_rings SEC(".maps");

struct stack_scratch {
	// The context address of the program run that is using this slot, or 0.
	u64 owner;
	struct stack_record record;
	// The address of the part of the user stack that `window` holds.
	u64 window_start;
	u64 window[WINDOW_BYTES / 8];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCH_SLOTS);
	__type(key, u32);
	__type(value, struct stack_scratch);
} stack_scratch SEC(".maps");

// The recorder replaces this with one map for all sources.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct unwind_rule);
} unwind_rules SEC(".maps");

u64 copy_window;
u64 copies;

// User addresses are valid only within one exec of one process.
inlined u64 program_of(struct task_struct *task)
{
	u64 hash = mix(READ_HOT(task, tgid), READ_HOT(task, self_exec_id) << 32);
	struct task_struct *leader = READ_HOT(task, group_leader);

	return mix(mix(hash, READ_HOT(leader, start_time)), 0) | 1;
}

// Makes the task's registers the record's first user frame. Returns false if rules cannot unwind
// it. They are for x86-64 alone: code for arm64 keeps its frame pointers.
inlined bool begin_unwinding(struct stack_record *record, struct task_struct *task, struct pt_regs *registers)
{
	record->program = record->sp = record->blocked_tid = 0;
#if defined(__TARGET_ARCH_x86)
	u64 at = record->kernel_frames, ip = READ_REGISTER(registers, ip);

	if (!ip || !READ_FIELD(task, mm) || (u16)READ_HOT(registers, cs) != USER_CS)
		return false;
	barrier_var(at);
	record->addresses[at % (MAX_FRAMES + 1)] = ip;
	record->user_frames = 1;
	record->program = program_of(task);
	record->sp = READ_REGISTER(registers, sp);
	record->bp = READ_REGISTER(registers, bp);
	return true;
#else
	return 0 * (task && registers);
#endif
}

// Gives 0 if the word cannot be read.
inlined u64 stack_word(struct stack_scratch *scratch, u64 address)
{
	u64 start = address - address % WINDOW_BYTES;

	if (start != scratch->window_start) {
		bpf_probe_read_user(scratch->window, WINDOW_BYTES, (void *)start);
		scratch->window_start = start;
	}
	return scratch->window[address / 8 % (WINDOW_BYTES / 8)];
}

// Adds the caller of the last frame, and returns whether there may be more. It leaves `sp` set only
// if the last frame has no rule. Code that is known to have frame pointers needs no lookup.
global int unwind_frame(u32 slot, u32 has_frame_pointers)
{
	struct unwind_rule by_frame_pointer = { CFA_BP, 16, -16 };
	struct stack_scratch *scratch = lookup(&stack_scratch, &slot);
	struct stack_record *record;
	struct unwind_rule *rule;
	u64 at, word, cfa, sp;

	if (!scratch)
		return false;
	record = &scratch->record;
	at = record->kernel_frames + record->user_frames - 1;
	barrier_var(at);
	if (at > 2 * MAX_FRAMES - 2)
		return false;
	// A return address may lie just past the end of its function.
	word = record->program ^ (record->addresses[at] - (record->user_frames > 1));
	rule = has_frame_pointers ? &by_frame_pointer : lookup(&unwind_rules, &word);
	if (!rule)
		return false;
	sp = record->sp;
	record->sp = 0;
	cfa = (rule->base == CFA_SP ? sp : record->bp) + rule->cfa_offset;
	if (rule->base == CFA_NONE || cfa == sp || cfa < STACK_PAGE || record->user_frames == MAX_FRAMES)
		return false;
	if (rule->bp_offset)
		record->bp = stack_word(scratch, cfa + rule->bp_offset);
	word = stack_word(scratch, cfa - sizeof(word));
	if (word < STACK_PAGE || word >= USER_END)
		return false;
	record->addresses[at + 1] = word;
	record->sp = cfa;
	record->user_frames++;
	return true;
}

// Where a copy from `sp` may end. C libraries put a thread's own data just above its stack.
inlined u64 stack_end(struct task_struct *task, u64 sp)
{
	u64 most = LARGE_COPY_PAGES * STACK_PAGE - sp % STACK_PAGE, end = BPF_CORE_READ(task, mm, start_stack);

#if defined(__TARGET_ARCH_x86)
	if (end - sp > most)
		end = BPF_CORE_READ(task, thread.fsbase);
#endif
	return end - sp > most ? sp + most : end;
}

inlined bool send_pages(void *ring, const struct stack_record *record, u64 pages)
{
	struct stack_record *copy = bpf_ringbuf_reserve(ring, sizeof(*copy) + pages * STACK_PAGE, 0);
	void *first = (void *)(record->sp / STACK_PAGE * STACK_PAGE);

	if (!copy)
		return false;
	bpf_probe_read_kernel(copy, sizeof(*copy), record);
	// One at a time, since a page that was never touched cannot be read.
	for (u64 page = 0; page < pages; page++)
		bpf_probe_read_user((void *)(copy + 1) + page * STACK_PAGE, STACK_PAGE, first + page * STACK_PAGE);
	bpf_ringbuf_submit(copy, copies++ % COPIES_FOR_EACH_WAKE ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP);
	return true;
}

// Sends the record with the rest of the current task's stack, and returns whether it could. Copies
// leave half of the ring to other records.
global int send_copy(u32 slot)
{
	struct stack_scratch *scratch = lookup(&stack_scratch, &slot);
	void *ring = own_ring(&stack_rings);
	struct stack_record *record;

	if (!scratch || !ring)
		return false;
	record = &scratch->record;
	if (copy_window != record->time >> COPY_WINDOW_BITS) {
		copy_window = record->time >> COPY_WINDOW_BITS;
		copies = 0;
	}
	if (copies >= MAX_COPIES || bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > 2 * common.stack_wake_bytes)
		return false;
	record->end = stack_end((void *)bpf_get_current_task(), record->sp);
	if (record->end - record->sp / STACK_PAGE * STACK_PAGE <= SMALL_COPY_PAGES * STACK_PAGE)
		return send_pages(ring, record, SMALL_COPY_PAGES);
	return send_pages(ring, record, LARGE_COPY_PAGES);
}
