//! The memory that Linux allows this process: by its cgroups, and by its resource limits.
//!
//! Other systems have none of these files, and so no limits.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Error, IoContext, Result};

/// The files of one version of the cgroup memory controller.
struct CgroupVersion {
    file_system: &'static str,
    /// How `/proc/self/cgroup` and the mount options name the hierarchy. The unified one has no name.
    controller: &'static str,
    limit_files: &'static [&'static str],
    /// The keys of `memory.stat` for the subtree's memory that cannot be reclaimed. The page cache can.
    usage_keys: [&'static str; 2],
}

const CGROUP_VERSIONS: [CgroupVersion; 2] = [
    CgroupVersion {
        file_system: "cgroup2",
        controller: "",
        limit_files: &["memory.max", "memory.high"],
        usage_keys: ["anon", "shmem"],
    },
    CgroupVersion {
        file_system: "cgroup",
        controller: "memory",
        limit_files: &["memory.limit_in_bytes"],
        usage_keys: ["total_rss", "total_shmem"],
    },
];

/// A text file of the kernel.
struct KernelFile {
    path: PathBuf,
    text: String,
}

impl KernelFile {
    /// A file that is absent, or that a sandbox hides, is empty: it states no limit.
    fn read(path: PathBuf) -> Result<Self> {
        let bytes = match std::fs::read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Vec::new(),
            outcome => outcome.doing("read", &path)?,
        };
        Ok(Self { path, text: String::from_utf8_lossy(&bytes).into_owned() })
    }

    /// Parses the number after `key` at the start of a line. Returns `None` for an absent key or an unlimited value.
    fn parse_value(&self, key: &str) -> Result<Option<u64>> {
        let mut values = self.text.lines().filter_map(|line| line.strip_prefix(key));
        let value = values.find(|rest| key.is_empty() || rest.starts_with(char::is_whitespace));
        match value.and_then(|rest| rest.split_whitespace().next()) {
            None | Some("max" | "unlimited") => Ok(None),
            Some(word) => word.parse().map(Some).map_err(|_| {
                Error::input(
                    self.path.display(),
                    None,
                    format!("invalid value {word:?}: expected a number; pass --memory"),
                )
            }),
        }
    }
}

/// Decodes the octal escapes of a path in `/proc/self/mountinfo`.
fn unescape_mount_path(field: &str) -> PathBuf {
    field.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n").replace(r"\134", r"\").into()
}

impl CgroupVersion {
    fn has_controller(&self, list: &str) -> bool {
        list.split(',').any(|name| name == self.controller)
    }

    /// Returns the directories of the process's cgroup and of its visible ancestors. `memberships` and `mounts` are the
    /// texts of `/proc/self/cgroup` and `/proc/self/mountinfo`.
    fn list_directories(&self, memberships: &str, mounts: &str) -> Vec<PathBuf> {
        let mut entries = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let Some((_, cgroup)) = entries.find(|(controllers, _)| self.has_controller(controllers)) else {
            return Vec::new();
        };
        let mut directories = Vec::new();
        for (mount, source) in mounts.lines().filter_map(|line| line.split_once(" - ")) {
            let mount: Vec<_> = mount.split(' ').collect();
            let source: Vec<_> = source.split(' ').collect();
            if let [_, _, _, mount_root, mount_point, ..] = mount[..]
                && let [file_system, _, options, ..] = source[..]
                && file_system == self.file_system
                && (self.controller.is_empty() || self.has_controller(options))
                && let Ok(relative) = Path::new(cgroup).strip_prefix(unescape_mount_path(mount_root))
            {
                directories
                    .extend(relative.ancestors().map(|ancestor| unescape_mount_path(mount_point).join(ancestor)));
            }
        }
        directories
    }

    /// Returns the bytes between the lowest limit of the cgroup at `directory` and the usage of all its tasks.
    fn read_available_bytes(&self, directory: &Path) -> Result<Option<u64>> {
        let statistics = KernelFile::read(directory.join("memory.stat"))?;
        // In version 1 this covers the ancestors that a container cannot see.
        let mut limits = vec![statistics.parse_value("hierarchical_memory_limit")?];
        for name in self.limit_files {
            limits.push(KernelFile::read(directory.join(name))?.parse_value("")?);
        }
        let mut used_bytes = 0;
        for key in self.usage_keys {
            used_bytes += statistics.parse_value(key)?.unwrap_or(0);
        }
        Ok(limits.into_iter().flatten().min().map(|limit| limit.saturating_sub(used_bytes)))
    }
}

/// Returns the bytes that the process can still use under the tightest of its cgroups. `root` is `/`, except in tests.
pub(crate) fn read_cgroup_available_bytes(root: &Path) -> Result<Option<u64>> {
    let memberships = KernelFile::read(root.join("proc/self/cgroup"))?;
    let mounts = KernelFile::read(root.join("proc/self/mountinfo"))?;
    let mut available = Vec::new();
    for version in &CGROUP_VERSIONS {
        for directory in version.list_directories(&memberships.text, &mounts.text) {
            available
                .extend(version.read_available_bytes(&root.join(directory.strip_prefix("/").unwrap_or(&directory)))?);
        }
    }
    Ok(available.into_iter().min())
}

