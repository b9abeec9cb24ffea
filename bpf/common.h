// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Macros and helpers that every source's programs use.
//
// Programs nest and are preempted, so they keep their scratch data on the stack and count
// atomically. A function marked `global` is verified once, not at each call, which keeps loading
// fast. Linux 5.10 lets it take and return integers only, so kernel objects reach it as addresses.
#pragma once

#include "kernel.h"
#include "wire.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define inlined static __always_inline
#define global __noinline
#define rarely(condition) __builtin_expect(!!(condition), 0)

// A load-time constant: the kernel drops the code that it turns off.
#define setting const volatile

// In a section of its own, so that the recorder sets it in the same way for every source.
setting struct common_settings common SEC(".rodata.common");

#define READ_NOW(place) (*(volatile typeof(place) *)&(place))

// An add that returns nothing is the only atomic operation before Linux 5.12.
#define atomic_add(place, amount) ((void)__atomic_fetch_add(place, amount, __ATOMIC_RELAXED))

// Without the barrier clang may add a field's offset before the test for null, which the verifier
// refuses.
inlined void *lookup(void *map, const void *key)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (!value)
		return 0;
	barrier_var(value);
	return value;
}

// The verifier allows no arithmetic on a typed pointer, but negating one gives a plain number.
inlined u64 address_of(const void *pointer)
{
	u64 address = (u64)pointer;

	asm volatile("%0 = -%0; %0 = -%0" : "+r"(address));
	return address;
}

// The high bits of the result depend on all bits of both arguments.
inlined u64 mix(u64 hash, u64 value)
{
	return (hash ^ (hash >> 32) ^ value) * 0x9e3779b97f4a7c15ULL;
}

// Replaces BPF_CORE_READ where the verifier knows the pointer's type, and needs no helper call. Test
// a pointer for null before any such load: one that faults in a program with subprograms crashes
// Linux 5.10.
#define READ_TYPED(pointer, field) ((pointer)->field)

extern void *bpf_rdonly_cast(const void *address, u32 type) __ksym __weak;

// The word at any kernel address, or 0. With a cast that takes one load, where a helper takes three
// calls. Linux 6.2 has casts, but a load that faults may crash it, so they wait for 6.9's arenas.
inlined u64 read_word(const void *address)
{
	u64 word = 0;

	if (bpf_core_enum_value_exists(enum bpf_map_type, BPF_MAP_TYPE_ARENA)) {
		struct hlist_head *cast = bpf_rdonly_cast(address, bpf_core_type_id_kernel(struct hlist_head));

		return address_of(cast->first);
	}
	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

// Replaces BPF_CORE_READ on a hot path, for a number or a pointer. It reads a whole word, so the
// field must not end its object.
#define READ_HOT(pointer, field) ((typeof((pointer)->field))read_word(&(pointer)->field))
