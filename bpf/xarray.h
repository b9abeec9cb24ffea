// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Looks an index up in one of the kernel's xarrays.
#pragma once

#include "common.h"

// Each level takes 6 bits of an index, and the largest here, a thread's ID, has 22.
#define XARRAY_LEVELS 4
#define XARRAY_SLOTS 64
// The low bits of an entry that points to a node.
#define XARRAY_NODE 2

// An index beyond the array's last gives another's entry.
inlined u64 read_xarray(void *head, u64 index)
{
	u64 entry = (u64)head;

	for (int level = 0; level < XARRAY_LEVELS && (entry & 3) == XARRAY_NODE; level++) {
		struct xa_node *node = (void *)entry - XARRAY_NODE;
		u64 *slots = (void *)node + bpf_core_field_offset(node->slots);

		bpf_probe_read_kernel(&entry, sizeof(entry), slots + (index >> (BPF_CORE_READ(node, shift) & 63)) % XARRAY_SLOTS);
	}
	return entry;
}
