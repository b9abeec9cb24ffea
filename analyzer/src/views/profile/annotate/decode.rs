//! Turns x86-64 and arm64 machine code into text, and names the addresses that it refers to.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use iced_x86::{DecoderOptions, Formatter, GasFormatter, OpKind};
use object::Architecture;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use crate::tables::stacks::Build;

/// A stub loads its pointer within this many instructions.
const STUB_INSTRUCTIONS: usize = 3;
const MNEMONIC_WIDTH: usize = 7;
const INVALID: &str = "(bad)";

pub struct Instruction {
    pub address: u64,
    pub text: String,
    /// The name of what it jumps to, calls or uses. Within the function, that is an offset: `+0x1a`.
    pub target: Option<String>,
}

struct Decoded {
    address: u64,
    /// Without its last operand, if that is `target`.
    text: String,
    target: Option<u64>,
    /// The fixed address that it reads or writes.
    memory: Option<u64>,
}

/// The instructions that begin within `function`.
pub fn disassemble(build: &Build, function: Range<u64>) -> Result<Vec<Instruction>> {
    let instruction = |Decoded { address, text, target, memory }| {
        let name = match (target, memory) {
            (Some(at), _) if function.contains(&at) => Some(format!("+{:#x}", at - function.start)),
            (Some(at), _) if build.is_stub(at) => stub_name(build, at),
            (Some(at), _) | (_, Some(at)) => name_of(build, at),
            (None, None) => None,
        };
        let text = match (target, &name) {
            (Some(_), Some(name)) => format!("{text}<{name}>"),
            (Some(target), None) => format!("{text}{target:#x}"),
            (None, Some(name)) => format!("{text}  <{name}>"),
            (None, None) => text,
        };
        Instruction { address, text, target: name }
    };
    let within = decode(build, function.start)?.take_while(|it| it.address < function.end);
    Ok(within.map(instruction).collect())
}

fn name_of(build: &Build, address: u64) -> Option<String> {
    match build.symbol(address) {
        Some(symbol) if symbol.offset == 0 => Some(symbol.name),
        Some(symbol) => Some(format!("{}+{:#x}", symbol.name, symbol.offset)),
        None => Some(format!("{}@got", build.pointee(address)?)),
    }
}

fn stub_name(build: &Build, address: u64) -> Option<String> {
    let pointer = decode(build, address).ok()?.take(STUB_INSTRUCTIONS).find_map(|it| it.memory)?;
    Some(format!("{}@plt", build.pointee(pointer)?))
}

fn decode(build: &Build, address: u64) -> Result<Box<dyn Iterator<Item = Decoded> + '_>> {
    let path = build.path.display();
    let code =
        build.code(address).with_context(|| format!("{path} has no code at {address:#x}"))?;
    Ok(match build.architecture {
        Architecture::X86_64 => Box::new(x86_64(code, address)),
        Architecture::Aarch64 => Box::new(arm64(code, address)),
        other => bail!("{path} is for {other:?}, and only x86-64 and arm64 can be annotated"),
    })
}

/// In AT&T syntax, as objdump and perf have it.
fn x86_64(code: &[u8], start: u64) -> impl Iterator<Item = Decoded> {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_uppercase_hex(false);
    options.set_rip_relative_addresses(true);
    options.set_first_operand_char_index(MNEMONIC_WIDTH as u32 + 1);
    let decoder = iced_x86::Decoder::with_ip(64, code, start, DecoderOptions::NONE);
    decoder.into_iter().map(move |it| {
        let target = (it.op0_kind() == OpKind::NearBranch64).then(|| it.near_branch_target());
        let mut text = String::new();
        if target.is_some() {
            formatter.format_mnemonic(&it, &mut text);
            text = format!("{text:MNEMONIC_WIDTH$} ");
        } else {
            formatter.format(&it, &mut text);
        }
        let memory = it.is_ip_rel_memory_operand().then(|| it.ip_rel_memory_address());
        Decoded { address: it.ip(), text, target, memory }
    })
}

fn arm64(code: &[u8], start: u64) -> impl Iterator<Item = Decoded> {
    // A fixed address takes two instructions, of which the first puts its page in a register.
    let mut page: Option<(u16, u64)> = None;
    code.chunks_exact(4).enumerate().map(move |(index, word)| {
        let (address, page_before) = (start + 4 * index as u64, page.take());
        let Ok(it) = InstDecoder::default().decode(&mut U8Reader::new(word)) else {
            return Decoded { address, text: INVALID.into(), target: None, memory: None };
        };
        let text = it.to_string();
        let (mnemonic, mut operands) = text.split_once(' ').unwrap_or((&text, ""));
        let (mut target, mut memory) = (None, None);
        for operand in it.operands {
            match (operand, page_before) {
                (Operand::PCOffset(distance), _) => {
                    operands = operands.strip_suffix(&operand.to_string()).unwrap_or(operands);
                    target = Some(address.wrapping_add_signed(distance));
                }
                (Operand::RegPreIndex(base, offset, _), Some((register, page)))
                    if base == register =>
                {
                    memory = Some(page.wrapping_add_signed(offset.into()));
                }
                _ => {}
            }
        }
        let mut text = format!("{mnemonic:MNEMONIC_WIDTH$} {operands}");
        if let (Opcode::ADRP, Operand::Register(_, register)) = (it.opcode, it.operands[0]) {
            page = target.take().map(|at| (register, at & !0xfff));
            text.extend(page.map(|(_, page)| format!("{page:#x}")));
        }
        if target.is_none() {
            text.truncate(text.trim_end().len());
        }
        Decoded { address, text, target, memory }
    })
}
