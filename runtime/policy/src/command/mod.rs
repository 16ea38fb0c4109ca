//! Judges one command, given as words, and through it whatever that command runs.

mod builtins;
mod output;
mod runners;

use crate::{
    args::Args,
    judge::Judge,
    paths::{Access, NETWORK, NOT_PRIVATE},
    pattern::any_of,
    programs::PROGRAMS,
    rules::Verdict,
    shell::Scope,
    text::{FETCHED, GAPS},
};

const RUN_DOWNLOAD: Verdict = Verdict::block("run-download", "it runs text straight from the network");
const UNKNOWN_PROGRAM: Verdict =
    Verdict::confirm("unknown-program", "what it runs is only known once it runs").destructive();
/// Programs whose every operand is an address.
const FETCHERS: &str = "curl|wget|aria2c";
/// Programs whose first operand is one.
const CALLERS: &str = "nc|ncat|netcat|telnet|ping|ping6|traceroute|dig|nslookup|lynx|w3m";

impl Judge<'_> {
    /// Returns what is known of the command's output.
    pub fn command(&mut self, words: &[String], scope: &mut Scope, input: &str) -> String {
        let bytes = words.iter().map(|word| word.len() + 8).sum::<usize>() + input.len() + scope.weight();
        if words.is_empty() { String::new() } else { self.nested(bytes, |judge| judge.effective(words, scope, input)) }
    }

    fn effective(&mut self, words: &[String], scope: &mut Scope, input: &str) -> String {
        let args = Args::new(words);
        let hidden =
            args.program.contains(GAPS) || (args.program.contains(['*', '?', '[', '(']) && args.program != "[");
        if args.path.contains(FETCHED) {
            self.note(RUN_DOWNLOAD, words);
        } else if hidden && !self.is_own(&args, scope) {
            self.note(UNKNOWN_PROGRAM, words);
        }

        let mut found = Vec::new();
        let wrapper = PROGRAMS.wrapper(words, &args);
        let inner = match &wrapper {
            Some((wrapper, own)) => self.unwrap(wrapper, own, scope, input),
            None => self.runner(words, &args, scope, input),
        };
        // A wrapper adds nothing to the command in it, which has been judged.
        let transparent = inner.is_some() && args.is_installed() && !any_of("find|git|ssh|npx|bunx|uvx", &args.program);
        if !self.places.private && !transparent {
            found.push(NOT_PRIVATE);
        }
        if inner.is_none() {
            self.builtin(words, &args, scope, input);
            found.extend(reaches_out(&args).then_some(NETWORK));
        }
        // A wrapper's flags end where its command starts: `sudo ls --help` is not `sudo --help`.
        let own = wrapper.as_ref().map(|(_, own)| own);
        let mut files =
            if inner.is_none() { PROGRAMS.files(&args) } else { own.map_or(vec![], |own| PROGRAMS.files(own)) };
        files.extend(runners::deleted_by_find(words, &args));
        files.extend(args.values("-a --arg-file").filter(|_| args.program == "xargs").map(|list| (Access::Read, list)));
        found.extend(files.into_iter().filter_map(|(access, path)| self.places.verdict(access, &scope.cwd, path)));
        self.apply_rules(words, &args, scope, found);
        inner.unwrap_or_else(|| output::of(words, &args, scope, &self.places, input))
    }
}

fn reaches_out(args: &Args) -> bool {
    if any_of(FETCHERS, &args.program) {
        args.texts().chain(args.values("--url")).any(|address| !is_loopback(address))
    } else {
        any_of(CALLERS, &args.program) && !args.has("-l") && args.texts().take(1).any(|host| !is_loopback(host))
    }
}

fn is_loopback(address: &str) -> bool {
    let (scheme, rest) = address.split_once("://").filter(|(scheme, _)| !scheme.contains('/')).unwrap_or(("", address));
    let authority = rest.split(['/', '?', '#', '\\']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let name = host.split(':').next().unwrap_or(host).to_lowercase();
    scheme == "file"
        || host == "::1"
        || host.starts_with("[::1]")
        || any_of("localhost|*.localhost", &name)
        || name.parse().is_ok_and(|ip: std::net::Ipv4Addr| ip.is_loopback() || ip.is_unspecified())
}
