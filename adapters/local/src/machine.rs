//! The memory and the cores that a model may use, within any container's limits.

use crate::LoadError;
use std::path::Path;

pub(crate) fn threads() -> usize {
    // Candle counts the physical cores, even those that a container may not use.
    candle_core::utils::get_num_threads().min(std::thread::available_parallelism().map_or(1, usize::from))
}

pub(crate) fn require_memory(needed: u64) -> Result<(), LoadError> {
    match available_memory() {
        Some(available) if available < needed => Err(LoadError::Memory { needed, available }),
        _ => Ok(()),
    }
}

/// In bytes, or `None` where the system does not say.
pub(crate) fn available_memory() -> Option<u64> {
    available_under(Path::new("/"))
}

fn available_under(root: &Path) -> Option<u64> {
    let mut bounds = Vec::from_iter(number(&root.join("proc/meminfo"), "MemAvailable:").map(|kib| kib << 10));
    for line in std::fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (mount, limit, used, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", "anon ", group),
            [_, "memory", group] => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ", group),
            _ => continue,
        };
        // Every group above this one binds too. Cached files do not count as used, since the kernel drops them.
        bounds.extend(Path::new(group.trim_start_matches('/')).ancestors().filter_map(|group| {
            let folder = root.join(mount).join(group);
            let used = number(&folder.join("memory.stat"), used).unwrap_or(0);
            Some(number(&folder.join(limit), "")?.saturating_sub(used))
        }));
    }
    bounds.into_iter().min()
}

/// The number on the first line of `file` that starts with `label`.
fn number(file: &Path, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

#[test]
fn the_tightest_bound_holds() {
    let root = tempfile::tempdir().unwrap();
    let with = |file: &str, text: &str| {
        let path = root.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        available_under(root.path())
    };
    assert_eq!(with("proc/self/cgroup", "4:memory:/c\n0::/a/b\n"), None);
    assert_eq!(with("proc/meminfo", "MemTotal: 9 kB\nMemAvailable:   4 kB\n"), Some(4096));
    assert_eq!(with("sys/fs/cgroup/a/b/memory.max", "max\n"), Some(4096));
    assert_eq!(with("sys/fs/cgroup/a/memory.max", "3000\n"), Some(3000));
    assert_eq!(with("sys/fs/cgroup/a/memory.stat", "anon 1000\nfile 1500\n"), Some(2000));
    assert_eq!(with("sys/fs/cgroup/memory/memory.limit_in_bytes", "500\n"), Some(500));
}
