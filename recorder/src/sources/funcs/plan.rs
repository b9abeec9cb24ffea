//! Turns the --func options into the set of instructions to probe.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use memmap2::Mmap;

use super::binary::{Binary, Callee, Symbol};
use super::choose::choose;
use super::exits::{self, Exits, Frames};
use super::generated::types::role as Role;
use super::locate::{self, Located};
use super::scope::Scope;
use super::seccomp;
use crate::config::Config;
use crate::symbols::debug_file;

/// Each function has a bit in a [`FunctionSet`].
pub const MAX_FUNCTIONS: usize = 64;

/// A bit for each of [`Plan::functions`].
pub type FunctionSet = u64;

#[derive(Default)]
pub struct Plan {
    pub targets: Vec<Target>,
    /// Sites and records refer to a function by its index here.
    pub functions: Vec<Function>,
    pub uses_uretprobes: bool,
    pub warnings: Vec<String>,
    /// The functions that may end in a tail call, by each name that another binary could call.
    tail_callers: HashMap<String, FunctionSet>,
}

/// One file that may get probes.
pub struct Target {
    pub located: Located,
    /// By offset in the file.
    pub sites: BTreeMap<u64, Site>,
    symbols: BTreeSet<String>,
    /// The file's functions that may end in a tail call, by address.
    tail_callers: HashMap<u64, FunctionSet>,
}

pub struct Function {
    pub name: String,
    pub binary: String,
}

/// A probed instruction. bpf/funcs/sites.h explains the first three fields.
#[derive(Clone, Copy)]
pub struct Site {
    pub roles: Role,
    pub function: u32,
    pub jumpers: FunctionSet,
    /// The functions that need this probe.
    pub users: FunctionSet,
    pub is_emulated: bool,
}

impl Target {
    fn new(located: Located) -> Self {
        let (sites, symbols, tail_callers) = Default::default();
        Self { located, sites, symbols, tail_callers }
    }

    /// Maps the file, and its debug file if it has one.
    fn map(&self) -> Result<(Mmap, Option<Mmap>)> {
        // SAFETY: the mappings are only read, and are unmapped before the recording starts.
        let map = |file: &File| unsafe { Mmap::map(file) };
        let Located { file, path, root, .. } = &self.located;
        let debug_file = debug_file(file, Path::new(path), &[root.clone(), "/".into()]);
        Ok((map(file)?, debug_file.and_then(|file| map(&file).ok())))
    }

    /// Adds a role to an instruction, which may have several. The site's `function` is set by its
    /// first role.
    fn mark(
        &mut self,
        binary: &Binary,
        address: u64,
        role: Role,
        users: FunctionSet,
    ) -> Result<&mut Site> {
        let site = self.sites.entry(binary.file_offset(address)?).or_insert_with(|| Site {
            roles: Role(0),
            function: users.trailing_zeros(),
            jumpers: 0,
            users: 0,
            is_emulated: exits::is_emulated(binary, address),
        });
        site.roles.0 |= role.0;
        site.users |= users;
        Ok(site)
    }
}

impl Plan {
    pub fn new(config: &Config, scope: &Scope) -> Result<Self> {
        let mut plan = Self { uses_uretprobes: config.funcs.uretprobes, ..Self::default() };
        let is_named = matches!(scope, Scope::Processes(_)) || config.target.is_some();
        let pids = &if is_named { scope.processes() } else { Vec::new() };
        if plan.uses_uretprobes {
            seccomp::check(&nix::sys::utsname::uname()?.release().to_string_lossy(), pids)?;
            plan.warnings.push(
                "With --uretprobes, calls begun before the start are not seen, and an exception or \
                 panic through a probed call aborts the program: leave it out unless you need it."
                    .into(),
            );
        }
        let mut targets = targets(config, pids)?;
        for target in targets.values_mut() {
            let path = target.located.path.clone();
            plan.place_sites(target).with_context(|| format!("cannot probe {path}"))?;
        }
        if !plan.tail_callers.is_empty() {
            for caller in likely_callers(config, scope) {
                targets.entry(caller.identity).or_insert_with(|| Target::new(caller));
            }
            // A caller that cannot be read, such as a script, only leaves its calls without an end.
            targets.values_mut().for_each(|target| _ = plan.place_landings(target));
        }
        plan.targets = targets.into_values().collect();
        Ok(plan)
    }

