//! What troupe knows of each coding CLI: how to start it, where it keeps its login, and how to make it ask.

#[derive(Debug)]
pub struct KnownCli {
    pub name: &'static str,
    pub argv: &'static [&'static str],
    /// On npm.
    pub package: &'static str,
    /// The oldest version that troupe is tested with.
    pub version: &'static str,
    /// Variables that each log it in.
    pub keys: &'static [&'static str],
    pub login_command: &'static str,
    /// Other variables that it gets, by how their names start.
    pub prefixes: &'static [&'static str],
    /// Its folder under the user's home, and the variable that moves it.
    pub folder: (&'static str, &'static str),
    /// The files there that hold its login.
    pub login_files: &'static [&'static str],
    /// Those that say where and how it logs in.
    pub setting_files: &'static [&'static str],
    /// Files that troupe writes there, each with its text. In that, `{programs}` is a list of all that are on `PATH`, and
    /// `{settings}` is the user's own file of that name.
    pub own_files: &'static [(&'static str, &'static str)],
    pub variables: &'static [(&'static str, &'static str)],
    pub model_variable: Option<&'static str>,
    /// The variable that names a development build.
    pub build_variable: Option<&'static str>,
    /// The ACP mode in which it asks most.
    pub asking_mode: Option<&'static str>,
    /// Whether the tokens that it reports are those of all its turns so far.
    pub counts_all_turns: bool,
}

const PLAIN: KnownCli = KnownCli {
    name: "",
    argv: &[],
    package: "",
    version: "0",
    keys: &[],
    login_command: "",
    prefixes: &[],
    folder: ("", ""),
    login_files: &[],
    setting_files: &[],
    own_files: &[],
    variables: &[],
    model_variable: None,
    build_variable: None,
    asking_mode: None,
    counts_all_turns: false,
};

pub static KNOWN_CLIS: [KnownCli; 6] = [
    KnownCli {
        name: "claude",
        argv: &["claude-agent-acp"],
        package: "@agentclientprotocol/claude-agent-acp",
        version: "0.117.1",
        keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
        login_command: "claude auth login",
        prefixes: &["ANTHROPIC_", "CLAUDE_CODE_MAX_"],
        folder: (".claude", "CLAUDE_CONFIG_DIR"),
        login_files: &[".credentials.json"],
        own_files: &[("settings.json", r#"{"permissions": {"ask": ["Bash"]}}"#)],
        // With its own ten retries, a bad key is minutes of silence.
        variables: &[("CLAUDE_CODE_MAX_RETRIES", "3"), ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")],
        model_variable: Some("ANTHROPIC_MODEL"),
        build_variable: Some("CLAUDE_CODE_EXECUTABLE"),
        asking_mode: Some("default"),
        ..PLAIN
    },
    KnownCli {
        name: "codex",
        argv: &["codex-acp"],
        package: "@agentclientprotocol/codex-acp",
        version: "2.14.1",
        keys: &["CODEX_API_KEY", "OPENAI_API_KEY"],
        login_command: "codex login",
        prefixes: &["OPENAI_", "CODEX_CONFIG"],
        folder: (".codex", "CODEX_HOME"),
        login_files: &["auth.json"],
        setting_files: &["config.toml"],
        variables: &[("NO_BROWSER", "1"), ("DEFAULT_AUTH_REQUEST", r#"{"methodId": "api-key"}"#)],
        build_variable: Some("CODEX_PATH"),
        // Its own sandbox cannot start inside ours, so this profile turns that off, and a rule has it ask instead.
        asking_mode: Some("permission-profile:troupe"),
        own_files: &[
            (
                "config.toml",
                "default_permissions = 'troupe'\n{settings}\n[permissions.troupe]\nfilesystem.':root' = 'write'\nnetwork.enabled = true\n",
            ),
            ("rules/troupe.rules", "prefix_rule(pattern = [{programs}], decision = 'prompt')"),
        ],
        ..PLAIN
    },
    KnownCli {
        name: "copilot",
        argv: &["copilot", "--acp", "--no-auto-update"],
        package: "@github/copilot",
        version: "1.0.102",
        // Not `GH_TOKEN`, which is usually there to push code.
        keys: &["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BASE_URL"],
        login_command: "copilot login",
        prefixes: &["COPILOT_PROVIDER_", "COPILOT_OFFLINE", "COPILOT_MODEL"],
        folder: (".copilot", "COPILOT_HOME"),
        login_files: &["config.json"],
        model_variable: Some("COPILOT_MODEL"),
        build_variable: Some("COPILOT_CLI_DIST_DIR"),
        counts_all_turns: true,
        ..PLAIN
    },
    KnownCli {
        name: "gemini",
        argv: &["gemini", "--acp"],
        package: "@google/gemini-cli",
        version: "0.72.0",
        keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        login_command: "gemini",
        prefixes: &["GOOGLE_GEMINI_", "GOOGLE_GENAI_", "GOOGLE_CLOUD_", "GEMINI_MODEL"],
        folder: (".gemini", ""),
        login_files: &["oauth_creds.json"],
        setting_files: &["settings.json"],
        model_variable: Some("GEMINI_MODEL"),
        asking_mode: Some("default"),
        ..PLAIN
    },
    KnownCli {
        name: "opencode",
        argv: &["opencode", "acp"],
        package: "opencode-ai",
        version: "1.19.5",
        keys: &["OPENCODE_API_KEY", "OPENCODE_CONFIG_CONTENT"],
        login_command: "opencode auth login",
        prefixes: &["OPENCODE_DISABLE_"],
        folder: (".local/share/opencode", ""),
        login_files: &["auth.json"],
        variables: &[("OPENCODE_PERMISSION", r#"{"*": "ask"}"#), ("OPENCODE_DISABLE_AUTOUPDATE", "1")],
        ..PLAIN
    },
    KnownCli {
        name: "amp",
        argv: &["amp"],
        package: "@ampcode/cli",
        keys: &["AMP_API_KEY"],
        login_command: "amp login",
        prefixes: &["AMP_URL"],
        folder: (".local/share/amp", ""),
        login_files: &["secrets.json"],
        model_variable: Some("AMP_MODEL"),
        build_variable: Some("AMP_CLI_PATH"),
        ..PLAIN
    },
];

impl KnownCli {
    pub fn install_command(&self) -> String {
        format!("npm install --global {}", self.package)
    }

    pub fn login_help(&self) -> String {
        format!("run `{}`, or set {}", self.login_command, self.keys[0])
    }
}
