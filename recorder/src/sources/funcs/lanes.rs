//! Gives each site a lane, as bpf/funcs/sites.h explains, and fills the programs' `sites` map.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use libbpf_rs::{MapCore, MapFlags, OpenObject};

use super::WireSite;
use super::calibrate::HitCosts;
use super::plan::{Plan, Site};
use crate::bpf::bytes_of;

const LANES: u32 = 8;
const PLACES: u64 = 4096;

pub struct Probe {
    /// The probed file, as an index into [`Plan::targets`].
    pub target: usize,
    pub offset: u64,
    pub site: Site,
    pub program: Program,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Program {
    Lane(u32),
    /// For a uretprobe.
    Trampoline,
}

impl Program {
    /// bpf/funcs.bpf.c has each program twice, for the sets 0 and 1.
    pub fn name(self, set: u32) -> String {
        match self {
            Self::Lane(lane) => format!("on_lane{lane}_{set}"),
            Self::Trampoline => format!("on_trampoline_{set}"),
        }
    }
}

pub fn assign(plan: &Plan) -> Result<Vec<Probe>> {
    let (mut probes, mut taken) = (Vec::new(), HashMap::new());
    for (target, sites) in plan.targets.iter().map(|target| &target.sites).enumerate() {
        for (&offset, &site) in sites {
            let lane = taken.entry(offset % PLACES).or_insert(0);
            ensure!(*lane < LANES, "these functions need too many probes: choose fewer");
            let programs =
                [Some(Program::Lane(*lane)), plan.uses_uretprobes.then_some(Program::Trampoline)];
            probes.extend(programs.into_iter().flatten().map(|program| Probe {
                target,
                offset,
                site,
                program,
            }));
            *lane += 1;
        }
    }
    Ok(probes)
}

/// The first lane is always loaded, for `--check`. The second set is needed only under a budget.
pub fn load_only_used_programs(open: &mut OpenObject, probes: &[Probe], has_budget: bool) {
    for program in (0..LANES).map(Program::Lane).chain([Program::Trampoline]) {
        let is_used = program == Program::Lane(0) || probes.iter().any(|it| it.program == program);
        for (set, is_loaded) in [(0, is_used), (1, is_used && has_budget)] {
            let copy = open.progs_mut().find(|it| *it.name() == *program.name(set));
            copy.expect("each lane has a program").set_autoload(is_loaded);
        }
    }
}

pub fn describe_sites(
    sites: &impl MapCore,
    probes: &[Probe],
    costs: Option<HitCosts>,
) -> Result<()> {
    let has_uretprobes = probes.iter().any(|probe| probe.program == Program::Trampoline);
    for &Probe { offset, site, program, .. } in probes {
        let Program::Lane(lane) = program else { continue };
        let cost_ns = costs.map_or(0, |costs| costs.ns(site.is_emulated, has_uretprobes));
        let Site { jumpers, function, roles, .. } = site;
        let index = (u64::from(lane) * PLACES + offset % PLACES) as u32;
        sites.update(
            bytes_of(&index),
            bytes_of(&WireSite { jumpers, cost_ns, function, roles }),
            MapFlags::ANY,
        )?;
    }
    Ok(())
}
