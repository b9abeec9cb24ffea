// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Attributes a bio to a task and a cgroup. This runs at Q, the last point at which the current task
// is the submitter.
#pragma once

#include "../cgroups.h"
#include "../tasks.h"
#include "compat.h"

struct cgroup_ref {
	u64 address;
	u32 key;
	u32 unused;
};

inlined struct cgroup_ref cgroup_ref(u64 address, u64 serial_nr)
{
	return (struct cgroup_ref){ .address = address, .key = cgroup_key(serial_nr) };
}

struct current_cgroups {
	// The task's cgroup in the v2 hierarchy. A kernel thread works for others, and gets none.
	struct cgroup_ref own;
	// The io controller's css to which the task's own I/O is charged.
	u64 io_css;
};

inlined struct current_cgroups read_current_cgroups(struct task_struct *task, bool with_io)
{
	struct current_cgroups current = {};
	struct cgroup *own;
	struct css_set *set;
	void **io;

	if (READ_FIELD(task, flags) & PF_KTHREAD)
		return current;
	set = READ_FIELD(task, cgroups);
	own = READ_FIELD(set, dfl_cgrp);
	current.own = cgroup_ref(address_of(own), READ_FIELD(own, self.serial_nr));
	io = (void *)set + io_css_offset();
	if (with_io && has_typed_current_task())
		current.io_css = address_of(*io);
	else if (with_io)
		bpf_probe_read_kernel(&current.io_css, sizeof(current.io_css), io);
	return current;
}

struct bio_cgroups {
	// For the `cgroup` column.
	struct cgroup_ref shown;
	// The submitter's v2 cgroup, if the bio is the submitter's own I/O. --cgroup matches either
	// field.
	struct cgroup_ref own;
};

// The kernel charges the nearest cgroup that has the io controller, which is often the root. For a
// task's own I/O, the task's cgroup lies beneath the charged one and is more specific, so it is
// shown instead.
inlined struct bio_cgroups cgroups_of_bio(struct bio *bio, struct task_struct *task)
{
	bool is_charged = bpf_core_field_exists(bio->bi_blkg) && bio->bi_blkg;
	struct current_cgroups current = read_current_cgroups(task, is_charged);
	struct bio_cgroups cgroups = { current.own, current.own };
	struct cgroup *charged;
	struct blkcg *blkcg;
	bool is_own, is_v1;

	if (!is_charged)
		return cgroups;
	blkcg = bio->bi_blkg->blkcg;
	charged = blkcg->css.cgroup;
	is_own = address_of(blkcg) + bpf_core_field_offset(blkcg->css) == current.io_css;
	is_v1 = charged->root->hierarchy_id;
	if (!is_own)
		cgroups = (struct bio_cgroups){};
	// cgroup v1 charges all writeback to its root, so a charge to the v1 root is ignored.
	if (is_v1 ? charged->self.serial_nr != 0 : !is_own)
		cgroups.shown = cgroup_ref(address_of(charged), charged->self.serial_nr);
	return cgroups;
}

// Returns whether the submitter passes the filters, and if so notes its task and cgroup.
global int note_submitter(u64 shown_cgroup, u64 own_cgroup)
{
	if (common.task_filter.pid_count && !pid_is_chosen(bpf_get_current_task()))
		return false;
	if (common.task_filter.by_cgroup && !cgroup_is_chosen(shown_cgroup) && !cgroup_is_chosen(own_cgroup))
		return false;
	note_task(bpf_get_current_task());
	note_cgroup(shown_cgroup);
	return true;
}

// Whether the current task passes the filters. They run again about once a second.
inlined bool is_wanted(u64 pid_tgid, u64 comm, struct bio_cgroups cgroups, u64 time)
{
	u64 tag = note_tag(mix(mix(pid_tgid, comm), (u64)cgroups.shown.key << 32 | cgroups.own.key), time);
	u64 *recent = recent_note(tag), entry = READ_NOW(*recent);

	if (rarely((entry & ~1ULL) != tag)) {
		entry = tag | !!note_submitter(cgroups.shown.address, cgroups.own.address);
		READ_NOW(*recent) = entry;
	}
	return entry & 1;
}

// `task` is the current one.
inlined void set_submitter(struct block_event *event, struct bio *bio, struct task_struct *task)
{
	struct bio_cgroups cgroups = cgroups_of_bio(bio, task);

	event->pid = READ_FIELD(task, tgid);
	event->tid = READ_FIELD(task, pid);
	read_comm(event->comm, task);
	event->cgroup = cgroups.shown.key;
	if (!is_wanted((u64)event->pid << 32 | event->tid, event->comm[0], cgroups, event->queued))
		event->flags |= EVENT_UNWANTED;
}

// Whether the current kworker is releasing bios that a cgroup's limit held back. No tracepoint
// shows that.
global int is_releasing_throttled(void)
{
	struct workqueue_struct *queue = workqueue_of((void *)bpf_get_current_task());
	u64 name = 0;

	bpf_core_read(&name, sizeof(name), &queue->name);
	return name == *(const u64 *)"kthrotld";
}
