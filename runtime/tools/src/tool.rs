//! What a tool is: a description for the model, and a reading of its arguments into a request for the gate.

use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use std::{borrow::Cow, io, marker::PhantomData, path::Path, sync::Arc, time::Duration};
use troupe_session::{Text, ToolSpec};
use troupe_workspace::Files;

/// The most of a tool's output that a model or the journal gets, in bytes.
pub const MAX_OUTPUT: usize = 64 << 10;

pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;
    /// The error is for the model, which can mend its call.
    fn request(&self, arguments: &str) -> Result<Request, String>;
}

pub type FileWork = Box<dyn FnOnce(&Files) -> Result<String, String> + Send>;

/// What a call asks for, by the kind of care that it needs.
pub enum Request {
    /// `paths` are as the model wrote them.
    Files {
        access: Access,
        paths: Vec<String>,
        work: FileWork,
    },
    Command {
        argv: Vec<String>,
        timeout: Option<Duration>,
    },
    /// `argv` runs on the profile's host, by way of `local`. `is_listed` if the profile allows it by name.
    Remote {
        profile: String,
        argv: Vec<String>,
        local: Vec<String>,
        is_listed: bool,
    },
    /// `program` is a path within the agent's toolbox, and is fed `input`.
    Toolbox {
        program: String,
        input: String,
    },
    Question(String),
    Remember {
        text: String,
        scope: Option<troupe_scenarios::Reach>,
    },
    Delegate {
        agent: String,
        task: String,
    },
    Custom {
        arguments: String,
        only_reads: bool,
        work: crate::CustomWork,
    },
    /// `server` is a position among the agent's servers.
    Mcp {
        server: usize,
        tool: Text,
        arguments: serde_json::Map<String, Json>,
        only_reads: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Reads so little that a change of thread would take longer.
    Glance,
    Read,
    Write,
}

impl Request {
    pub(crate) fn files(
        access: Access,
        paths: Vec<String>,
        work: impl FnOnce(&Files) -> Result<String, String> + Send + 'static,
    ) -> Self {
        Self::Files { access, paths, work: Box::new(work) }
    }
}

/// A built-in tool, as the type of its arguments.
pub(crate) trait Arguments: DeserializeOwned + 'static {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    const REQUIRED: &'static [&'static str];
    fn properties() -> Json;
    fn request(self) -> Result<Request, String>;
}

pub(crate) fn of<A: Arguments>() -> Arc<dyn Tool> {
    let schema = json!({"type": "object", "properties": A::properties(), "required": A::REQUIRED});
    let spec =
        ToolSpec { name: A::NAME.into(), description: A::DESCRIPTION.into(), parameters: schema.to_string().into() };
    Arc::new(BuiltIn::<A>(spec, PhantomData))
}

struct BuiltIn<A>(ToolSpec, PhantomData<fn() -> A>);

impl<A: Arguments> Tool for BuiltIn<A> {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn request(&self, arguments: &str) -> Result<Request, String> {
        parse::<A>(arguments, &self.0)?.request()
    }
}

pub fn parse<A: DeserializeOwned>(arguments: &str, spec: &ToolSpec) -> Result<A, String> {
    let malformed = |error| format!("bad arguments: {error}. They must be JSON of this schema: {}", spec.parameters);
    serde_json::from_str(arguments).map_err(malformed)
}

/// For `map_err`: says what went wrong with `path` in words that a model can act on.
pub(crate) fn explain(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| match error.kind() {
        // This is how the folder refuses a path that leads out of it.
        io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            format!("{} is outside the workspace; give a path inside it, relative to its top", path.display())
        }
        io::ErrorKind::NotFound => format!("{} does not exist", path.display()),
        io::ErrorKind::IsADirectory => format!("{} is a folder", path.display()),
        _ => format!("{}: {error}", path.display()),
    }
}

/// Keeps the head and the tail of a long output, since errors tend to come last.
pub fn bound(output: &str) -> Cow<'_, str> {
    if output.len() <= MAX_OUTPUT {
        return output.into();
    }
    let head = output.floor_char_boundary(MAX_OUTPUT / 2 - 32);
    let tail = output.ceil_char_boundary(output.len() - (MAX_OUTPUT / 2 - 32));
    format!("{}\n[… {} bytes left out …]\n{}", &output[..head], tail - head, &output[tail..]).into()
}
