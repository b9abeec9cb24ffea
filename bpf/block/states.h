// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The state of each bio and request in flight, keyed by address. Sectors and tags are not unique.
//
// A key's hash picks a slot in an array, which costs far less than a hash map. When another key
// holds that slot, or the host cannot take and release one safely, the state goes to the spill map
// instead.
#pragma once

#include "../common.h"
#include "../tally.h"
#include "wire.h"

// The table has 2^slot_bits slots.
setting u32 slot_bits = 1;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct slot);
} slots SEC(".maps");

// Not an LRU map, which would silently evict the slowest I/O.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct block_event);
} spill SEC(".maps");

// Whether a state ever found no room in either its slot or the spill map.
bool states_overflowed;

inlined struct slot *slot_of(u64 key)
{
	u32 index = mix(0, key) >> (64 - slot_bits);

	return lookup(&slots, &index);
}

inlined struct block_event *find_in(struct slot *slot, u64 key)
{
	if (READ_NOW(slot->key) == key)
		return &slot->event;
	return rarely(READ_NOW(slot->spilled)) ? lookup(&spill, &key) : 0;
}

inlined struct block_event *find_state(u64 key)
{
	struct slot *slot = slot_of(key);

	return slot && key ? find_in(slot, key) : 0;
}

global int add_to_spill(u64 key)
{
	struct slot *slot = slot_of(key);
	struct block_event blank = {};

	if (slot && !bpf_map_update_elem(&spill, &key, &blank, BPF_NOEXIST)) {
		atomic_add(&slot->spilled, 1);
		return true;
	}
	diagnose(TALLY_STATE_NOT_STORED);
	if (!states_overflowed)
		states_overflowed = true;
	return false;
}

// The earlier of two times, where 0 means "not seen": subtracting 1 wraps 0 round to the maximum.
inlined u64 earliest(u64 a, u64 b)
{
	return a - 1 < b - 1 ? a : b;
}

// Gives its row to a state whose I/O has ended without the probe running. If `began` is not 0, the
// state must still be the one that began then. emit.h has it.
global int close_missed(u64 key, u64 began);

// Linux 5.10 refuses a whole program for one compare-and-swap, even if it never runs. So only the
// probes at Q and D, which come in two versions, take slots.
enum placement { IN_SPILL, IN_SLOT_IF_FREE };

// A blank state for I/O that begins at this address, or null if there is no room.
inlined struct block_event *new_state(u64 key, enum placement placement)
{
	struct slot *slot = slot_of(key);
	struct block_event *event;

	if (!slot)
		return 0;
	event = find_in(slot, key);
	if (rarely(event))
		close_missed(key, 0);
	else if (placement == IN_SLOT_IF_FREE && !__sync_val_compare_and_swap(&slot->key, 0, key))
		event = &slot->event;
	else
		return add_to_spill(key) ? lookup(&spill, &key) : 0;
	*event = (struct block_event){};
	return event;
}

// The memory may be reused at once, so `event` must not be touched afterwards.
inlined void drop_state(u64 key, struct block_event *event)
{
	struct slot *slot = slot_of(key);

	if (!slot)
		return;
	if (READ_NOW(slot->key) == key) {
		// The slot's next owner clears it only after claiming it, and must not look like
		// old I/O in between.
		event->queued = event->issued = event->data_done = 0;
		barrier();
		READ_NOW(slot->key) = 0;
		return;
	}
	event->flags |= EVENT_SETTLED;
	if (bpf_map_delete_elem(&spill, &key))
		diagnose(TALLY_STATE_NOT_DELETED);
	else
		atomic_add(&slot->spilled, -1);
}
