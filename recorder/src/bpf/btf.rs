//! Reads from the running kernel's BTF the facts that CO-RE cannot query.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use libbpf_rs::btf::types::{Enum, FuncProto, Ptr, Typedef};
use libbpf_rs::btf::{Btf, ReferencesType, TypeId};

const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";

pub struct KernelTypes(Btf<'static>);

impl KernelTypes {
    pub fn read() -> Result<Self> {
        ensure!(
            Path::new(KERNEL_BTF).exists(),
            "there is no BTF at {KERNEL_BTF}: boot Linux 5.10 or later built with CONFIG_DEBUG_INFO_BTF, with /sys mounted"
        );
        Ok(Self(
            Btf::from_path(KERNEL_BTF)
                .with_context(|| format!("cannot read the kernel's BTF in {KERNEL_BTF}"))?,
        ))
    }

    /// The values of these enumerators, whichever enum holds each. Several are in anonymous enums.
    pub fn enumerators<const N: usize>(&self, names: [&str; N]) -> [Option<u32>; N] {
        let mut values = [None; N];
        for members in self.0.type_by_kind::<Enum<'_>>() {
            for member in members.iter() {
                if let Some(index) =
                    names.iter().position(|name| member.name.is_some_and(|found| found == *name))
                {
                    values[index] = u32::try_from(member.value).ok();
                }
            }
        }
        values
    }

    /// Whether a tracepoint's first argument is a pointer to the struct with this name.
    pub fn first_argument_is(&self, tracepoint: &str, name: &str) -> Result<bool> {
        let first = self.arguments(tracepoint)?.first().copied();
        let pointer = first.and_then(|id| self.0.type_by_id::<Ptr<'_>>(id));
        Ok(pointer.is_some_and(|it| it.referenced_type().name().is_some_and(|found| found == name)))
    }

    /// Whether sched_switch has the prev_state argument, for the setting in bpf/scheduler/switch.h.
    pub fn switch_has_prev_state(&self) -> Result<bool> {
        Ok(self.arguments("sched_switch")?.len() >= 4)
    }

    pub fn has_tracepoint(&self, name: &str) -> bool {
        self.arguments(name).is_ok()
    }

    fn arguments(&self, tracepoint: &str) -> Result<Vec<TypeId>> {
        let typedef = self.0.type_by_name::<Typedef<'_>>(&format!("btf_trace_{tracepoint}"));
        let pointer = typedef.and_then(|typedef| Ptr::try_from(typedef.referenced_type()).ok());
        let function = pointer.and_then(|it| FuncProto::try_from(it.referenced_type()).ok());
        let function = function.with_context(|| {
            format!("this kernel has no tracepoint {tracepoint}: it needs CONFIG_BPF_EVENTS")
        })?;
        // The first argument is the kernel's private data pointer, not one of the tracepoint's own.
        Ok(function.iter().skip(1).map(|argument| argument.ty).collect())
    }
}
