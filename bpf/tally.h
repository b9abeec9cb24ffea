// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Counts everything that does not become a row.
#pragma once

#include "common.h"
#include "wire.h"

// `block` makes it larger, since it counts for each disk.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(max_entries, 64);
	__type(key, struct tally_key);
	__type(value, struct tally);
} tallies SEC(".maps");

global int add_to_tally(u32 cause, u32 disk, u32 op, u32 bytes)
{
	struct tally_key key = { .disk = disk, .cause = cause, .op = op };
	struct tally *tally = lookup(&tallies, &key);

	if (!tally) {
		struct tally zero = {};

		bpf_map_update_elem(&tallies, &key, &zero, BPF_NOEXIST);
		tally = lookup(&tallies, &key);
	}
	if (!tally) {
		// The recorder made this entry before the start, so counting never fails.
		key = (struct tally_key){ .cause = cause };
		tally = lookup(&tallies, &key);
	}
	if (tally) {
		atomic_add(&tally->events, 1);
		atomic_add(&tally->sectors, bytes >> 9);
	}
	return 0;
}

inlined void count_lost(enum tally_cause cause)
{
	add_to_tally(cause, 0, 0, 0);
}

inlined void count_lost_in(u16 channel, enum tally_cause cause)
{
	add_to_tally(cause, 0, channel, 0);
}

inlined void diagnose(enum tally_cause cause)
{
	add_to_tally(cause, 0, 0, 0);
}
