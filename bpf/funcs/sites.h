// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Tells which probed instruction (site) a thread has reached, and reads its return address.
//
// Linux 5.10 passes a program nothing that identifies its probe. But an instruction's offset in its
// page (its place) is the same wherever its file is mapped. Sites that share a place get different
// copies of the program, called lanes, so lane and place together identify a site.
#pragma once

#include "../common.h"

#define LANES 8
#define PLACES 4096

enum role {
	ROLE_ENTRY = 1,
	ROLE_RETURN = 2,
	// A jump that may leave for code without probes.
	ROLE_DEPARTURE = 4,
	// The instruction after a call to a function that has a departure.
	ROLE_LANDING = 8,
};

struct site {
	// A bit for each function that can reach this entry by jumps alone.
	u64 jumpers;
	// What one hit costs the thread.
	u64 cost_ns;
	// The function that contains the site or, if the site is only a landing, the function
	// called.
	u32 function;
	enum role roles;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, LANES * PLACES);
	__type(key, u32);
	__type(value, struct site);
} sites SEC(".maps");

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpadded"

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct mm_struct___with_uprobes {
	struct uprobes_state uprobes_state;
};

#pragma clang diagnostic pop
#pragma clang attribute pop

// The address with which a uretprobe, ours or another tool's, replaces a return address.
inlined u64 trampoline(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct mm_struct___with_uprobes *mm = (void *)BPF_CORE_READ(task, mm);

	return BPF_CORE_READ(mm, uprobes_state.xol_area, vaddr);
}

#if defined(__TARGET_ARCH_x86)

#define POPPED_BY_RETURN 8
#define instruction_of(registers) ((registers)->ip)
#define return_address_of(registers) return_address_at((registers)->sp)

// Returns 0 if the stack cannot be read.
inlined u64 return_address_at(u64 sp)
{
	u64 address = 0;

	bpf_probe_read_user(&address, sizeof(address), (void *)sp);
	return address;
}

#else

#define POPPED_BY_RETURN 0
#define instruction_of(registers) ((registers)->pc)
// The high bits may hold a pointer authentication code.
#define return_address_of(registers) ((registers)->regs[30] << 16 >> 16)
// On arm64 each function saves its return address at an offset of its own, so it cannot be read.
#define return_address_at(sp) 0

#endif

inlined struct site *site_reached(struct pt_regs *registers, u32 lane)
{
	u32 index = lane * PLACES + instruction_of(registers) % PLACES;

	return lookup(&sites, &index);
}
