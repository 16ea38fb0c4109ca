//! `ssh`: a command on a host that the scenario names, through OpenSSH.

use crate::{
    run_command::checked,
    tool::{Request, Tool, parse},
};
use serde::Deserialize;
use serde_json::json;
use std::path::Path;
use troupe_scenarios::{SshProfile, command_line};
use troupe_session::ToolSpec;

/// These come first, so the user's own configuration cannot loosen them.
const OPTIONS: [&str; 9] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "PermitLocalCommand=no",
    "ControlPath=none",
    "ConnectTimeout=20",
];

pub struct Ssh {
    spec: ToolSpec,
    profiles: Vec<(String, SshProfile)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    profile: String,
    argv: Vec<String>,
}

impl Ssh {
    pub fn new(profiles: Vec<(String, SshProfile)>) -> Self {
        let properties = json!({
            "profile": {"type": "string", "enum": Vec::from_iter(profiles.iter().map(|(name, _)| name))},
            "argv": {"type": "array", "items": {"type": "string"}},
        });
        let spec = ToolSpec {
            name: "ssh".into(),
            description: "Run a program on a remote host. Each argument arrives as it is, with no shell syntax.".into(),
            parameters: json!({"type": "object", "properties": properties, "required": ["profile", "argv"]})
                .to_string()
                .into(),
        };
        Self { spec, profiles }
    }
}

impl Tool for Ssh {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn request(&self, arguments: &str) -> Result<Request, String> {
        let Arguments { profile: name, argv } = parse(arguments, &self.spec)?;
        let argv = checked(argv)?;
        let known = || Vec::from_iter(self.profiles.iter().map(|(name, _)| name.as_str())).join(", ");
        let profile = self.profiles.iter().find(|(known, _)| *known == name);
        let (_, profile) = profile.ok_or_else(|| format!("there is no profile `{name}`; use one of: {}", known()))?;

        // OpenSSH splits an option's value at spaces, and expands `%` in it.
        let file =
            |option: &str, path: &Path| format!("{option}=\"{}\"", path.display().to_string().replace('%', "%%"));
        let mut options = Vec::from(OPTIONS.map(String::from));
        options.extend(profile.port.map(|port| format!("Port={port}")));
        options.extend(profile.user.iter().map(|user| format!("User={user}")));
        options.extend(
            profile.identity_file.iter().flat_map(|path| [file("IdentityFile", path), "IdentitiesOnly=yes".into()]),
        );
        options.extend(profile.known_hosts.iter().map(|path| file("UserKnownHostsFile", path)));
        let options = options.into_iter().flat_map(|option| ["-o".to_owned(), option]);
        // The server hands its command to a shell, whatever the client does.
        let remote = ["--".to_owned(), profile.host.clone(), format!("exec {}", command_line(&argv))];
        let local = ["ssh", "-T"].map(String::from).into_iter().chain(options).chain(remote).collect();
        let is_listed = profile.allow.iter().any(|start| argv.starts_with(start));
        Ok(Request::Remote { profile: name, argv, local, is_listed })
    }
}
