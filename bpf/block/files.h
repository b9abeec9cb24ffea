// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the file behind a bio.
#pragma once

#include "compat.h"
#include "../files.h"

// Direct I/O carries the caller's buffer, which may be a mapping of some other file. A page-cache
// page is told apart by its flags: locked and not up to date for a read, under writeback for a
// write.
inlined bool is_page_cache_io(struct page *page, u32 op)
{
	// The `flags` field has had several types, but has always been first in struct page.
	u64 flags = read_word(page);

	if (op == REQ_OP_WRITE)
		return flags >> bpf_core_enum_value(enum pageflags, PG_writeback) & 1;
	return flags >> bpf_core_enum_value(enum pageflags, PG_locked) &
	       ~(flags >> bpf_core_enum_value(enum pageflags, PG_uptodate)) & 1;
}

// Returns the address of the file's inode, or 0.
global u64 read_inode_of_bio(u64 address)
{
	struct bio *bio = (void *)address;
	u32 op = READ_HOT(bio, bi_opf) & REQ_OP_MASK;
	struct address_space *mapping;
	struct bio_vec *vector;
	struct inode *inode;
	struct page *page;

	vector = (void *)READ_HOT(bio, bi_io_vec) +
		 (u64)READ_HOT(bio, bi_iter.bi_idx) * bpf_core_type_size(struct bio_vec);
	page = read_head_page(READ_HOT(vector, bv_page));
	mapping = READ_HOT(page, mapping);
	// The low bits mark anonymous memory.
	if (!mapping || (u64)mapping & 3 || !is_page_cache_io(page, op))
		return 0;
	inode = READ_HOT(mapping, host);
	if (READ_HOT(inode, i_mapping) != mapping || (READ_HOT(inode, i_mode) & S_IFMT) != S_IFREG)
		return 0;
	return (u64)inode;
}

// On ext4 and XFS, a direct request's private data begins with its kiocb, and that with its file.
// Other private data leads to no file on this disk.
global u64 read_inode_of_direct_bio(u64 address, u64 private)
{
	void *kiocb = (void *)read_word((void *)private);
	struct file *file = kiocb ? (void *)read_word(kiocb) : 0;
	struct address_space *mapping;
	struct super_block *filesystem;
	struct block_device *device;
	struct inode *inode;

	if (!file)
		return 0;
	inode = READ_HOT(file, f_inode);
	mapping = READ_HOT(inode, i_mapping);
	if ((READ_HOT(inode, i_mode) & S_IFMT) != S_IFREG || READ_HOT(mapping, host) != inode)
		return 0;
	filesystem = READ_HOT(inode, i_sb);
	device = READ_HOT(filesystem, s_bdev);
	return READ_HOT(device, bd_disk) == read_disk_of_bio((void *)address) ? (u64)inode : 0;
}

// Linux 7 gives a small direct read no private data, and allocates that in front of its bio instead.
// Direct I/O to a raw disk has as much in front of it, but no filesystem that holds the disk.
inlined u64 private_of(struct bio *bio)
{
	if (bpf_core_type_exists(struct iomap_dio_simple) && bio->bi_bdev->bd_holder_ops && bio->bi_pool &&
	    bio->bi_pool->front_pad == bpf_core_field_offset(struct iomap_dio_simple, bio))
		return address_of(bio) - bpf_core_field_offset(struct iomap_dio_simple, bio);
	return address_of(bio->bi_private);
}

inlined u64 inode_of_bio(struct bio *bio)
{
	struct bio_vec *vectors = bio->bi_io_vec;
	struct page *first;
	u64 inode = 0, private;

	if ((bio->bi_opf & REQ_OP_MASK) > REQ_OP_WRITE || !bio->bi_iter.bi_size || !vectors)
		return 0;
	// Most direct I/O is to anonymous memory, which shows without a helper call.
	first = vectors->bv_page;
	if (bio->bi_iter.bi_idx || !first || !(address_of(first->mapping) & 1))
		inode = read_inode_of_bio(address_of(bio));
	private = inode ? 0 : private_of(bio);
	return private ? read_inode_of_direct_bio(address_of(bio), private) : inode;
}
