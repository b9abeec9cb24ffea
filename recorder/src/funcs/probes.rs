//! Gives each site a lane, as bpf/funcs/sites.h explains, and attaches the programs.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use libbpf_rs::skel::Skel;
use libbpf_rs::{Link, MapCore, MapFlags, OpenObject, ProgramAttachType, UprobeMultiOpts};
use nix::sys::resource::{Resource, getrlimit};

use super::generated::FuncsSkel;
use super::plan::{Plan, Target};
use crate::bpf::{KernelTypes, bytes_of, explain_failure};
use crate::proc::path_of;

const LANES: u32 = 8;
const PLACES: u64 = 4096;
const TRAMPOLINE: &str = "on_trampoline";
/// Descriptors that the rest of the recorder may need.
const SPARE_DESCRIPTORS: u64 = 256;

pub struct Probes<'a> {
    plan: &'a Plan,
    /// The offsets for each lane and target.
    lanes: BTreeMap<(u32, usize), Vec<u64>>,
    /// One link can hold many probes, and then removes them all at once.
    has_multi_links: bool,
}

impl<'a> Probes<'a> {
    pub fn new(plan: &'a Plan) -> Result<Self> {
        let (mut lanes, mut taken) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
        for (number, target) in plan.targets.iter().enumerate() {
            for offset in target.sites.keys() {
                let lane = taken.entry(offset % PLACES).or_insert(0);
                ensure!(*lane < LANES, "these functions need too many probes: choose fewer");
                lanes.entry((*lane, number)).or_default().push(*offset);
                *lane += 1;
            }
        }
        // Such links came in Linux 6.6, but at first missed a process's other threads. Sessions
        // came after the fix.
        let [sessions] = KernelTypes::read()?.enumerators(["BPF_TRACE_UPROBE_SESSION"]);
        let count: usize = plan.targets.iter().map(|it| it.sites.len() * it.pids.len()).sum();
        let descriptors =
            count as u64 * if plan.uses_uretprobes { 4 } else { 2 } + SPARE_DESCRIPTORS;
        ensure!(
            sessions.is_some() || descriptors <= getrlimit(Resource::RLIMIT_NOFILE)?.0,
            "these functions need {count} probes: choose fewer, or run `ulimit -n {descriptors}`"
        );
        Ok(Self { plan, lanes, has_multi_links: sessions.is_some() })
    }

    /// Only the programs in use are loaded. The first lane always is, for `--check`.
    pub fn prepare(&self, open: &mut OpenObject) {
        let last = self.lanes.keys().map(|(lane, _)| *lane).max().unwrap_or(0);
        for mut program in open.progs_mut() {
            let name = program.name().to_string_lossy().into_owned();
            let is_used = match (0..LANES).find(|lane| program_of(*lane) == name) {
                Some(lane) => lane <= last,
                None if name == TRAMPOLINE => self.plan.uses_uretprobes,
                None => continue,
            };
            program.set_autoload(is_used);
            if self.has_multi_links {
                program.set_attach_type(ProgramAttachType::TraceUprobeMulti);
            }
        }
    }

    pub fn attach(&self, skel: &mut FuncsSkel) -> Result<Vec<Link>> {
        let endings = [skel.progs.on_exit.attach(), skel.progs.on_exec.attach()];
        let mut links =
            endings.into_iter().collect::<Result<Vec<_>, _>>().map_err(explain_failure)?;
        for ((lane, target), offsets) in &self.lanes {
            let target = &self.plan.targets[*target];
            for offset in offsets {
                let index = (u64::from(*lane) * PLACES + offset % PLACES) as u32;
                let site = bytes_of(&target.sites[offset]);
                skel.maps.sites.update(bytes_of(&index), site, MapFlags::ANY)?;
            }
            let programs =
                [Some(program_of(*lane)), self.plan.uses_uretprobes.then(|| TRAMPOLINE.into())];
            for program in programs.iter().flatten() {
                links.extend(self.attach_program(skel, program, target, offsets).with_context(
                    || {
                        format!(
                            "the kernel refused a uprobe in {}, which needs root",
                            target.located.path
                        )
                    },
                )?);
            }
        }
        Ok(links)
    }

    fn attach_program(
        &self,
        skel: &mut FuncsSkel,
        name: &str,
        target: &Target,
        offsets: &[u64],
    ) -> Result<Vec<Link>> {
        let program = skel.object_mut().progs_mut().find(|program| program.name() == name);
        let program = program.with_context(|| format!("there is no program {name}"))?;
        let (path, retprobe) = (path_of(&target.located.file), name == TRAMPOLINE);
        let offsets = Vec::from_iter(offsets.iter().map(|offset| *offset as usize));
        let mut links = Vec::new();
        for pid in target.pids.iter().map(|pid| pid.unwrap_or(-1)) {
            if self.has_multi_links {
                let all =
                    UprobeMultiOpts { offsets: offsets.clone(), retprobe, ..Default::default() };
                links.push(program.attach_uprobe_multi_with_opts(pid, &path, "", all)?);
                continue;
            }
            for offset in &offsets {
                links.push(program.attach_uprobe(retprobe, pid, &path, *offset)?);
            }
        }
        Ok(links)
    }
}

fn program_of(lane: u32) -> String {
    format!("on_site_{lane}")
}
