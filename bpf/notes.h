// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The maps of notes. An event refers to its task, cgroup and file by number. A note says what such
// a number stands for. It is stored while the object still exists, and the recorder looks it up
// later.
#pragma once

#include "common.h"
#include "tally.h"
#include "wire.h"

// A path that is deeper than this has no name.
#define MAX_PATH_DEPTH 32

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct name_note);
} name_notes SEC(".maps");

// A cache of the hashes noted within the last second or so. The caller may use the lowest bit.
u64 recently_noted[4096];

// Mixing in the current second refreshes each note that is in use before the LRU map evicts it.
inlined u64 note_tag(u64 hash, u64 now)
{
	return mix(hash, now >> 30) & ~1ULL;
}

inlined u64 *recent_note(u64 tag)
{
	return &recently_noted[tag >> 52];
}

inlined void store_note(void *map, const void *key, const void *note)
{
	if (bpf_map_update_elem(map, key, note, BPF_ANY))
		diagnose(TALLY_NOTE_NOT_STORED);
}

// A cheap clock (one load) that steps every 256 jiffies: between a quarter of a second and three.
inlined u64 coarse_time(void)
{
	return bpf_jiffies64() >> 8;
}
