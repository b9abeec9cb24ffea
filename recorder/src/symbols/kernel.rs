//! Names kernel addresses from /proc/kallsyms.

use std::fs;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::description::Description;

const KERNEL: &str = "[kernel]";
/// kallsyms gives no sizes, so the last function of a module is taken to be no longer than this.
const LAST_FUNCTION_BYTES: u64 = 4096;
/// The same for a variable.
const LARGEST_VARIABLE_BYTES: u64 = 1 << 16;
const MAX_DESCRIBED: usize = 100_000;
const MACHINERY: [&str; 5] =
    ["bpf_prog_", "bpf_get_stack", "bpf_trace_run", "__bpf_trace_", "__traceiter_"];

pub struct Kernel {
    /// The lines without their addresses.
    listing: String,
    /// In order of address, each with the rest of its line: the type, the name and any module.
    symbols: Vec<(u64, Range<u32>)>,
    modules: Vec<String>,
    described: FxHashMap<u64, Arc<Description>>,
}

impl Kernel {
    pub fn read() -> Self {
        let modules = loaded_modules();
        Self { modules, ..Self::parse(&fs::read_to_string("/proc/kallsyms").unwrap_or_default()) }
    }

    fn parse(kallsyms: &str) -> Self {
        let (mut symbols, mut listing) = (Vec::new(), String::new());
        for line in kallsyms.split_terminator('\n') {
            if let Some((address, rest)) = line.split_once(' ')
                && let Ok(address @ 1..) = u64::from_str_radix(address, 16)
            {
                let start = listing.len() as u32;
                listing += rest;
                symbols.push((address, start..listing.len() as u32));
            }
        }
        // Of several names for one address, the first is the usual one.
        symbols.sort_by_key(|(address, _)| *address);
        symbols.dedup_by_key(|(address, _)| *address);
        Self { listing, symbols, modules: Vec::new(), described: FxHashMap::default() }
    }

    pub fn is_hidden(&self) -> bool {
        self.symbols.is_empty()
    }

    pub fn is_out_of_date(&self) -> bool {
        self.modules != loaded_modules()
    }

    /// Names a kernel stack. A sample's first address is exact, and may really be in a probe. A BPF
    /// program's stack has only return addresses, and begins with the BPF frames that captured it,
    /// which are dropped.
    pub fn describe(&mut self, addresses: &[u64], is_sample: bool) -> Vec<Arc<Description>> {
        let within = |(depth, address): (usize, &u64)| {
            address.saturating_sub((depth > 0 || !is_sample).into())
        };
        let mut frames = Vec::from_iter(
            addresses.iter().enumerate().map(within).map(|address| self.frame(address)),
        );
        if !is_sample {
            let is_own = |frame: &Description| {
                frame.binary.as_deref() == Some(KERNEL) && frame.function.is_some()
            };
            let top =
                frames.iter().take_while(|frame| is_machinery(frame) || !is_own(frame)).count();
            let last = frames[..top].iter().rposition(|frame| is_machinery(frame));
            frames.drain(..last.map_or(0, |last| last + 1));
        }
        frames
    }

    fn frame(&mut self, address: u64) -> Arc<Description> {
        if let Some(known) = self.described.get(&address) {
            return known.clone();
        }
        let found = self.find(address);
        let description = Arc::new(Description {
            kernel: true,
            binary: Some(found.map_or(KERNEL, |(_, module, _)| module).into()),
            function: found.map(|(name, _, offset)| (name.into(), offset)),
            ..Description::default()
        });
        if self.described.len() >= MAX_DESCRIBED {
            self.described.clear();
        }
        self.described.insert(address, description.clone());
        description
    }

    /// The global variable that an address lies in.
    pub fn variable(&self, address: u64) -> Option<&str> {
        let index = self.symbols.partition_point(|(start, _)| *start <= address).checked_sub(1)?;
        let (kind, name, _) = self.symbol(index)?;
        let is_inside = address - self.symbols[index].0 < LARGEST_VARIABLE_BYTES;
        (matches!(kind, "b" | "B" | "d" | "D") && is_inside).then_some(name)
    }

    /// The function, its module, and the distance from its start.
    fn find(&self, address: u64) -> Option<(&str, &str, u64)> {
        let index = self.symbols.partition_point(|(start, _)| *start <= address).checked_sub(1)?;
        let (kind, name, module) = self.symbol(index)?;
        let offset = address - self.symbols[index].0;
        let is_code = |kind| matches!(kind, "t" | "T" | "w" | "W");
        let has_end =
            self.symbol(index + 1).is_some_and(|(kind, _, next)| is_code(kind) && next == module);
        let is_inside = !name.ends_with("etext")
            && name != "_einittext"
            && (has_end || offset < LAST_FUNCTION_BYTES);
        (is_code(kind) && is_inside).then_some((name, module, offset))
    }

    fn symbol(&self, index: usize) -> Option<(&str, &str, &str)> {
        let (_, line) = self.symbols.get(index)?;
        let mut words =
            self.listing[line.start as usize..line.end as usize].split_ascii_whitespace();
        Some((words.next()?, words.next()?, words.next().unwrap_or(KERNEL)))
    }
}

fn is_machinery(frame: &Description) -> bool {
    frame
        .function
        .as_ref()
        .is_some_and(|(name, _)| MACHINERY.iter().any(|start| name.starts_with(start)))
}

/// Each loaded module's name and address.
fn loaded_modules() -> Vec<String> {
    let listing = fs::read_to_string("/proc/modules").unwrap_or_default();
    listing.lines().map(|line| line.split(' ').step_by(5).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A synthetic /proc/kallsyms.
    const LISTING: &str = "1000 T schedule\n2000 t bpf_trace_run2\n3000 t __traceiter_x\n4000 T _etext\n\
                           90000 t first\t[ext4]\n90100 t last\t[ext4]\n";

    fn names(addresses: &[u64], is_sample: bool) -> Vec<String> {
        let frames = Kernel::parse(LISTING).describe(addresses, is_sample);
        let name = |it: &Arc<Description>| {
            format!(
                "{}{}",
                it.function.as_ref().map_or("?", |(name, _)| name),
                it.binary.as_deref().unwrap()
            )
        };
        frames.iter().map(name).collect()
    }

    #[test]
    fn the_frames_that_took_a_stack_are_stripped_but_a_sample_keeps_them() {
        let stack = [0xa0000, 0x2010, 0x3010, 0x90010, 0x2000];
        assert_eq!(names(&stack, false), ["first[ext4]", "schedule[kernel]"]);
        assert_eq!(names(&stack, true)[..2], ["?[kernel]", "bpf_trace_run2[kernel]"]);
    }

    #[test]
    fn an_address_past_the_code_has_no_name() {
        assert_eq!(
            names(&[0x4010, 0x90110, 0x98000], true),
            ["?[kernel]", "last[ext4]", "?[kernel]"]
        );
    }
}
