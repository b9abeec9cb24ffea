// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Notes a file's path.
#pragma once

#include "compat.h"
#include "notes.h"

// The inode's address tells a file in a btrfs snapshot from its original, which has the same
// device, inode and generation numbers. The top bit keeps file keys apart from cgroup keys.
inlined u64 file_key(struct inode *inode)
{
	struct super_block *filesystem = READ_HOT(inode, i_sb);
	u64 key = mix(mix(0, (u64)inode), READ_HOT(inode, i_ino));

	return mix(key, (u64)READ_HOT(filesystem, s_dev) << 32 | READ_HOT(inode, i_generation)) | 1ULL << 63;
}

// Notes an inode under the name in `dentry`, if it has one, and returns the parent dentry.
global u64 note_file_step(u64 inode_address, u64 dentry_address)
{
	struct inode *inode = (void *)inode_address;
	struct dentry *dentry = (void *)dentry_address;
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
	u64 key = file_key(inode);
	struct name_note note = {
		.inode = BPF_CORE_READ(inode, i_ino),
		.device = BPF_CORE_READ(inode, i_sb, s_dev),
	};

	if (parent == dentry)
		parent = 0;
	if (parent) {
		note.parent = file_key(BPF_CORE_READ(parent, d_inode));
		bpf_probe_read_kernel_str(note.name, sizeof(note.name), BPF_CORE_READ(dentry, d_name.name));
	}
	store_note(&name_notes, &key, &note);
	return (u64)parent;
}

inlined void note_file(struct inode *inode)
{
	u64 alias = (u64)BPF_CORE_READ(inode, i_dentry.first);
	struct dentry *dentry = (void *)note_file_step((u64)inode, alias ? alias - dentry_alias_offset() : 0);

	for (int depth = 0; depth < MAX_PATH_DEPTH && dentry; depth++)
		dentry = (void *)note_file_step((u64)BPF_CORE_READ(dentry, d_inode), (u64)dentry);
}

// Returns the key of the file's note, or 0 if files are not recorded.
inlined u64 noted_file(u64 address, u64 now)
{
	struct inode *inode = (void *)address;
	u64 key, tag;

	if (!common.with_files || !inode)
		return 0;
	key = file_key(inode);
	tag = note_tag(key, now);
	if (READ_NOW(*recent_note(tag)) != tag) {
		note_file(inode);
		READ_NOW(*recent_note(tag)) = tag;
	}
	return key;
}
