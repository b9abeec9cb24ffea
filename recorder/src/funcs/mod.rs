//! The `funcs` source: one row for each call of a chosen function.

mod binary;
mod choose;
mod exits;
mod locate;
mod names;
mod plan;
mod probes;
mod rows;
mod seccomp;
mod stale;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use iotape_format::tables::FUNCS;
use libbpf_rs::skel::{OpenSkel, SkelBuilder};

use crate::bpf::wire::{plain, skeleton};
use crate::bpf::{check_privileges, explain_failure, storage};
use crate::cli::{self, Args};
use crate::source::{Shared, Source, SourceKind};
use crate::terminal;
use crate::threads::{self, Traced};
use generated::FuncsSkelBuilder;
use generated::types::{call as Record, nest as Nest, site as Site};
use plan::Plan;
use probes::Probes;
use rows::Calls;

skeleton!("funcs");
plain!(Record, Nest, Site);

pub const KIND: SourceKind =
    SourceKind { name: FUNCS.name, is_implied: |args| !args.funcs.wanted.is_empty(), load };

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Time each call of this function; SYMBOL may be mangled, demangled or a glob
    #[arg(long = "func", value_name = "BINARY:SYMBOL", value_parser = wanted, help_heading = cli::SOURCES_HEADING)]
    wanted: Vec<Wanted>,

    /// With --func, catch returns by replacing return addresses. This CRASHES a program that throws,
    /// panics or switches stacks within a call
    #[arg(long, requires = "wanted", help_heading = cli::SOURCES_HEADING)]
    uretprobes: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Wanted {
    binary: String,
    symbol: String,
}

/// A symbol may hold colons, and so may a path, but only the path holds a slash after one.
fn wanted(text: &str) -> Result<Wanted, &'static str> {
    let before_operator = text.split("operator/").next().unwrap_or(text);
    let name = before_operator.rfind('/').unwrap_or(0);
    match text[name..].find(':').map(|colon| (&text[..name + colon], &text[name + colon + 1..])) {
        Some((binary, symbol))
            if !binary.is_empty() && !symbol.is_empty() && !symbol.starts_with(':') =>
        {
            Ok(Wanted { binary: binary.into(), symbol: symbol.into() })
        }
        _ => Err("write it as BINARY:SYMBOL, such as ./server:handle or libc:fsync"),
    }
}

fn load(args: &Args, shared: &Shared) -> Result<Box<dyn Source>> {
    ensure!(
        !args.funcs.wanted.is_empty() || args.check,
        "choose the functions with --func BINARY:SYMBOL"
    );
    check_privileges()?;
    ensure!(
        Path::new("/sys/bus/event_source/devices/uprobe").exists(),
        "this kernel has no uprobes: it needs CONFIG_UPROBE_EVENTS, with /sys mounted"
    );
    let plan = Plan::new(args)?;
    let probes = Probes::new(&plan)?;

    let mut open = FuncsSkelBuilder::default().open(storage())?;
    let common = threads::prepare(open.open_object_mut(), args, shared, false)?;
    open.maps.nests.set_max_entries(open.maps.states.max_entries())?;
    open.maps.rodata_data.as_mut().context("the programs have no settings")?.uses_uretprobes =
        plan.uses_uretprobes;
    probes.prepare(open.open_object_mut());
    let mut skel = open.load().map_err(explain_failure)?;
    let links = probes.attach(&mut skel)?;
    plan.warnings.iter().for_each(|warning| terminal::say(warning));
    Traced::source(Calls::new(skel, links, plan), common, shared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binary_ends_at_the_first_colon_of_its_name() {
        for (binary, symbol) in [
            ("libc", "fsync"),
            ("./db", "store::Log::append(char const*)"),
            ("/run/a:b/db", "<a::B as c::D>::e"),
            ("./db", "Path::operator/(std::string)"),
        ] {
            let expected = Wanted { binary: binary.into(), symbol: symbol.into() };
            assert_eq!(wanted(&format!("{binary}:{symbol}")), Ok(expected));
        }
        for bad in ["fsync", ":fsync", "libc:", "store::append"] {
            assert!(wanted(bad).is_err(), "{bad}");
        }
    }
}
