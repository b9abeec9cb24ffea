// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the file behind a bio's first page, for --files.
#pragma once

#include "compat.h"
#include "../notes.h"

setting bool with_files;

// The inode's address tells a file in a btrfs snapshot from its original, which has the same
// device, inode and generation numbers. The top bit keeps file keys apart from cgroup keys.
inlined u64 file_key(struct inode *inode)
{
	u64 key = mix(mix(0, (u64)inode), BPF_CORE_READ(inode, i_ino));

	return mix(key, (u64)BPF_CORE_READ(inode, i_sb, s_dev) << 32 | BPF_CORE_READ(inode, i_generation)) | 1ULL << 63;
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

// Direct I/O carries the caller's buffer, which may be a mapping of some other file. A page-cache
// page is told apart by its flags: locked and not up to date for a read, under writeback for a
// write.
inlined bool is_page_cache_io(struct page *page, u32 op)
{
	u64 flags = 0;

	// The `flags` field has had several types, but has always been first in struct page.
	bpf_probe_read_kernel(&flags, sizeof(flags), page);
	if (op == REQ_OP_WRITE)
		return flags >> bpf_core_enum_value(enum pageflags, PG_writeback) & 1;
	return flags >> bpf_core_enum_value(enum pageflags, PG_locked) &
	       ~(flags >> bpf_core_enum_value(enum pageflags, PG_uptodate)) & 1;
}

// Returns the key of the file's note, or 0.
global u64 file_of_bio(u64 address, u64 now)
{
	struct bio *bio = (void *)address;
	u32 op = BPF_CORE_READ(bio, bi_opf) & REQ_OP_MASK;
	struct address_space *mapping;
	struct bio_vec *vector;
	struct inode *inode;
	struct page *page;
	u64 key, tag;

	if (op > REQ_OP_WRITE || !BPF_CORE_READ(bio, bi_iter.bi_size))
		return 0;
	vector = (void *)BPF_CORE_READ(bio, bi_io_vec) +
		 (u64)BPF_CORE_READ(bio, bi_iter.bi_idx) * bpf_core_type_size(struct bio_vec);
	page = read_head_page(BPF_CORE_READ(vector, bv_page));
	mapping = BPF_CORE_READ(page, mapping);
	// The low bits mark anonymous memory.
	if (!mapping || (u64)mapping & 3 || !is_page_cache_io(page, op))
		return 0;
	inode = BPF_CORE_READ(mapping, host);
	if (BPF_CORE_READ(inode, i_mapping) != mapping || (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG)
		return 0;

	key = file_key(inode);
	tag = note_tag(key, now);
	if (READ_NOW(*recent_note(tag)) != tag) {
		note_file(inode);
		READ_NOW(*recent_note(tag)) = tag;
	}
	return key;
}
