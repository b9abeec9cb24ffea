// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The kernel types that only this source reads.
#pragma once

#include "../kernel.h"

#define TASK_INTERRUPTIBLE 1
#define VM_WRITE 0x2
#define VM_MAYSHARE 0x80

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpadded"

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct fs_struct {
	struct path root;
};

struct inode___futex {
	s64 i_size;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
};

struct rb_node {
	struct rb_node *rb_right;
	struct rb_node *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct vm_area_struct___with_rb {
	struct rb_node vm_rb;
};

struct mm_struct___with_rb {
	struct rb_root mm_rb;
};

struct maple_tree {
	void *ma_root;
};

struct mm_struct___with_maple {
	struct maple_tree mm_mt;
};

struct idr {
	struct xarray idr_rt;
};

struct pid_namespace___futex {
	struct idr idr;
};

struct pid___futex {
	struct hlist_head tasks[1];
};

struct restart_block {
	struct {
		u32 *uaddr;
		u32 val;
		u32 flags;
	} futex;
};

struct task_struct___futex {
	int prio;
	int normal_prio;
	struct restart_block restart_block;
	struct hlist_node pid_links[1];
	struct fs_struct *fs;
};

#pragma clang diagnostic pop
#pragma clang attribute pop

static inline struct task_struct___futex *more_of(u64 task)
{
	return (void *)task;
}
