//! The `funcs` source: one row for each call of a chosen function.

mod binary;
mod budget;
mod calibrate;
mod choose;
mod event;
mod exits;
mod follower;
mod locate;
mod names;
mod plan;
mod probes;
mod rows;
mod scope;
mod seccomp;
mod stale;
mod tracefs;

use anyhow::{Context, Result, ensure};
use iotape_format::tables::FUNCS;
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};

use crate::bpf::wire::{plain, skeleton};
use crate::bpf::{Common, check_privileges, explain_failure, storage};
use crate::cli::{self, Args};
use crate::source::{Shared, Source, SourceKind};
use crate::terminal;
use crate::threads::{self, Traced};
use budget::Share;
use calibrate::HitCosts;
use generated::FuncsSkelBuilder;
use generated::types::{call as Record, nest as Nest, site as WireSite};
use plan::Plan;
use probes::Probes;
use rows::Calls;
use scope::Scope;

skeleton!("funcs");
plain!(Record, Nest, WireSite);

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

    /// With --func, take out probes that cost more than this share of their target's CPU time, or
    /// `off` [default: 10%, but off for a COMMAND]
    #[arg(long, value_name = "SHARE", value_parser = budget::share, requires = "wanted", help_heading = cli::SOURCES_HEADING)]
    func_budget: Option<Share>,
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
    let scope = Scope::from_args(args)?;
    let plan = Plan::new(args, &scope)?;
    let probes = Probes::new(&plan)?;
    // COMMAND was started in order to be measured.
    let default = if args.follows_command() { Share::Off } else { budget::DEFAULT };
    let budget = args.funcs.func_budget.unwrap_or(default);

    let mut open = FuncsSkelBuilder::default().open(storage())?;
    let common = threads::prepare(open.open_object_mut(), args, shared, false)?;
    open.maps.nests.set_max_entries(open.maps.states.max_entries())?;
    let settings = open.maps.rodata_data.as_mut().context("the programs have no settings")?;
    (settings.uses_uretprobes, settings.has_budget) = (plan.uses_uretprobes, budget != Share::Off);
    probes.prepare(open.open_object_mut());
    let mut skel = open.load().map_err(explain_failure)?;
    // The programs must know the recorder before they can name a new process to it.
    Common::install(skel.object_mut())?;
    let costs = (budget != Share::Off).then(|| HitCosts::measure(&skel.progs.on_site_0));
    let costs = costs
        .transpose()
        .context("cannot set a uprobe, which needs root and CONFIG_UPROBE_EVENTS")?;
    let follower = probes.attach(&mut skel, &scope, costs)?;
    plan.warnings.iter().for_each(|warning| terminal::say(warning));
    Traced::source(Calls::new(skel, follower, plan, budget, shared.clock), common, shared)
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