    fn place_sites(&mut self, target: &mut Target) -> Result<()> {
        let (bytes, debug_file) = target.map()?;
        let binary = Binary::parse(&bytes, debug_file.as_deref())?;
        let found = self.examine(&binary, &Frames::read(&binary), &target.symbols)?;
        let first = self.functions.len();
        let numbered = || {
            found
                .iter()
                .zip(first..)
                .map(|((entry, (_, exits)), number)| (*entry, exits, 1_u64 << number))
        };
        for (entry, _, function) in numbered() {
            let jumpers = numbered().filter(|(_, exits, _)| exits.targets.contains(&entry));
            target.mark(&binary, entry, Role::ROLE_ENTRY, function)?.jumpers =
                jumpers.map(|(.., it)| it).sum();
        }
        for (entry, exits, function) in numbered() {
            for (role, addresses) in
                [(Role::ROLE_RETURN, &exits.returns), (Role::ROLE_DEPARTURE, &exits.departures)]
            {
                for address in addresses {
                    target.mark(&binary, *address, role, function)?;
                }
            }
            if !exits.departures.is_empty() {
                target.tail_callers.insert(entry, function);
                for alias in binary.symbols.iter().filter(|symbol| symbol.address == entry) {
                    *self.tail_callers.entry(alias.name.into()).or_default() |= function;
                }
            }
        }
        let function = |(name, _)| Function { name, binary: target.located.path.clone() };
        self.functions.extend(found.into_values().map(function));
        Ok(())
    }

    fn place_landings(&self, target: &mut Target) -> Result<()> {
        let (bytes, debug_file) = target.map()?;
        let binary = Binary::parse(&bytes, debug_file.as_deref())?;
        if target.tail_callers.is_empty() && !self.tail_callers.keys().any(|it| binary.imports(it))
        {
            return Ok(());
        }
        let landings = exits::landings(&binary, |callee| match callee {
            Callee::At(address) => target.tail_callers.get(&address).copied(),
            Callee::Imported(name) => self.tail_callers.get(name).copied(),
        });
        for (address, functions) in landings {
            target.mark(&binary, address, Role::ROLE_LANDING, functions)?;
        }
        Ok(())
    }

    /// Each function's name and exits, by its address. A glob skips functions that cannot be
    /// probed.
    fn examine(
        &mut self,
        binary: &Binary,
        frames: &Frames,
        symbols: &BTreeSet<String>,
    ) -> Result<BTreeMap<u64, (String, Exits)>> {
        let mut found = BTreeMap::new();
        for typed in symbols {
            let chosen = choose(binary, typed)?;
            let (count, mut refusals) = (chosen.functions.len(), Vec::new());
            let new = chosen.functions.iter().filter(|it| !found.contains_key(&it.0.address));
            ensure!(
                self.functions.len() + found.len() + new.count() <= MAX_FUNCTIONS,
                "{typed} matches {count} functions, and at most {MAX_FUNCTIONS} can be probed in \
                 all: narrow it"
            );
            for (symbol, name) in chosen.functions {
                match self.exits_of(binary, frames, symbol) {
                    Ok(exits) => _ = found.entry(symbol.address).or_insert((name, exits)),
                    Err(why) => refusals.push(format!("{name}: {why}")),
                }
            }
            if let Some(refusal) = refusals.first() {
                ensure!(chosen.is_glob && refusals.len() < count, "{refusal}");
            }
            self.warnings.extend(refusals.iter().map(|refusal| format!("Left out {refusal}.")));
        }
        Ok(found)
    }

    fn exits_of(&self, binary: &Binary, frames: &Frames, symbol: &Symbol) -> Result<Exits> {
        ensure!(
            !symbol.is_ifunc,
            "it is an IFUNC, which only picks an implementation when the program loads: probe that \
             implementation, or a caller"
        );
        exits::check_entry(binary, symbol.address)?;
        if self.uses_uretprobes {
            ensure!(
                !matches!(symbol.name, "_start" | "__restore_rt")
                    && !frames.is_inside_frame(symbol.address),
                "nothing calls it, so a uretprobe would corrupt its stack: leave out --uretprobes"
            );
            return Ok(Exits::default());
        }
        exits::find(binary, frames, symbol).map_err(|why| {
            anyhow!(
                "its returns cannot be found safely, since {why}; probe a caller or, if nothing \
                 unwinds through it, add --uretprobes"
            )
        })
    }
}

/// The files to probe, by device and inode. In each process, a name may resolve to a different
/// file, or to none.
fn targets(config: &Config, pids: &[u32]) -> Result<BTreeMap<(u64, u64), Target>> {
    let views = if pids.is_empty() { vec![None] } else { pids.iter().copied().map(Some).collect() };
    let mut targets = BTreeMap::new();
    for wanted in &config.funcs.wanted {
        let command = config.command.first().map(Path::new);
        let (found, missing): (Vec<_>, Vec<_>) = (views.iter())
            .map(|pid| locate::locate(&wanted.binary, *pid, command))
            .partition(Result::is_ok);
        for located in if found.is_empty() { missing } else { found } {
            let located = located?;
            let target = targets.entry(located.identity).or_insert_with(|| Target::new(located));
            target.symbols.insert(wanted.symbol.clone());
        }
    }
    Ok(targets)
}

/// The files that may call the probed functions, as far as they are known by now.
fn likely_callers(config: &Config, scope: &Scope) -> Vec<Located> {
    match scope {
        Scope::Command => {
            Vec::from_iter(locate::locate(&config.command[0].to_string_lossy(), None, None).ok())
        }
        _ => locate::mapped_by(&scope.processes()),
    }
}
