// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Encodes a bio's origin, which is its file and its stack, as one number.
#pragma once

#include "../stacks.h"
#include "files.h"

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct origin_note);
} origin_notes SEC(".maps");

inlined u64 current_origin(void *ctx, u64 inode, u64 now)
{
	struct origin_note note = { inode ? noted_file(inode, now) : 0, current_stack(ctx) };
	u64 key;

	if (!common.with_files || !common.with_stacks)
		return note.file | note.stack;
	key = mix(mix(0, note.file), note.stack) | 1;
	if (!lookup(&origin_notes, &key))
		store_note(&origin_notes, &key, &note);
	return key;
}

inlined u64 file_of_origin(u64 origin)
{
	struct origin_note *note;

	if (!common.with_files)
		return 0;
	if (!common.with_stacks)
		return origin;
	note = lookup(&origin_notes, &origin);
	return note ? note->file : 0;
}
