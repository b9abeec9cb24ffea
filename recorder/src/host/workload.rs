//! Extracts the container, Kubernetes pod and systemd unit from a cgroup's path.

#[derive(Debug, Default, PartialEq)]
pub struct Workload {
    pub container: Option<String>,
    pub pod: Option<String>,
    pub unit: Option<String>,
}

impl Workload {
    pub fn from_path(path: &str) -> Self {
        let innermost = |read: fn(&str) -> Option<String>| path.rsplit('/').find_map(read);
        Self { container: innermost(container), pod: innermost(pod), unit: innermost(unit) }
    }
}

/// `ID`, `docker-ID.scope`, `cri-containerd-ID.scope` or `lxc.payload.NAME`.
fn container(step: &str) -> Option<String> {
    let id = step.trim_end_matches(".scope").rsplit(['-', ':']).next()?;
    let is_id = id.len() == 64 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_id.then_some(id).or(step.strip_prefix("lxc.payload.")).map(str::to_owned)
}

/// `podUID`, or `kubepods-burstable-podUID.slice` with underscores for the UID's dashes.
fn pod(step: &str) -> Option<String> {
    let uid = step.split(".slice").next()?.rsplit_once("pod")?.1.replace('_', "-");
    (uid.len() >= 32 && uid.bytes().all(|digit| digit.is_ascii_hexdigit() || digit == b'-'))
        .then_some(uid)
}

fn unit(step: &str) -> Option<String> {
    (step.ends_with(".service") || step.ends_with(".scope")).then(|| step.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_give_up_their_container_pod_and_unit() {
        let id = "0123456789abcdef".repeat(4);
        let uid = "2c48913c-b29f-11e7-9350-020968147796";
        let scope = format!("cri-containerd-{id}.scope");
        let slice = format!("kubepods-burstable-pod{}.slice", uid.replace('-', "_"));
        let cases = [
            (
                format!("/kubepods.slice/{slice}/{scope}"),
                Some(id.as_str()),
                Some(uid),
                Some(scope.as_str()),
            ),
            (format!("/kubepods/besteffort/pod{uid}/{id}"), Some(&id), Some(uid), None),
            (format!("/docker/{id}"), Some(&id), None, None),
            (
                "/lxc.payload.db1/system.slice/cron.service".into(),
                Some("db1"),
                None,
                Some("cron.service"),
            ),
            ("/system.slice/podman.service".into(), None, None, Some("podman.service")),
            ("/".into(), None, None, None),
        ];
        for (path, container, pod, unit) in cases {
            let found = Workload::from_path(&path);
            assert_eq!(
                (found.container.as_deref(), found.pod.as_deref(), found.unit.as_deref()),
                (container, pod, unit)
            );
        }
    }
}
