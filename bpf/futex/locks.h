// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Identifies the lock at a futex address, and notes its mapping and file while its process still
// exists.
#pragma once

#include "../tasks.h"
#include "mappings.h"

// The low bits of a lock's id.
#define LOCK_IS_PLACED 1
#define LOCK_IS_SHARED 2
#define LOCK_BITS 3ULL

#define PATH_BYTES 1024
#define NAME_BYTES 256

struct place {
	// A key to `files`.
	u64 file;
	// The offset in the file. For a zero-initialised global, it may be past the file's data.
	u64 offset;
	// The file's mapping.
	u64 start;
	u64 end;
	// The process's ID in the recorder's PID namespace, or 0.
	u64 pid;
};

struct file_note {
	u64 inode;
	u64 size;
	// The bytes used in `names`, or 0 until the path is complete.
	u64 length;
	// The file's path from the process's root, last component first. Each component ends with a
	// NUL.
	u8 names[PATH_BYTES + NAME_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct place);
} places SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct file_note);
} files SEC(".maps");

struct file_note blank_file_note;
u64 recently_placed[4096];
u64 mappings_not_found;

// Appends one path component, and returns the offset for the next.
global u64 add_name(u64 key, u64 at, u64 address)
{
	struct file_note *note = lookup(&files, &key);
	struct dentry *dentry = (void *)address;
	const void *name = BPF_CORE_READ(dentry, d_name.name);
	s64 length;

	barrier_var(at);
	if (!note || at >= PATH_BYTES)
		return PATH_BYTES;
	length = bpf_probe_read_kernel_str(note->names + at, NAME_BYTES, name);
	return length > 0 ? at + length : PATH_BYTES;
}

// Returns the length of the names, or 0 if they do not fit.
global u64 add_names(u64 key, u64 task, u64 address)
{
	u64 offset = bpf_core_field_offset(struct mount, mnt), length = 0;
	struct fs_struct *fs = BPF_CORE_READ(more_of(task), fs);
	struct file *file = (void *)address;
	struct mount *mount = (void *)BPF_CORE_READ(file, f_path.mnt) - offset;
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	for (int depth = 0; depth < MAX_PATH_DEPTH; depth++) {
		if (dentry == BPF_CORE_READ(fs, root.dentry) && (void *)mount + offset == BPF_CORE_READ(fs, root.mnt))
			return length;
		if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
			if (mount == BPF_CORE_READ(mount, mnt_parent))
				return length;
			dentry = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = BPF_CORE_READ(mount, mnt_parent);
			continue;
		}
		length = add_name(key, length, (u64)dentry);
		// Shared memory with no name in a filesystem is its own parent.
		if (dentry == BPF_CORE_READ(dentry, d_parent))
			return length;
		dentry = BPF_CORE_READ(dentry, d_parent);
	}
	return 0;
}

inlined u64 file_id(struct vm_area_struct *vma)
{
	struct inode *inode = BPF_CORE_READ(vma, vm_file, f_inode);

	return mix(mix(mix(1, BPF_CORE_READ(inode, i_sb, s_dev)), BPF_CORE_READ(inode, i_ino)),
		   BPF_CORE_READ(inode, i_generation));
}

inlined u64 offset_in_file(struct vm_area_struct *vma, u64 address)
{
	return BPF_CORE_READ(vma, vm_pgoff) * common.page_bytes + address - BPF_CORE_READ(vma, vm_start);
}

global int note_file(u64 key, u64 task, u64 address)
{
	struct file_note *note = lookup(&files, &key);
	struct file *file = (void *)address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	u64 length;

	if (!note) {
		bpf_map_update_elem(&files, &key, &blank_file_note, BPF_NOEXIST);
		note = lookup(&files, &key);
	}
	if (!note || note->length)
		return 0;
	note->inode = BPF_CORE_READ(inode, i_ino);
	note->size = BPF_CORE_READ((struct inode___futex *)inode, i_size);
	length = add_names(key, task, address);
	note->length = length < PATH_BYTES ? length : 0;
	return 0;
}

// Returns LOCK_IS_PLACED if the lock lies in a shared file mapping, or may be a global variable.
global u64 note_place(u64 lock, u64 task_address, u64 address)
{
	struct task_struct *task = (void *)task_address;
	struct vm_area_struct *vma = mapping_at(task, address);
	struct place place;

	// Zero-initialised globals (.bss) extend into the anonymous mapping that follows their
	// file's.
	if (vma && !BPF_CORE_READ(vma, vm_file))
		vma = mapping_at(task, BPF_CORE_READ(vma, vm_start) - 1);
	if (!vma || !BPF_CORE_READ(vma, vm_file))
		return 0;
	if (!(lock & LOCK_IS_SHARED) && (BPF_CORE_READ(vma, vm_flags) & (VM_WRITE | VM_MAYSHARE)) != VM_WRITE)
		return 0;
	place.file = file_id(vma);
	place.offset = offset_in_file(vma, address);
	place.start = BPF_CORE_READ(vma, vm_start);
	place.end = BPF_CORE_READ(vma, vm_end);
	place.pid = number_seen_by_recorder(task);
	note_file(place.file, task_address, (u64)BPF_CORE_READ(vma, vm_file));
	lock &= ~LOCK_BITS;
	store_note(&places, &lock, &place);
	return LOCK_IS_PLACED;
}

inlined u64 lock_id(u64 memory, u64 offset)
{
	u64 hash = mix(mix(memory, offset), 0);

	return (hash ^ hash >> 32) & ~LOCK_BITS;
}

// As in the kernel, a futex is shared only if both the call and the memory are.
global u64 identify_lock(u64 task_address, u64 address, u32 is_private)
{
	struct task_struct *task = (void *)task_address;
	struct vm_area_struct *vma = is_private ? 0 : mapping_at(task, address);
	u64 lock, program, tag, *recent, known;

	if (vma && BPF_CORE_READ(vma, vm_flags) & VM_MAYSHARE) {
		lock = lock_id(file_id(vma), offset_in_file(vma, address)) | LOCK_IS_SHARED;
	} else {
		if (rarely(!is_private && !vma))
			atomic_add(&mappings_not_found, 1);
		program = (u64)BPF_CORE_READ(task, tgid) << 32 | (u32)BPF_CORE_READ(task, self_exec_id);
		lock = lock_id(mix(mix(0, program), BPF_CORE_READ(task, group_leader, start_time)), address);
	}
	tag = mix(lock, coarse_time()) & ~LOCK_BITS;
	recent = &recently_placed[tag >> 52];
	known = READ_NOW(*recent);
	if (rarely((known & ~LOCK_BITS) != tag)) {
		known = tag | note_place(lock, task_address, address);
		READ_NOW(*recent) = known;
	}
	return lock | (known & LOCK_IS_PLACED);
}
