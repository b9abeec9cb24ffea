// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds a task's cgroup, and whether that lies beneath another.
#pragma once

#include "common.h"
#include "notes.h"

inlined u64 io_css_offset(void)
{
	struct css_set *set = 0;

	return bpf_core_field_offset(set->subsys) + sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id, io_cgrp_id);
}

// The cgroup shown for a thread, as for block I/O: its v1 blkio cgroup unless that is the root, and
// otherwise its v2 one.
inlined struct cgroup *shown_cgroup(struct css_set *set)
{
	struct cgroup_subsys_state *io = 0;
	struct cgroup *cgroup;

	bpf_probe_read_kernel(&io, sizeof(io), (void *)set + io_css_offset());
	cgroup = BPF_CORE_READ(io, cgroup);
	if (BPF_CORE_READ(cgroup, root, hierarchy_id) && BPF_CORE_READ(cgroup, self.serial_nr))
		return cgroup;
	return BPF_CORE_READ(set, dfl_cgrp);
}

// `v1` and `v2` are the ancestor's inode numbers in v1's blkio hierarchy and in v2, or 0.
inlined bool is_beneath(struct cgroup *cgroup, u64 v1, u64 v2)
{
	u64 ancestor = BPF_CORE_READ(cgroup, root, hierarchy_id) ? v1 : v2;

	for (int depth = 0; depth < MAX_PATH_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == ancestor)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}
