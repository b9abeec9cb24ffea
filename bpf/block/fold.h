// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Combines the states of a request's bios into one. Merges need no probe: when a request completes,
// its chain of bios shows what was merged. The bios' states are folded into that of the last one,
// which stays on the chain to the end.
#pragma once

#include "emit.h"
#include "states.h"

// Two nested loops of this many steps verify far faster than one loop of as many steps in all.
#define CHAIN_STEPS 128

#define SUBMITTER_FLAGS (EVENT_UNWANTED | EVENT_WRITEBACK | EVENT_THROTTLED)

// Marks an event whose state was never created at Q. Its task is unknown, so a task filter rejects
// it.
inlined void mark_start_unseen(struct block_event *event)
{
	event->flags = EVENT_START_UNSEEN | (filters_tasks() ? EVENT_UNWANTED : 0);
}

// Some stacking drivers, such as md raid0 before Linux 5.14, pass a bio down instead of a clone. The
// kernel then reports no completion for the upper device, so its row is closed here.
global int close_upper_row(u64 key, u64 now)
{
	struct block_event *event = find_state(key);
	struct bio *bio = (void *)key;

	if (!event)
		return 0;
	// The pieces that were split off the front may still be in flight.
	if (BPF_CORE_READ(bio, bi_iter.bi_size) != event->bytes)
		event->flags |= EVENT_END_UNSEEN;
	emit(event, now);
	event->flags &= ~(EVENT_BIO | EVENT_END_UNSEEN);
	return 0;
}

// A request is attributed to the submitter of its earliest bio, preferring bios that pass the
// filters.
inlined void fold_submitter(struct block_event *whole, const struct block_event *part)
{
	u16 part_unwanted = part->flags & EVENT_UNWANTED;
	u16 whole_unwanted = whole->flags & EVENT_UNWANTED;

	if (part_unwanted != whole_unwanted ? part_unwanted : part->queued - 1 >= whole->queued - 1)
		return;
	whole->pid = part->pid;
	whole->tid = part->tid;
	whole->comm[0] = part->comm[0];
	whole->comm[1] = part->comm[1];
	whole->cgroup = part->cgroup;
	whole->origin = part->origin;
	whole->opf = part->opf;
	whole->flags = (whole->flags & ~SUBMITTER_FLAGS) | (part->flags & SUBMITTER_FLAGS);
}

global int fold_state(u64 key, u64 last_key)
{
	struct block_event *part = find_state(key);
	struct block_event *whole = find_state(last_key);

	if (!whole)
		return 0;
	whole->bios++;
	if (!part) {
		whole->flags |= EVENT_START_UNSEEN;
		return 0;
	}
	fold_submitter(whole, part);
	whole->queued = earliest(whole->queued, part->queued);
	whole->allocated = earliest(whole->allocated, part->allocated);
	whole->inserted = earliest(whole->inserted, part->inserted);
	whole->requeues += part->requeues;
	whole->flags |= part->flags & (EVENT_SPLIT | EVENT_START_UNSEEN);
	return 0;
}

// Folds one bio's state into the last bio's and drops it. Returns the next bio's address.
global u64 fold_bio(u64 key, u64 last_key, u64 now)
{
	struct block_event *part = find_state(key);
	struct bio *bio = (void *)key;

	if (rarely(part && part->flags & EVENT_BIO))
		close_upper_row(key, now);
	fold_state(key, last_key);
	if (part)
		drop_state(key, part);
	return (u64)READ_HOT(bio, bi_next);
}

global u64 fold_some_bios(u64 key, u64 last_key, u64 now)
{
	for (int step = 0; step < CHAIN_STEPS && key && key != last_key; step++)
		key = fold_bio(key, last_key, now);
	return key;
}

// Returns whether it reached the last bio.
global int fold_chain(u64 key, u64 last_key, u64 now)
{
	for (int step = 0; step < CHAIN_STEPS && key && key != last_key; step++)
		key = fold_some_bios(key, last_key, now);
	if (key != last_key)
		diagnose(TALLY_CHAIN_TOO_LONG);
	return key == last_key;
}

// Folds the chain from `first_key` into `whole`, the state of its last bio.
inlined void fold_bios(struct block_event *whole, u64 first_key, u64 last_key, u64 now)
{
	if (rarely(whole->flags & EVENT_BIO))
		close_upper_row(last_key, now);
	if (first_key != last_key && !fold_chain(first_key, last_key, now))
		whole->flags |= EVENT_START_UNSEEN;
}
