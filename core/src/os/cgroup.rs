//! The CPU quota of this process's control group, on Linux.
//!
//! The standard library rounds a quota down, and `num_cpus` reads it only once.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The quota as it is now, in CPUs, if there is one.
pub fn cpu_quota() -> Option<f64> {
    if crate::sync::MODELLED {
        return None;
    }
    // The mount table can be long, and these mounts do not move.
    static MOUNTS: LazyLock<Vec<Mount>> = LazyLock::new(|| mounts(&read("/proc/self/mountinfo")));
    smallest_quota(&MOUNTS, &read("/proc/self/cgroup"))
}

/// Rounds up, so that none of a quota goes unused.
pub(super) fn whole_cpus(quota: f64) -> usize {
    (quota.ceil() as usize).max(1)
}

/// A mounted hierarchy of groups that can hold CPU quotas.
struct Mount {
    version_2: bool,
    /// The group that appears at `folder`. A container sees only its own part of the hierarchy.
    root: PathBuf,
    folder: PathBuf,
}

fn mounts(mountinfo: &str) -> Vec<Mount> {
    let path = |field: &str| field.replace("\\040", " ").replace("\\134", "\\").into();
    let parse = |line: &str| {
        let (place, file_system) = line.split_once(" - ")?;
        let (mut place, mut file_system) = (place.split(' '), file_system.split(' '));
        let version_2 = match file_system.next()? {
            "cgroup2" => true,
            "cgroup" if lists_cpu(file_system.nth(1)?) => false,
            _ => return None,
        };
        Some(Mount {
            version_2,
            root: path(place.nth(3)?),
            folder: path(place.next()?),
        })
    };
    mountinfo.lines().filter_map(parse).collect()
}

/// Every group above the process's own limits it too.
fn smallest_quota(mounts: &[Mount], memberships: &str) -> Option<f64> {
    let smallest_in = |mount: &Mount| {
        let group = memberships.lines().find_map(|line| mount.group(line))?;
        let quotas = group.ancestors().filter_map(|group| mount.quota(group));
        quotas.reduce(f64::min)
    };
    mounts.iter().filter_map(smallest_in).reduce(f64::min)
}

impl Mount {
    /// The group in a line of `/proc/self/cgroup`, relative to this mount, if it lies in it.
    fn group<'a>(&self, line: &'a str) -> Option<&'a Path> {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let same_hierarchy = if self.version_2 {
            controllers.is_empty()
        } else {
            lists_cpu(controllers)
        };
        Path::new(group)
            .strip_prefix(&self.root)
            .ok()
            .filter(|_| same_hierarchy)
    }

    /// No limit is written as `max` or `-1`, neither of which parses.
    fn quota(&self, group: &Path) -> Option<f64> {
        let file = |name| read(self.folder.join(group).join(name));
        let text = if self.version_2 {
            file("cpu.max")
        } else {
            format!("{} {}", file("cpu.cfs_quota_us"), file("cpu.cfs_period_us"))
        };
        let mut numbers = text
            .split_whitespace()
            .map(|word| word.parse::<usize>().ok());
        let (quota, period) = (numbers.next()??, numbers.next()??);
        (period > 0).then(|| quota as f64 / period as f64)
    }
}

fn lists_cpu(controllers: &str) -> bool {
    controllers.split(',').any(|name| name == "cpu")
}

/// A file that cannot be read sets no limit.
fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::{Mount, mounts, smallest_quota};

    /// A made-up hierarchy, in a folder whose name needs escaping in a mount table.
    struct Hierarchy {
        folder: TempDir,
        mounts: Vec<Mount>,
    }

    impl Hierarchy {
        fn new(root: &str, file_system: &str) -> Hierarchy {
            let folder = TempDir::with_prefix("c group").unwrap();
            let at = folder.path().to_str().unwrap().replace(' ', "\\040");
            let mounts = mounts(&format!(
                "1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:9 {root} {at} rw shared:4 - {file_system}"
            ));
            Hierarchy { folder, mounts }
        }

        fn write(&self, file: &str, text: &str) {
            let path = self.folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }

        fn quota(&self, memberships: &str) -> Option<usize> {
            smallest_quota(&self.mounts, memberships).map(super::whole_cpus)
        }
    }

    #[test]
    fn a_quota_is_rounded_up_and_read_anew() {
        let groups = Hierarchy::new("/", "cgroup2 cgroup2 rw");
        for (text, cpus) in [
            ("190000 100000\n", Some(2)),
            ("200000 100000\n", Some(2)),
            ("210000 100000\n", Some(3)),
            ("1000 100000\n", Some(1)),
            ("max 100000\n", None),
            ("100000 0\n", None),
            ("", None),
        ] {
            groups.write("cpu.max", text);
            assert_eq!(groups.quota("0::/\n"), cpus, "{text}");
        }
    }

    #[test]
    fn a_quota_keeps_its_fraction() {
        let groups = Hierarchy::new("/", "cgroup2 cgroup2 rw");
        groups.write("cpu.max", "10000 100000");
        assert_eq!(smallest_quota(&groups.mounts, "0::/"), Some(0.1));
    }

    #[test]
    fn a_parent_limits_its_children_and_no_other_group() {
        let groups = Hierarchy::new("/", "cgroup2 cgroup2 rw");
        groups.write("pod/cpu.max", "300000 100000");
        groups.write("pod/app/cpu.max", "800000 100000");
        groups.write("other/cpu.max", "100000 100000");
        assert_eq!(groups.quota("4:memory:/other\n0::/pod/app"), Some(3));
        assert_eq!(groups.quota("0::/free"), None);
    }

    #[test]
    fn version_1_is_read_from_inside_a_container() {
        let groups = Hierarchy::new("/docker/a1", "cgroup cgroup rw,cpu,cpuacct");
        let memberships = "5:cpuset:/docker/a1/x\n4:cpu,cpuacct:/docker/a1\n0::/";
        groups.write("cpu.cfs_period_us", "100000\n");
        groups.write("cpu.cfs_quota_us", "190000\n");
        assert_eq!(groups.quota(memberships), Some(2));
        assert_eq!(groups.quota("4:cpu,cpuacct:/docker/b2"), None);
        groups.write("cpu.cfs_quota_us", "-1\n");
        assert_eq!(groups.quota(memberships), None);
    }
}
