// SPDX-License-Identifier: MIT OR GPL-2.0-only
// One ring buffer for each CPU, so that no lock is shared on the way out of the kernel.
#pragma once

#include "common.h"

// The recorder creates the rings and the map that holds them, so these sizes do not matter.
struct ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, u32);
	__array(values, struct ring);
} rings SEC(".maps");

// An allowance for the largest record, plus one that a nested program adds before the ring's fill
// level is checked.
#define WAKE_WINDOW_BYTES 256

inlined void *own_ring(void *all)
{
	u32 index = bpf_get_smp_processor_id();

	// A virtual machine may have room for hundreds of CPUs, so only those online get a ring.
	if (rarely(index >= common.ring_count))
		index %= common.ring_count;
	return lookup(all, &index);
}

inlined void submit(void *ring, void *record)
{
	bool crossed = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) - common.ring_wake_bytes < WAKE_WINDOW_BYTES;

	bpf_ringbuf_submit(record, crossed ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
