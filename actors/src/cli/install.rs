//! A CLI as this machine has it: its program, its login and its version. Finding them costs nothing.

use crate::{
    environment::{Deployment, Kind, lookup},
    guard::HOST_VARIABLES,
    preflight::on_path,
};
use std::{
    fs, io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};
use troupe_scenarios::{Cli, Grants, KnownCli, Problem};
use troupe_workspace::{Files, put_file};

pub struct Install<'a> {
    cli: &'a Cli,
    pub program: PathBuf,
    is_stand_in: bool,
}

/// Copies of a login in a trial's folder, which go when the CLI does.
pub struct Login(Files, Vec<PathBuf>);

impl Drop for Login {
    fn drop(&mut self) {
        self.1.iter().for_each(|file| drop(self.0.dir.remove_file(file)));
    }
}

impl<'a> Install<'a> {
    pub fn find(cli: &'a Cli) -> Result<Self, Problem> {
        let kind = Deployment::of(&HOST_VARIABLES)?.kind;
        let of_amp = |name| lookup(&HOST_VARIABLES, name).filter(|_| cli.is_amp());
        let stand_in = of_amp("AMP_CLI_BIN");
        if stand_in.is_some() && kind == Kind::Prod {
            return Err(Problem::new("AMP_CLI_BIN names a stand-in, and TROUPE_ENV is `prod`").help("unset it"));
        }
        let name = stand_in.or(of_amp("AMP_CLI_PATH").filter(|_| kind == Kind::Local)).unwrap_or(&cli.argv[0]);
        let program = on_path(name).ok_or_else(|| {
            let install = cli
                .known
                .filter(|known| known.argv[0] == name)
                .map(|known| format!("run `{}`", known.install_command()));
            Problem::new(format_args!("the program `{name}` is not installed"))
                .help(install.unwrap_or("check its name or its path".into()))
        })?;
        Ok(Self { cli, program, is_stand_in: stand_in.is_some() })
    }

    /// Whether the login works is known only from a call.
    pub fn check_login(&self) -> Result<(), Problem> {
        let Some(known) = self.cli.known.filter(|_| !self.is_stand_in) else { return Ok(()) };
        let is_set = |name: &str| lookup(&HOST_VARIABLES, name).is_some();
        let mut files = known.login_files.iter().map(|file| folder(known).join(file));
        let has_login = known.keys.iter().any(|name| is_set(name))
            || variables(self.cli).iter().any(|name| is_set(name))
            || files.any(|file| file.is_file());
        if has_login {
            Ok(())
        } else {
            Err(Problem::new(format_args!("{} is not logged in", known.name)).help(known.login_help()))
        }
    }

    /// That of the npm package which holds the program.
    pub fn version(&self) -> Option<String> {
        let version = |folder: &Path| {
            let package: serde_json::Value =
                serde_json::from_slice(&fs::read(folder.join("package.json")).ok()?).ok()?;
            package["version"].as_str().map(str::to_owned)
        };
        self.program
            .canonicalize()
            .ok()?
            .ancestors()
            .take_while(|folder| folder.iter().any(|name| name == "node_modules"))
            .find_map(version)
    }

    pub fn argv(&self) -> Vec<String> {
        let program = self.program.to_string_lossy().into_owned();
        // A development build of Amp is a script that may not be executable.
        let node = (self.cli.is_amp() && program.ends_with(".js")).then(|| "node".to_owned());
        node.into_iter().chain([program]).chain(self.cli.argv[1..].iter().cloned()).collect()
    }

    pub fn grants(&self, home: &Path) -> Grants {
        let build = self.cli.known.and_then(|known| lookup(&HOST_VARIABLES, known.build_variable?)).map(PathBuf::from);
        let programs = [self.program.clone()].into_iter().chain(build);
        let read = programs
            .flat_map(|program| Grants::for_file(&program).into_iter().chain([program]))
            .chain(self.cli.files.clone());
        Grants {
            read: read.collect(),
            write: vec![home.to_owned()],
            network: true,
            env: variables(self.cli),
            ..Grants::default()
        }
    }

    /// Makes `home` ready for the CLI, and leaves alone the sessions that it has there.
    pub fn move_in(&self, home: &Path) -> io::Result<Login> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(home)?;
        // Through `Files`, because the CLI has had this folder, and a link in it may lead anywhere.
        let mut login = Login(Files::open(home)?, Vec::new());
        let Some(known) = self.cli.known else { return Ok(login) };
        let place = |name: &str| Path::new(known.folder.0).join(name);
        login.0.dir.create_dir_all(known.folder.0)?;
        for name in known.login_files.iter().chain(known.setting_files) {
            login.1.push(place(name));
            fs::read(folder(known).join(name)).map_or(Ok(()), |content| put_file(&login.0, &place(name), &content))?;
        }
        for (name, text) in known.own_files {
            put_file(&login.0, &place(name), fill(text, &folder(known).join(name)).as_bytes())?;
        }
        Ok(login)
    }
}

/// Fills in one of a CLI's `own_files`. The user's `settings` lose those on when to ask.
fn fill(text: &str, settings: &Path) -> String {
    if text.contains("{programs}") {
        let folders = std::env::split_paths(lookup(&HOST_VARIABLES, "PATH").unwrap_or_default());
        let names =
            folders.flat_map(fs::read_dir).flatten().flatten().filter_map(|file| file.file_name().into_string().ok());
        let names = std::collections::BTreeSet::from_iter(names.filter(|name| !name.contains(char::is_control)));
        return text.replace("{programs}", &serde_json::json!(names).to_string());
    }
    let settings = text.contains("{settings}").then(|| fs::read_to_string(settings).ok()).flatten().unwrap_or_default();
    let is_ours = |line: &&str| {
        ["default_permissions", "approval_policy", "approvals_reviewer"]
            .iter()
            .any(|key| line.trim_start().starts_with(key))
    };
    text.replace("{settings}", &Vec::from_iter(settings.lines().filter(|line| !is_ours(line))).join("\n"))
}

fn folder(known: &KnownCli) -> PathBuf {
    let moved = lookup(&HOST_VARIABLES, known.folder.1).map(PathBuf::from);
    moved.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(known.folder.0))
}

/// The variables that the scenario passes on, and those that Codex's settings name for its providers' keys.
pub fn variables(cli: &Cli) -> Vec<String> {
    let settings =
        cli.known.and_then(|known| fs::read_to_string(folder(known).join(known.setting_files.first()?)).ok());
    let lines = settings.iter().flat_map(|settings| settings.lines());
    let named = lines.filter_map(|line| line.trim().strip_prefix("env_key")?.split(['"', '\'']).nth(1));
    named.map(str::to_owned).chain(cli.env.clone()).collect()
}
