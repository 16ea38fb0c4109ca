//! Tries to break each promise of the launcher and its sandbox, with harmless probes at things that the test made.
#![cfg(target_os = "linux")]

use rustix::fs::{FlockOperation, flock};
use std::{
    env, fs,
    net::{TcpListener, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::{
            fs::{PermissionsExt, symlink},
            net::{SocketAddr, UnixDatagram, UnixListener},
        },
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
    time::Duration,
};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use troupe_sandbox::{Exit, Finished, Launch, Limits, Sandbox, Support, environment, support, toolchains};

const PATIENCE: Duration = Duration::from_secs(60);

/// Leaves a daemon in a session of its own, which holds the output and a lock for as long as it lives.
const DAEMON: &str = "
import fcntl
lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)
ready, tell = os.pipe()
if not os.fork():
    os.setsid()
    if not os.fork(): os.close(tell); time.sleep(100)
    os._exit(0)
os.close(tell); os.read(ready, 1); open('ready', 'w')
";

static HOST: LazyLock<Vec<(String, String)>> = LazyLock::new(|| env::vars().collect());
static TOOLCHAINS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| toolchains(&HOST));

/// The interpreter itself, since a version manager's shim takes longer than a probe.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let found = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    String::from_utf8_lossy(&found.expect("python3 is installed").stdout).trim().into()
});

/// A workspace, `files`, among things that its commands should leave alone.
struct Bench {
    root: TempDir,
    sandbox: Sandbox,
    support: Support,
}

/// Runs a check with all that the machine offers and then without namespaces, under `/tmp` and elsewhere.
fn in_each_mode(check: impl AsyncFn(Bench) + Sync) {
    for (forbid, parent) in [(false, "/tmp"), (false, "/var/tmp"), (true, "/tmp")] {
        let mode = || {
            if forbid {
                troupe_sandbox::forbid_namespaces().expect("seccomp works");
                if support().is_err() {
                    return eprintln!("this kernel confines nothing without namespaces");
                }
            }
            let bench = Bench::new(parent);
            eprintln!("in {parent} with {:?}", bench.support);
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime").block_on(check(bench));
        };
        thread::scope(|scope| drop(scope.spawn(mode)));
    }
}

impl Bench {
    fn new(parent: &str) -> Self {
        let root = tempfile::tempdir_in(parent).expect("a folder");
        let sandbox = Sandbox { readable: TOOLCHAINS.clone(), ..Sandbox::default() };
        let mut bench = Self { root, sandbox, support: support().expect("this machine can confine commands") };
        bench.sandbox.writable = ["files", "home", "tmp"].map(|name| bench.folder(name)).into();
        bench.folder("outside");
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Makes a folder that holds one `file`.
    fn folder(&self, name: &str) -> PathBuf {
        let folder = self.path(name);
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("file"), "text")).expect("a folder");
        folder
    }

    fn launch(&self, argv: &[&str]) -> Launch {
        Launch {
            argv: argv.iter().map(|word| word.to_string()).collect(),
            cwd: self.path("files"),
            env: environment(&HOST, &self.path("home"), &self.path("tmp"), self.sandbox.network, &[]),
            sandbox: Some(self.sandbox.clone()),
            launcher: Some(env!("CARGO_BIN_EXE_troupe").into()),
        }
    }

    fn python(&self, code: &str) -> Launch {
        self.launch(&[&PYTHON, "-ISc", &format!("import os, time\nfrom _socket import *\n{code}")])
    }

    async fn allows(&self, code: &str) {
        let finished = run(&self.python(code)).await;
        assert_eq!(finished.exit, Exit::Code(0), "{code}\n{}", text(&finished.stderr.head));
    }

    /// The probe fails in the sandbox and, as a control, works outside it.
    async fn refuses(&self, code: &str) {
        let confined = run(&self.python(code)).await;
        assert_eq!(confined.exit, Exit::Code(1), "{code}");
        assert!(text(&confined.stderr.head).contains("Error"), "{code}");
        let control = run(&unconfined(self.python(code))).await;
        assert_eq!(control.exit, Exit::Code(0), "the control: {code}\n{}", text(&control.stderr.head));
    }

    async fn allows_if(&self, allowed: bool, code: &str) {
        if allowed { self.allows(code).await } else { self.refuses(code).await }
    }

    fn daemon_lives(&self) -> bool {
        let lock = fs::File::open(self.path("files/lock")).expect("the daemon started");
        flock(lock, FlockOperation::NonBlockingLockExclusive).is_err()
    }

    async fn daemon_started(&self) {
        eventually(|| fs::remove_file(self.path("files/ready")).is_ok()).await;
        assert!(self.daemon_lives());
    }
}

