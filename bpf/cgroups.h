// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Notes a cgroup's path, and tests whether a cgroup matches --cgroup.
#pragma once

#include "common.h"
#include "notes.h"
#include "tasks.h"

// Serial numbers are unique across hierarchies, except that each root has 0. Key 0 means unknown.
inlined u32 cgroup_key(u64 serial)
{
	return serial + 1;
}

// A note is filled in place in its map, since a BPF call chain has only 512 bytes of stack. Until
// it is filled, its parent is an invalid key, so a reader finds no path rather than a wrong one.
const struct name_note unfilled_note = { .parent = ~0ULL };

// Notes one cgroup and returns its parent's address.
global u64 note_cgroup_step(u64 address)
{
	struct cgroup *cgroup = (void *)address;
	struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);
	u64 key = cgroup_key(BPF_CORE_READ(cgroup, self.serial_nr));
	// Finding a note also keeps it from being evicted.
	struct name_note *note = lookup(&name_notes, &key);

	if (!note) {
		bpf_map_update_elem(&name_notes, &key, &unfilled_note, BPF_NOEXIST);
		note = lookup(&name_notes, &key);
	}
	if (!note) {
		diagnose(TALLY_NOTE_NOT_STORED);
	} else if (READ_NOW(note->parent) == ~0ULL) {
		bpf_probe_read_kernel_str(note->name, sizeof(note->name), BPF_CORE_READ(cgroup, kn, name));
		READ_NOW(note->parent) = parent ? cgroup_key(BPF_CORE_READ(parent, self.serial_nr)) : 0;
	}
	return (u64)parent;
}

inlined void note_cgroup(u64 address)
{
	for (int depth = 0; depth < MAX_PATH_DEPTH && address; depth++)
		address = note_cgroup_step(address);
}

global int cgroup_is_chosen(u64 address)
{
	return is_beneath((void *)address, common.task_filter.cgroup_v1, common.task_filter.cgroup_v2);
}
