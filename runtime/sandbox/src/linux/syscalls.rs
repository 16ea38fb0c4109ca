//! Seccomp: refuses the system calls that lead out of the sandbox by ways that Landlock does not watch.

use crate::{Support, Unsupported};
use libc::c_long;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen,
    SeccompCmpOp::{self, Eq, MaskedEq, Ne},
    SeccompCondition, SeccompFilter, SeccompRule, TargetArch, sock_filter,
};
use std::{collections::BTreeMap, env::consts::ARCH, io};

/// Too new for libc to name everywhere; the numbers are the same on every architecture.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;

/// Reported as missing, so that programs fall back. A filter cannot see the flags of `clone3` or inside a ring.
const ABSENT: [c_long; 4] =
    [libc::SYS_clone3, libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];

/// The user's keyrings, and ways to watch the kernel.
const REFUSED: [c_long; 8] = [
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    libc::SYS_setns,
];

/// Shared with the host unless there is an IPC namespace.
const IPC: [c_long; 13] = [
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// These would reach outside files unless mounts are read-only. Programs expect file systems that lack them.
const ATTRIBUTES: [c_long; 9] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SETXATTRAT,
    REMOVEXATTRAT,
    FILE_SETATTR,
];

/// A test of one argument: its position, the comparison and the value.
type Test = (u8, SeccompCmpOp, u64);

/// A call, refused when it passes all these tests.
type Refusal = (c_long, Vec<Test>);

pub(super) fn available() -> Result<(), Unsupported> {
    TargetArch::try_from(ARCH).map_err(|_| Unsupported::Platform)?;
    // SAFETY: asking for the current mode takes no pointer and changes nothing.
    #[allow(unsafe_code)]
    let mode = unsafe { libc::prctl(libc::PR_GET_SECCOMP) };
    if mode < 0 { Err(Unsupported::NoSeccomp) } else { Ok(()) }
}

pub(super) fn forbid_namespaces() -> io::Result<()> {
    apply(vec![(libc::ENOSYS, always(&[libc::SYS_clone3])), (libc::EPERM, user_namespaces())])
}

pub(super) fn restrict(network: bool, support: &Support) -> io::Result<()> {
    let mut refused = [always(&REFUSED), user_namespaces(), sockets(network, support), set_user_id()].concat();
    // Typing into a terminal.
    refused.extend([libc::TIOCSTI, libc::TIOCLINUX].map(|request| (libc::SYS_ioctl, vec![(1, Eq, request as _)])));
    let mut groups = vec![(libc::ENOSYS, always(&ABSENT))];
    if !support.namespaces {
        refused.extend(always(&IPC));
        // Lowering the launcher's limits would kill it without a signal.
        refused.push((libc::SYS_prlimit64, vec![(0, Ne, 0)]));
        groups.push((libc::EOPNOTSUPP, always(&ATTRIBUTES)));
    }
    groups.push((libc::EPERM, refused));
    apply(groups)
}

fn always(calls: &[c_long]) -> Vec<Refusal> {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

fn has(argument: u8, bit: u64) -> Vec<Test> {
    vec![(argument, MaskedEq(bit), bit)]
}

/// A new user namespace would bring back every capability.
fn user_namespaces() -> Vec<Refusal> {
    [libc::SYS_clone, libc::SYS_unshare].map(|call| (call, has(0, libc::CLONE_NEWUSER as u64))).into()
}

fn set_user_id() -> Vec<Refusal> {
    let calls = [
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_chmod, 1),
        (libc::SYS_fchmod, 1),
        (libc::SYS_fchmodat, 2),
        (FCHMODAT2, 2),
    ];
    calls.map(|(call, mode)| (call, has(mode, libc::S_ISUID.into()))).into()
}

fn sockets(network: bool, support: &Support) -> Vec<Refusal> {
    let mut families = Vec::new();
    let mut refused = vec![(libc::SYS_socketpair, vec![(0, Ne, libc::AF_UNIX as u64)])];
    if network || support.namespaces {
        // Resolvers list the interfaces through netlink's routing protocol.
        families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
        refused.push((libc::SYS_socket, vec![(0, Eq, libc::AF_NETLINK as u64), (2, Ne, libc::NETLINK_ROUTE as u64)]));
    }
    if support.unix_sockets {
        families.push(libc::AF_UNIX);
    } else {
        // Half of a datagram pair can still send to any address. A raw Unix socket is a datagram socket.
        let kinds = [libc::SOCK_DGRAM, libc::SOCK_RAW];
        refused.extend(kinds.map(|kind| (libc::SYS_socketpair, vec![(1, MaskedEq(0xf), kind as u64)])));
    }
    if families.is_empty() {
        refused.push((libc::SYS_socket, Vec::new()));
    } else {
        refused.push((libc::SYS_socket, families.into_iter().map(|family| (0, Ne, family as u64)).collect()));
    }
    refused
}

/// Installs one filter that answers each group of refusals with its error number.
fn apply(groups: Vec<(i32, Vec<Refusal>)>) -> io::Result<()> {
    let instruction = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    // The x32 calls share x86-64's architecture but not its numbers, so they would pass every rule.
    let mut program = vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 0x4000_0000),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    let allow = instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW);
    // The kernel takes long over each filter, so they are chained: where one would allow, it jumps to the next.
    for (errno, refusals) in groups {
        let filter = compile(errno, refusals).map_err(io::Error::other)?;
        let jump = |index| instruction(libc::BPF_JMP | libc::BPF_JA, 0, (filter.len() - index - 1) as u32);
        let steps = filter.iter().enumerate();
        program.extend(steps.map(|(index, step)| if *step == allow { jump(index) } else { step.clone() }));
    }
    program.push(allow);
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

fn compile(errno: i32, refusals: Vec<Refusal>) -> Result<BpfProgram, seccompiler::BackendError> {
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for (call, tests) in refusals {
        let rules = rules.entry(call).or_default();
        if !tests.is_empty() {
            // The kernel ignores the upper halves of these arguments, so the filter must too.
            let condition = |(argument, op, value)| SeccompCondition::new(argument, SeccompCmpArgLen::Dword, op, value);
            rules.push(SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)?);
        }
    }
    SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(errno as u32), ARCH.try_into()?)?.try_into()
}
