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

use anyhow::{Context, Result};
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};

use crate::bpf::wire::{plain, skeleton};
use crate::bpf::{Common, check_privileges, explain_failure, storage};
use crate::config::Config;
use crate::source::Source;
use crate::sources::shared::Shared;
use crate::sources::threads::{self, Traced};
use crate::terminal;
use calibrate::HitCosts;
use generated::FuncsSkelBuilder;
use generated::types::{call as Record, nest as Nest, site as WireSite};
use plan::Plan;
use probes::Probes;
use rows::Calls;
use scope::Scope;

skeleton!("funcs");
plain!(Record, Nest, WireSite);

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    check_privileges()?;
    let scope = Scope::from_config(config)?;
    let plan = Plan::new(config, &scope)?;
    let probes = Probes::new(&plan)?;
    let budget = config.funcs.budget;

    let mut open = FuncsSkelBuilder::default().open(storage())?;
    let common = threads::prepare(open.open_object_mut(), config, shared, false)?;
    open.maps.nests.set_max_entries(open.maps.states.max_entries())?;
    let settings = open.maps.rodata_data.as_mut().context("the programs have no settings")?;
    (settings.uses_uretprobes, settings.has_budget) = (plan.uses_uretprobes, budget.is_some());
    probes.prepare(open.open_object_mut());
    let mut skel = open.load().map_err(explain_failure)?;
    // The programs must know the recorder before they can name a new process to it.
    Common::install(skel.object_mut())?;
    let costs = budget.is_some().then(|| HitCosts::measure(&skel.progs.on_site_0));
    let costs = costs
        .transpose()
        .context("cannot set a uprobe, which needs root and CONFIG_UPROBE_EVENTS")?;
    let follower = probes.attach(&mut skel, &scope, costs)?;
    plan.warnings.iter().for_each(|warning| terminal::say(warning));
    Traced::source(Calls::new(skel, follower, plan, budget, shared.clock), common, shared)
}
