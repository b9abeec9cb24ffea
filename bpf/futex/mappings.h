// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the mapping that holds an address. bpf_find_vma needs Linux 5.17, and fails whenever another
// thread is changing a mapping. These walks take no lock, so they check what they find.
#pragma once

#include "../common.h"
#include "kernel.h"

#define MAX_RB_DEPTH 40
#define MAX_MAPLE_DEPTH 8

// A maple node is a parent, its pivots, and one slot more than pivots. Its type is in its address.
#define MAPLE_LEAF 1
#define MAPLE_WITH_GAPS 3
#define MAPLE_PIVOTS 15
#define MAPLE_PIVOTS_WITH_GAPS 9

inlined u64 word_at(u64 address)
{
	u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

inlined u32 maple_type(u64 entry)
{
	return entry >> 3 & 0xf;
}

global u64 maple_child(u64 entry, u64 address)
{
	u64 count = maple_type(entry) == MAPLE_WITH_GAPS ? MAPLE_PIVOTS_WITH_GAPS : MAPLE_PIVOTS;
	u64 node = entry & ~0xffULL, slot = 0;

	while (slot < count && word_at(node + 8 * (1 + slot)) < address)
		slot++;
	return word_at(node + 8 * (1 + count + slot));
}

inlined u64 walk_maple(struct mm_struct___with_maple *mm, u64 address)
{
	u64 entry = (u64)BPF_CORE_READ(mm, mm_mt.ma_root);

	for (int depth = 0; entry && depth < MAX_MAPLE_DEPTH; depth++) {
		u64 child = maple_child(entry, address);

		if (maple_type(entry) == MAPLE_LEAF)
			return child;
		entry = child;
	}
	return 0;
}

inlined u64 walk_rb(struct mm_struct___with_rb *mm, u64 address)
{
	u64 offset = bpf_core_field_offset(struct vm_area_struct___with_rb, vm_rb);
	struct rb_node *node = BPF_CORE_READ(mm, mm_rb.rb_node);

	for (int depth = 0; node && depth < MAX_RB_DEPTH; depth++) {
		struct vm_area_struct *vma = (void *)node - offset;

		if (address < BPF_CORE_READ(vma, vm_start))
			node = BPF_CORE_READ(node, rb_left);
		else if (address >= BPF_CORE_READ(vma, vm_end))
			node = BPF_CORE_READ(node, rb_right);
		else
			return (u64)vma;
	}
	return 0;
}

global u64 look_for_mapping(u64 mm, u64 address)
{
	struct vm_area_struct *vma;

	// Linux 6.1 moved the mappings from a red-black tree to a maple tree.
	if (bpf_core_field_exists(struct mm_struct___with_rb, mm_rb))
		vma = (void *)walk_rb((void *)mm, address);
	else
		vma = (void *)walk_maple((void *)mm, address);
	if (!vma || (u64)BPF_CORE_READ(vma, vm_mm) != mm)
		return 0;
	return BPF_CORE_READ(vma, vm_start) <= address && address < BPF_CORE_READ(vma, vm_end) ? (u64)vma : 0;
}

// Tries twice, since a lockless walk can fail while the tree is being rebalanced.
inlined struct vm_area_struct *mapping_at(struct task_struct *task, u64 address)
{
	u64 mm = (u64)BPF_CORE_READ(task, mm);

	return (void *)(look_for_mapping(mm, address) ?: look_for_mapping(mm, address));
}
