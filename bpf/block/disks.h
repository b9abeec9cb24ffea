// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Decides which disks are recorded. Disks are chosen by name, so a disk that appears during the
// recording is found too.
#pragma once

#include "compat.h"
#include "../notes.h"

setting bool every_disk;
setting bool by_partition;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct disk_name);
	__type(value, struct disk_choice);
} chosen_disks SEC(".maps");

// The name of each recorded disk that has had I/O.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct disk_name);
} disk_notes SEC(".maps");

enum disk_kind { DISK_IGNORED, DISK_OF_REQUESTS, DISK_OF_BIOS };

struct disk {
	u32 key;
	enum disk_kind kind;
};

// A cache of identify_disk(). Each entry packs a disk's key (high half) and kind (low half) into
// one word, so that it is never seen half written.
u64 known_disks[1024];

// A disk's key. Device numbers are reused, so the key is diskseq (Linux 5.15), which is not. On
// older kernels it is a hash of the gendisk's address and device number.
#define DISK_KEY(gendisk, address, read)                                                                   \
	(bpf_core_field_exists((gendisk)->diskseq) ?                                                       \
		 (u32)read(gendisk, diskseq) :                                                             \
		 (u32)(mix(mix(address, read(gendisk, major)), read(gendisk, first_minor)) >> 32) | 1U << 31)

inlined bool is_nvme(const struct disk_name *name)
{
	return name->text[0] == 'n' && name->text[1] == 'v' && name->text[2] == 'm' && name->text[3] == 'e';
}

// Turns a hidden multipath disk's name, nvme0c1n2, into its namespace's, nvme0n2.
inlined void read_disk_name(struct gendisk *gendisk, struct disk_name *name)
{
	const char *text = (void *)gendisk + bpf_core_field_offset(gendisk->disk_name);
	u32 path = 0;

	bpf_probe_read_kernel_str(name->text, sizeof(name->text), text);
	if (!is_nvme(name))
		return;
	for (u32 i = 4; i < DISK_NAME_BYTES / 2; i++) {
		if (name->text[i] == 'c')
			path = i;
		if (name->text[i] != 'n')
			continue;
		if (path) {
			struct disk_name joined = {};

			bpf_probe_read_kernel(joined.text, path, text);
			bpf_probe_read_kernel_str(joined.text + path, DISK_NAME_BYTES / 2, text + i);
			*name = joined;
		}
		return;
	}
}

global u32 learn_disk(u64 address, u32 key)
{
	struct gendisk *gendisk = (void *)address;
	struct disk_name name = {};

	read_disk_name(gendisk, &name);
	if (!every_disk && !lookup(&chosen_disks, &name))
		return DISK_IGNORED;
	store_note(&disk_notes, &key, &name);
	// A multipath namespace takes bios, but each goes on to become a request on one of its paths.
	return BPF_CORE_READ(gendisk, queue, mq_ops) || is_nvme(&name) ? DISK_OF_REQUESTS : DISK_OF_BIOS;
}

inlined struct disk identify_disk(struct gendisk *gendisk)
{
	u64 address = address_of(gendisk);
	u64 *known, entry;
	u32 key;

	if (!address)
		return (struct disk){ 0, DISK_IGNORED };
	key = DISK_KEY(gendisk, address, READ_TYPED);
	known = &known_disks[key % 1024];
	entry = READ_NOW(*known);
	if (rarely(entry >> 32 != key)) {
		entry = (u64)key << 32 | learn_disk(address, key);
		READ_NOW(*known) = entry;
	}
	return (struct disk){ key, (u32)entry };
}

// Safe to call with a stale pointer, which may no longer point to a gendisk.
inlined bool is_recorded_disk(struct gendisk *gendisk)
{
	u32 key = DISK_KEY(gendisk, (u64)gendisk, BPF_CORE_READ);

	return lookup(&disk_notes, &key);
}

global int partition_is_chosen(u32 disk, u64 sector)
{
	struct disk_name *name = lookup(&disk_notes, &disk);
	struct disk_choice *choice = name ? lookup(&chosen_disks, name) : 0;

	if (!choice || !choice->partitions[0].end)
		return true;
	for (int i = 0; i < MAX_PARTITIONS; i++) {
		if (sector >= choice->partitions[i].start && sector < choice->partitions[i].end)
			return true;
	}
	return false;
}
