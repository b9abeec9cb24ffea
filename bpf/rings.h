// SPDX-License-Identifier: MIT OR GPL-2.0-only
// One ring buffer for each CPU or, on a large host, for a few neighbours, so that no lock is shared
// by all on the way out of the kernel.
#pragma once

#include "common.h"

// The recorder creates the rings and the map that holds them, so these sizes do not matter.
struct ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
};

struct ring_for_each_cpu {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, u32);
	__array(values, struct ring);
};

struct ring_for_each_cpu rings SEC(".maps");

// A ring's fill level takes a call to read, so only the record that begins each stretch of this many
// bytes reads it.
#define STRETCH_BYTES 1024
// An allowance for a stretch, the largest record, and one that a nested program adds before the fill
// level is read, for each CPU that writes there.
#define WAKE_WINDOW_BYTES (STRETCH_BYTES + (256ULL << common.ring_shift))
#define RING_HEADER_BYTES 8

inlined void *own_ring(void *all)
{
	u32 index = bpf_get_smp_processor_id() >> common.ring_shift;

	// A virtual machine may have room for hundreds of CPUs, so only those online get a ring.
	if (rarely(index >= common.ring_count))
		index %= common.ring_count;
	return lookup(all, &index);
}

inlined void submit(void *ring, void *record, u64 bytes)
{
	bool crossed = (address_of(record) + bytes) % STRETCH_BYTES < bytes + RING_HEADER_BYTES &&
		       bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) - common.ring_wake_bytes < WAKE_WINDOW_BYTES;

	bpf_ringbuf_submit(record, crossed ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

// For a record whose length varies, up to `max_bytes`. Returns whether there was room.
inlined bool copy_to_ring(void *all, void *record, u64 bytes, u64 max_bytes, u32 wake_bytes)
{
	void *ring = own_ring(all);
	bool crossed;

	if (!ring)
		return false;
	crossed = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) - wake_bytes < 2 * max_bytes << common.ring_shift;
	// Bounds `bytes` for the verifier; the bound is never exceeded. In C, clang may test one copy
	// and use another, which older verifiers refuse.
	asm volatile("if %0 <= %1 goto +1; %0 = 8" : "+r"(bytes) : "i"(max_bytes));
	return !bpf_ringbuf_output(ring, record, bytes, crossed ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