/// Returns the bytes that the process can still map under `ulimit -v` and `ulimit -d`. `root` is `/`, except in tests.
pub(crate) fn read_available_address_space(root: &Path) -> Result<Option<u64>> {
    let limits = KernelFile::read(root.join("proc/self/limits"))?;
    let mut available = Vec::new();
    for (limit_key, usage_key) in [("Max address space", "VmSize:"), ("Max data size", "VmData:")] {
        if let Some(limit) = limits.parse_value(limit_key)? {
            let used_kib = KernelFile::read(root.join("proc/self/status"))?.parse_value(usage_key)?.unwrap_or(0);
            available.push(limit.saturating_sub(used_kib << 10));
        }
    }
    Ok(available.into_iter().min())
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2_MOUNT: (&str, &str) = ("proc/self/mountinfo", "30 24 0:26 / /cg rw shared:9 - cgroup2 cgroup2 rw\n");
    const V2_TASK: (&str, &str) = ("proc/self/cgroup", "0::/job/task\n");

    fn create_tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        root
    }

    fn read_cgroup_tree(files: &[(&str, &str)]) -> Option<u64> {
        read_cgroup_available_bytes(create_tree(files).path()).unwrap()
    }

    #[test]
    fn memory_high_is_limit_and_page_cache_is_not_usage() {
        let files = [
            V2_MOUNT,
            V2_TASK,
            ("cg/job/task/memory.max", "max\n"),
            ("cg/job/task/memory.high", "1000\n"),
            ("cg/job/task/memory.stat", "anon_thp 7\nanon 100\nfile 800\nshmem 50\n"),
        ];
        assert_eq!(read_cgroup_tree(&files), Some(850));
    }

    #[test]
    fn parent_limit_binds_child_without_controller() {
        assert_eq!(read_cgroup_tree(&[V2_MOUNT, V2_TASK, ("cg/job/memory.max", "1000\n")]), Some(1000));
    }

    #[test]
    fn sibling_usage_counts_against_parent_limit() {
        let files = [
            V2_MOUNT,
            V2_TASK,
            ("cg/job/memory.max", "1000\n"),
            ("cg/job/memory.stat", "anon 900\n"),
            ("cg/job/task/memory.max", "500\n"),
            ("cg/job/task/memory.stat", "anon 1\n"),
        ];
        assert_eq!(read_cgroup_tree(&files), Some(100));
    }

    #[test]
    fn version_1_limit_is_found_below_mount_root() {
        let mounts = "1 0 0:1 /docker/a /cpu rw - cgroup cgroup rw,cpu\n\
                      2 0 0:2 /docker/a /my\\040memory rw - cgroup cgroup rw,memory\n\
                      3 0 0:3 / /unified rw - cgroup2 cgroup2 rw\n";
        let files = [
            ("proc/self/mountinfo", mounts),
            ("proc/self/cgroup", "5:cpu:/docker/a\n4:memory:/docker/a/task\n0::/\n"),
            ("my memory/task/memory.limit_in_bytes", "9223372036854771712\n"),
            ("my memory/memory.limit_in_bytes", "1000\n"),
            ("my memory/memory.stat", "rss 1\ntotal_cache 500\ntotal_rss 300\n"),
        ];
        assert_eq!(read_cgroup_tree(&files), Some(700));
        let hidden_parent = ("my memory/task/memory.stat", "hierarchical_memory_limit 600\ntotal_rss 200\n");
        assert_eq!(read_cgroup_tree(&[&files[..], &[hidden_parent]].concat()), Some(400));
    }

    #[test]
    fn absent_or_unlimited_cgroup_has_no_limit() {
        assert_eq!(read_cgroup_tree(&[]), None);
        assert_eq!(read_cgroup_tree(&[V2_MOUNT, V2_TASK, ("cg/job/memory.max", "max\n")]), None);
    }

    #[test]
    fn invalid_limit_is_error_that_names_file() {
        let root = create_tree(&[V2_MOUNT, V2_TASK, ("cg/job/memory.max", "much\n")]);
        let message = read_cgroup_available_bytes(root.path()).unwrap_err().to_string();
        assert!(message.contains("memory.max: invalid value \"much\""), "{message}");
    }

    #[test]
    fn address_space_is_soft_limit_less_mapped_bytes() {
        let limits = "Max data size  unlimited  unlimited  bytes\nMax address space  10240  unlimited  bytes\n";
        let root = create_tree(&[("proc/self/limits", limits), ("proc/self/status", "VmSize:\t  4 kB\n")]);
        assert_eq!(read_available_address_space(root.path()).unwrap(), Some(6144));
    }
}
