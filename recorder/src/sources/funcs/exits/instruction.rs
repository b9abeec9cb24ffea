//! What one machine instruction does to the flow of control.

use iced_x86::{
    Code, Decoder, DecoderOptions, EncodingKind, FlowControl, Mnemonic, OpKind, Register,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    /// On to the next instruction, perhaps after a call.
    Next,
    Jump(u64),
    Branch(u64),
    /// A switch, or a tail call through a pointer.
    Indirect,
    Return,
    Trap,
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub length: u64,
    pub flow: Flow,
    /// A fixed address that it reads, or computes.
    pub data: Option<u64>,
    /// Whether the kernel can execute the instruction correctly under a breakpoint.
    pub can_be_probed: bool,
    /// Whether the kernel emulates the instruction under a breakpoint, rather than single-stepping
    /// it.
    pub is_emulated: bool,
}

pub fn decode(code: &[u8], address: u64) -> Option<Instruction> {
    if cfg!(target_arch = "aarch64") { arm64(code, address) } else { x86(code, address) }
}

fn x86(code: &[u8], address: u64) -> Option<Instruction> {
    let it = Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();
    if it.is_invalid() {
        return None;
    }
    let flow = match it.flow_control() {
        _ if matches!(it.mnemonic(), Mnemonic::Int3 | Mnemonic::Hlt) => Flow::Trap,
        FlowControl::Exception => Flow::Trap,
        FlowControl::UnconditionalBranch => Flow::Jump(it.near_branch_target()),
        FlowControl::ConditionalBranch => Flow::Branch(it.near_branch_target()),
        FlowControl::IndirectBranch => Flow::Indirect,
        FlowControl::Return if it.mnemonic() == Mnemonic::Ret => Flow::Return,
        FlowControl::Return => Flow::Trap,
        _ => Flow::Next,
    };
    let is_fixed = it.op_kinds().any(|kind| kind == OpKind::Memory)
        && matches!(it.memory_base(), Register::RIP | Register::None);
    // Kernels refuse these prefixes, and some take a vector instruction for a jump and skip it.
    let can_be_probed = it.encoding() == EncodingKind::Legacy
        && flow != Flow::Trap
        && !it.has_lock_prefix()
        && matches!(it.segment_prefix(), Register::None | Register::FS | Register::GS);
    let data = is_fixed.then(|| it.memory_displacement64());
    let is_emulated = it.code() == Code::Push_r64 || it.op0_kind() == OpKind::NearBranch64;
    Some(Instruction { length: it.len() as u64, flow, data, can_be_probed, is_emulated })
}

fn arm64(code: &[u8], address: u64) -> Option<Instruction> {
    let word = u32::from_le_bytes(*code.first_chunk()?);
    let is = |mask: u32, value: u32| word & mask == value;
    // A signed count of words, in `bits` bits from `low` up.
    let target = |low: u32, bits: u32| {
        let words = (word << (32 - low - bits)).cast_signed() >> (32 - bits);
        address.wrapping_add_signed(i64::from(words) * 4)
    };
    let flow = match () {
        () if is(0xffff_fc1f, 0xd65f_0000) || is(0xffff_fbff, 0xd65f_0bff) => Flow::Return,
        () if is(0xfeff_f000, 0xd61f_0000) => Flow::Indirect,
        () if is(0xfc00_0000, 0x1400_0000) => Flow::Jump(target(0, 26)),
        // B.cond; CBZ and CBNZ; then TBZ and TBNZ.
        () if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => {
            Flow::Branch(target(5, 19))
        }
        () if is(0x7e00_0000, 0x3600_0000) => Flow::Branch(target(5, 14)),
        // BRK and UDF.
        () if is(0xffe0_001f, 0xd420_0000) || is(0xffff_0000, 0) => Flow::Trap,
        () => Flow::Next,
    };
    let loads_literal = is(0x3b00_0000, 0x1800_0000);
    let (authenticates, is_exclusive) =
        (is(0xfe1f_f800, 0xd61f_0800), is(0x3f80_0000, 0x0800_0000));
    Some(Instruction {
        length: 4,
        flow,
        data: loads_literal.then(|| target(5, 19)),
        can_be_probed: flow != Flow::Trap && !authenticates && !is_exclusive,
        is_emulated: flow != Flow::Next || loads_literal,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arm64_branches_are_followed() {
        for (word, text, flow) in [
            (0xd65f_03c0_u32, "ret", Flow::Return),
            (0xd65f_0bff, "retaa", Flow::Return),
            (0xd61f_0200, "br x16", Flow::Indirect),
            (0xd63f_0200, "blr x16", Flow::Next),
            (0x17ff_fffe, "b .-8", Flow::Jump(0xff8)),
            (0x9400_0004, "bl .+16", Flow::Next),
            (0x5400_0081, "b.ne .+16", Flow::Branch(0x1010)),
            (0xb4ff_ffe0, "cbz x0, .-4", Flow::Branch(0xffc)),
            (0x3718_0040, "tbnz w0, 3, .+8", Flow::Branch(0x1008)),
            (0xd420_7d00, "brk 1000", Flow::Trap),
        ] {
            assert_eq!(arm64(&word.to_le_bytes(), 0x1000).unwrap().flow, flow, "{text}");
        }
    }

    #[test]
    fn x86_instructions_that_kernels_mishandle_get_no_probe() {
        let can_be_probed = |code: &[u8]| x86(code, 0).unwrap().can_be_probed;
        assert!(can_be_probed(&[0xf3, 0x0f, 0x1e, 0xfa]), "endbr64");
        assert!(!can_be_probed(&[0x62, 0xe2, 0x7d, 0x28, 0x7a, 0xc6]), "vpbroadcastb");
        assert!(!can_be_probed(&[0xf0, 0xff, 0x07]), "lock inc");
    }
}