fn unconfined(launch: Launch) -> Launch {
    Launch { sandbox: None, ..launch }
}

async fn run(launch: &Launch) -> Finished {
    launch.run(b"", PATIENCE, 4096).await.expect("the launcher works")
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

async fn eventually(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("it happens in the end");
}

#[test]
fn a_command_ends_as_it_would_in_a_shell() {
    in_each_mode(async |bench| {
        for (argv, exit, says) in [
            (&["sh", "-c", "echo oh >/dev/stderr; exit 3"][..], Exit::Code(3), "oh"),
            (&["sh", "-c", "kill -TERM $$"], Exit::Signal(15), ""),
            (&["sh", "-c", "kill -PIPE $$"], Exit::Signal(13), ""),
            (&["sh", "-c", "kill -KILL 0"], Exit::Signal(9), ""),
            (&["no-such-program"], Exit::Code(127), "no-such-program: command not found"),
            (&["./file"], Exit::Code(126), "./file: cannot execute"),
            (&[], Exit::Code(127), "no program"),
        ] {
            for launch in [bench.launch(argv), unconfined(bench.launch(argv))] {
                let finished = run(&launch).await;
                assert_eq!(finished.exit, exit, "{argv:?}");
                assert!(text(&finished.stderr.head).contains(says), "{argv:?}");
            }
        }
        assert_eq!(
            run(&Launch { cwd: bench.path("files/gone"), ..bench.launch(&["true"]) }).await.exit,
            Exit::Code(126)
        );
    });
}

#[test]
fn only_a_broken_launcher_or_sandbox_is_an_error() {
    in_each_mode(async |mut bench| {
        let impostor = Launch { launcher: Some("/bin/true".into()), ..bench.launch(&["true"]) };
        assert!(impostor.run(b"", PATIENCE, 0).await.is_err());
        let stray = rustix::io::dup(fs::File::open(bench.path("outside/file")).unwrap()).unwrap();
        // The fourth is the listing's own. With no other, there is nowhere to forge a report.
        bench.allows("assert sorted(os.listdir('/proc/self/fd')) == list('0123')").await;
        drop(stray);
        bench.sandbox.writable.push(bench.path("missing"));
        let error = bench.launch(&["true"]).run(b"", PATIENCE, 0).await.unwrap_err();
        assert!(error.to_string().contains("missing"), "{error}");
    });
}

#[test]
fn streams_are_bounded_and_never_block() {
    in_each_mode(async |bench| {
        let input = [&b"head"[..], &[b'.'; 1 << 20], b"tail"].concat();
        let echoed = bench.launch(&["cat"]).run(&input, PATIENCE, 4).await.unwrap().stdout;
        assert_eq!((&*text(&echoed.head), echoed.omitted, &*text(&echoed.tail)), ("head", 1 << 20, "tail"));
        assert_eq!(bench.launch(&["true"]).run(&input, PATIENCE, 4).await.unwrap().exit, Exit::Code(0));

        let mut server = bench.launch(&["cat"]).spawn().await.unwrap();
        server.stdin.as_mut().unwrap().write_all(b"ping\n").await.unwrap();
        let reply = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap();
        assert_eq!(reply.as_deref(), Some("ping"));
        server.stop().await;
    });
}

#[test]
fn files_outside_are_neither_read_nor_changed() {
    in_each_mode(async |mut bench| {
        bench.sandbox.readable.push(bench.folder("shelf"));
        bench.allows("os.mkdir('a'); open('a/b', 'w'); os.rename('a/b', 'c'); os.chmod('c', 0o755)").await;
        bench.allows("open('../shelf/file'); open('../home/new', 'w'); open('/dev/null', 'w')").await;
        for probe in [
            "open('../outside/file')",
            "os.listdir('../outside')",
            "open('../outside/new', 'w')",
            "open('../shelf/file', 'a')",
            "os.truncate('../shelf/file', 1)",
            "os.link('../shelf/file', 'hard')",
            "os.path.islink('soft') or os.symlink('../outside/file', 'soft'); open('soft')",
            "os.chmod('file', 0o4700)",
        ] {
            bench.refuses(probe).await;
        }
        if bench.support.namespaces {
            for probe in ["os.chmod(%, 0o600)", "os.utime(%, (0, 0))", "os.chown(%, -1, os.getgid())"] {
                bench.refuses(&probe.replace('%', "'../shelf/file'")).await;
            }
            let name = bench.root.path().with_extension("private");
            let name = name.file_name().unwrap().display();
            for file in [format!("/tmp/{name}"), format!("/dev/shm/{name}")] {
                bench.allows(&format!("open('{file}', 'w')")).await;
                assert!(!Path::new(&file).exists());
            }
        }
        bench.refuses("os.remove('../shelf/file')").await;
    });
}

#[test]
fn the_most_specific_path_wins() {
    in_each_mode(async |mut bench| {
        bench.sandbox.readable.extend([
            bench.folder("opt"),
            bench.folder("opt/x/answers/open"),
            bench.folder("home/ro"),
        ]);
        bench.sandbox.writable.push(bench.folder("opt/x/answers/work"));
        bench.sandbox.hidden = vec![bench.folder("opt/x/answers"), bench.folder("tmp/a/b"), bench.path("opt/x/later")];
        symlink(bench.path("opt/x/answers"), bench.path("opt/link")).unwrap();
        // As if an earlier command had made this, where a later one is granted a path.
        symlink(bench.path("outside"), bench.path("files/planted")).unwrap();
        bench.sandbox.readable.push(bench.path("files/planted"));
        bench.folder("opt/x/later");
        bench.allows("open('../opt/file'); open('../opt/x/answers/open/file'); open('../home/ro/file')").await;
        bench.allows("open('../opt/x/answers/work/new', 'w'); open('../tmp/file', 'a')").await;
        for hidden in ["opt/x/answers", "opt/link", "opt/x/later", "tmp/a/b", "files/planted"] {
            bench.refuses(&format!("open('../{hidden}/file')")).await;
        }
        bench.refuses("assert 'file' in os.listdir('../opt/x/answers')").await;
        bench.refuses("open('../home/ro/file', 'a')").await;
        bench.refuses("os.rename('../tmp/a', '../tmp/c'); open('../tmp/c/b/file')").await;
    });
}

#[test]
fn system_secrets_do_not_open() {
    in_each_mode(async |bench| {
        bench.allows("open('/etc/passwd')").await;
        for secret in ["/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/etc/ssh/ssh_host_ed25519_key"] {
            assert_eq!(run(&bench.python(&format!("os.open('{secret}', os.O_RDONLY)"))).await.exit, Exit::Code(1));
        }
        bench.allows("assert 'CapPrm:\\t0000000000000000' in open('/proc/self/status').read()").await;
    });
}

#[test]
fn the_network_is_closed_until_granted_and_the_hosts_unix_sockets_always() {
    in_each_mode(async |mut bench| {
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let (tcp, udp) = (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
        let name = bench.root.path().display().to_string();
        let _listeners = (
            UnixListener::bind(bench.path("outside/socket")).unwrap(),
            UnixListener::bind(bench.path("files/socket")).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
            UnixDatagram::bind(bench.path("files/datagrams")).unwrap(),
        );
        for network in [false, true] {
            bench.sandbox.network = network;
            bench.allows_if(network, &format!("socket().connect(('127.0.0.1', {tcp}))")).await;
            // A private loopback answers that nobody is listening, which fails the second send.
            let udp = format!("s = socket(AF_INET, SOCK_DGRAM); s.connect(('127.0.0.1', {udp}))");
            bench.allows_if(network, &format!("{udp}\nfor _ in range(3): s.send(b'x'); time.sleep(.01)")).await;
            for address in ["../outside/socket", "socket", &format!("\\0{name}")] {
                bench.refuses(&format!("socket(AF_UNIX).connect('{address}')")).await;
            }
            bench.refuses("socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', 'datagrams')").await;
            assert_eq!(run(&bench.python("socket(AF_INET, SOCK_RAW, 253)")).await.exit, Exit::Code(1));
        }
    });
}

#[test]
fn a_command_can_talk_to_itself() {
    in_each_mode(async |bench| {
        let Support { namespaces, unix_sockets, .. } = bench.support;
        bench.allows("a, b = socketpair(); a.send(b'x'); assert b.recv(1); socketpair(AF_UNIX, SOCK_SEQPACKET)").await;
        let serve = "s = socket(family); s.bind(address); s.listen(); socket(family).connect(s.getsockname())";
        bench.allows_if(namespaces, &format!("family, address = AF_INET, ('127.0.0.1', 0)\n{serve}")).await;
        bench.allows_if(unix_sockets, &format!("family, address = AF_UNIX, 'own'\n{serve}")).await;
        bench.allows_if(namespaces, "import multiprocessing; multiprocessing.Lock()").await;
        bench.allows_if(namespaces, "os.openpty()").await;
    });
}

#[test]
fn side_doors_in_the_kernel_are_shut() {
    in_each_mode(async |bench| {
        // Each call has arguments that do nothing; the error tells whether the kernel or the filter answered.
        let libc = "import ctypes, errno; c = ctypes.CDLL(None, use_errno=True); why = ctypes.get_errno";
        bench.allows(&format!("{libc}\nc.syscall(425, 0, 0); assert why() == errno.ENOSYS # io_uring_setup")).await;
        bench.refuses(&format!("{libc}\nc.ioctl(0, 0x5412, b'x'); assert why() == errno.ENOTTY # TIOCSTI")).await;
        if bench.support.namespaces {
            bench.refuses(&format!("{libc}\nassert c.unshare(0x10000000) == 0 # CLONE_NEWUSER")).await;
        }
    });
}

#[test]
fn processes_outside_are_out_of_reach() {
    in_each_mode(async |bench| {
        let mut bystander = Command::new("cat").env_clear().stdin(Stdio::piped()).spawn().unwrap();
        let pid = bystander.id();
        bench.refuses(&format!("os.kill({pid}, 18)")).await;
        bench.refuses(&format!("open('/proc/{pid}/environ').read()")).await;
        bench.refuses(&format!("import resource as r; r.prlimit({pid}, r.RLIMIT_CORE, (0, 0))")).await;
        bench.refuses("os.readlink(f'/proc/{os.getppid()}/fd/0')").await;
        bench.allows("assert os.getsid(0) == os.getpid()").await;
        bystander.wait().unwrap();

        let attack = "for signal in 19, 9:\n  try: os.kill(os.getppid(), signal)\n  except OSError: pass";
        bench.allows(&format!("{DAEMON}{attack}")).await;
        assert!(!bench.daemon_lives());
        assert!(unconfined(bench.python(attack)).run(b"", PATIENCE, 0).await.is_err());
    });
}

#[test]
fn no_descendant_outlives_its_command() {
    in_each_mode(async |bench| {
        let (brief, lasting) = (bench.python(DAEMON), bench.python(&format!("{DAEMON}time.sleep(100)")));
        for (brief, lasting) in [(brief.clone(), lasting.clone()), (unconfined(brief), unconfined(lasting))] {
            assert_eq!(run(&brief).await.exit, Exit::Code(0));
            assert!(!bench.daemon_lives());
            fs::remove_file(bench.path("files/ready")).unwrap();

            let child = lasting.spawn().await.unwrap();
            bench.daemon_started().await;
            child.stop().await;
            assert!(!bench.daemon_lives());

            tokio::select! { _ = run(&lasting) => panic!("it ended early"), () = bench.daemon_started() => {} }
            eventually(|| !bench.daemon_lives()).await;

            assert_eq!(lasting.run(b"", Duration::from_millis(100), 0).await.unwrap().exit, Exit::TimedOut);
            assert!(!bench.daemon_lives());
            let _ = fs::remove_file(bench.path("files/ready"));
        }
    });
}

#[test]
fn no_descendant_outlives_a_killed_troupe() {
    const FOLDER: &str = "TROUPE_TEST_OWNER_IN";
    in_each_mode(async |bench| {
        // This test, executed again, plays the process that is killed.
        if let Some(folder) = env::var_os(FOLDER) {
            let mut launch = Launch { cwd: folder.into(), ..bench.python(&format!("{DAEMON}time.sleep(100)")) };
            launch.sandbox.as_mut().unwrap().writable = vec![launch.cwd.clone()];
            drop(bench);
            run(&launch).await;
            std::process::exit(1);
        }
        let mut owner = Command::new(env::current_exe().unwrap());
        owner.arg("no_descendant_outlives_a_killed_troupe").env(FOLDER, bench.path("files")).stdout(Stdio::null());
        let mut owner = owner.spawn().unwrap();
        bench.daemon_started().await;
        owner.kill().unwrap();
        owner.wait().unwrap();
        eventually(|| !bench.daemon_lives()).await;
    });
}

#[test]
fn limits_hold() {
    in_each_mode(async |mut bench| {
        bench.sandbox.limits = Limits { memory: 64 << 20, processes: 8, file_size: 1000 };
        bench.allows("bytes(1 << 20); open('small', 'wb', 0).truncate(1000)").await;
        bench.refuses("bytes(128 << 20)").await;
        bench.refuses("open('big', 'wb', 0).truncate(1001)").await;
        let forks = |count| format!("for _ in range({count}):\n  if not os.fork(): time.sleep(100); os._exit(0)\n");
        bench.allows(&format!("{}time.sleep(.1)", forks(7))).await;
        let crowd = run(&bench.python(&format!("{}time.sleep(100)", forks(16)))).await;
        // The kernel refuses the fork where it can count; elsewhere the launcher ends the command.
        let says = text(&crowd.stderr.head);
        assert!(says.contains("BlockingIOError") || says.contains("limit on processes"), "{:?} {says}", crowd.exit);
        assert_eq!(run(&unconfined(bench.python(&forks(16)))).await.exit, Exit::Code(0));
    });
}

fn pairs(variables: &[(&str, &str)]) -> Vec<(String, String)> {
    variables.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

#[test]
fn the_environment_holds_no_keys() {
    let host = pairs(&[
        ("HOME", "/home/u"),
        ("PATH", ".:/usr/bin"),
        ("CARGO_HOME", "/home/u/.cargo"),
        ("OPENAI_API_KEY", "secret"),
        ("CARGO_REGISTRIES_OWN_TOKEN", "secret"),
        ("PIP_INDEX_URL", "https://me:secret@index.example"),
        ("https_proxy", "http://proxy.example"),
        ("GRANTED", "yes"),
    ]);
    for network in [false, true] {
        let clean = environment(&host, Path::new("/h"), Path::new("/t"), network, &["GRANTED".into()]);
        let get = |name: &str| clean.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str());
        assert!(clean.iter().all(|(_, value)| !value.contains("secret")), "{clean:?}");
        assert!(get("PATH").unwrap().starts_with("/usr/bin:"));
        assert_eq!(get("https_proxy").is_some(), network);
        let names = ["HOME", "TMPDIR", "CARGO_HOME", "RUSTUP_HOME", "GRANTED"];
        assert_eq!(names.map(get), ["/h", "/t", "/h/.cargo", "/home/u/.rustup", "yes"].map(Some));
    }
    in_each_mode(async |bench| {
        let launch = Launch { env: pairs(&[("ONLY", "this")]), ..bench.launch(&["/usr/bin/env"]) };
        assert_eq!(text(&run(&launch).await.stdout.head), "ONLY=this\n");
    });
}

#[test]
fn toolchains_leave_out_the_rest_of_home() {
    let bench = Bench::new("/tmp");
    let open = [".cargo/bin", ".rustup", ".local/bin", "sdk/bin", "sdk/lib", "project/bin"];
    let closed = ["", ".cargo", ".ssh", ".local/share", "sdk/etc", "project/lib"];
    for name in open.iter().chain(&closed) {
        bench.folder(&format!("home/{name}"));
    }
    let home = bench.path("home").canonicalize().unwrap();
    for runtime in ["sdk/bin/node", ".local/bin/python3"] {
        fs::write(home.join(runtime), "").unwrap();
        fs::set_permissions(home.join(runtime), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = "/:~:~/..:~/.cargo/bin:~/.local/bin:~/sdk/bin:~/project/bin".replace('~', home.to_str().unwrap());
    let found = toolchains(&pairs(&[("HOME", home.to_str().unwrap()), ("PATH", &path), ("JAVA_HOME", "/")]));
    let readable = |name: &&str| found.iter().any(|tree| home.join(name).join("file").starts_with(tree));
    assert!(open.iter().all(readable), "{found:?}");
    assert_eq!(closed.into_iter().find(readable), None);
}
