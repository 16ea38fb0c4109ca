//! Finds, counts and kills a launcher's descendants.

use crate::{Sandbox, Support};
use rustix::{
    io::Errno,
    process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, set_child_subreaper, wait},
};
use std::{collections::HashMap, fs, io, thread, time::Duration};

struct Process {
    pid: Pid,
    parent: Pid,
    group: Pid,
    threads: u64,
}

/// Makes a daemon the launcher's child when its parent goes.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    // A name without "troupe", so that killing troupe by name spares those who clean up after it.
    rustix::thread::set_name(c"launcher")?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Returns when the launcher has no children. Only children are aimed at, since their ids cannot be reused until they
/// are reaped; each round makes children of the next generation.
pub(crate) fn kill_descendants(_command: Pid) {
    let (launcher, mut pause) = (getpid(), Duration::from_micros(200));
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {
                pause = Duration::from_micros(200);
                continue;
            }
            Ok(None) => {}
            Err(_) => return,
        }
        for child in processes().filter(|process| process.parent == launcher) {
            // A group dies at once, however fast it forks. Any but the launcher's was made by a descendant.
            if child.group != launcher && child.group != Pid::INIT {
                let _ = kill_process_group(child.group, Signal::KILL);
            }
            let _ = kill_process(child.pid, Signal::KILL);
        }
        // One that is stuck in the kernel, or has become another user, is waited for.
        thread::sleep(pause);
        pause = Duration::from_millis(100).min(pause * 2);
    }
}

/// Enforces the limit on processes where the kernel does not: for root, and without a user namespace.
pub(crate) struct Census {
    limit: u64,
    counted: u64,
    /// The newest id on the machine at that count.
    newest: Option<u64>,
}

impl Census {
    pub(crate) fn new(sandbox: &Sandbox, support: &Support) -> Self {
        let first_process = u64::from(support.namespaces);
        let newest = u64::try_from(getpid().as_raw_pid()).ok();
        Self { limit: sandbox.limits.processes.saturating_add(first_process), counted: 0, newest }
    }

    pub(crate) fn exceeded(&mut self) -> bool {
        let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let newest = load.split_whitespace().nth(4).and_then(|id| id.parse::<u64>().ok());
        // Reading all of /proc is dear, and needless until the machine has made enough ids to pass the limit.
        let made = newest.zip(self.newest).and_then(|(now, then)| now.checked_sub(then));
        if made.is_none_or(|made| self.counted + made > self.limit) {
            (self.counted, self.newest) = (count_threads(), newest);
        }
        self.counted > self.limit
    }
}

fn count_threads() -> u64 {
    let mut children: HashMap<Pid, Vec<Process>> = HashMap::new();
    for process in processes() {
        children.entry(process.parent).or_default().push(process);
    }
    let (mut parents, mut threads) = (vec![getpid()], 0);
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            threads += child.threads;
            parents.push(child.pid);
        }
    }
    threads
}

/// Newest first, which gives a process that keeps forking the least time to move on.
fn processes() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    ids.into_iter().rev().filter_map(|id| {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name before the last parenthesis is the process's own choice, and may be any bytes.
        let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<_> = rest.split_ascii_whitespace().take(18).collect();
        let pid = |index: usize| Pid::from_raw(fields.get(index)?.parse().ok().filter(|&id| id > 0)?);
        let threads = fields.get(17)?.parse().ok()?;
        Some(Process { pid: Pid::from_raw(id)?, parent: pid(1)?, group: pid(2)?, threads })
    })
}
