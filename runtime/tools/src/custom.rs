//! A tool that is a function of the Rust program that runs troupe.

use crate::{Request, Tool, parse};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use std::{pin::Pin, sync::Arc};
use troupe_session::ToolSpec;

/// A call that does nothing until the gate awaits it.
pub type CustomWork = Pin<Box<dyn Future<Output = Result<String, String>> + Send>>;

type Prepare = dyn Fn(&str, &ToolSpec) -> Result<CustomWork, String> + Send + Sync;

/// A tool of your own. It runs in your process, outside the sandbox, and its output is redacted and recorded.
pub struct CustomTool {
    spec: ToolSpec,
    only_reads: bool,
    prepare: Box<Prepare>,
}

impl CustomTool {
    /// `parameters` is the JSON Schema of `A`. The model is told of arguments that are no `A`, and of an `Err`.
    pub fn new<A, F>(
        name: &str,
        description: &str,
        parameters: Json,
        call: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + Send + 'static,
        F: Future<Output = Result<String, String>> + Send + 'static,
    {
        let call = Arc::new(call);
        let prepare = move |arguments: &str, spec: &ToolSpec| {
            let (call, arguments) = (call.clone(), parse(arguments, spec)?);
            Ok(Box::pin(async move { call(arguments).await }) as CustomWork)
        };
        let spec =
            ToolSpec { name: name.into(), description: description.into(), parameters: parameters.to_string().into() };
        Self { spec, only_reads: false, prepare: Box::new(prepare) }
    }

    /// Says that the tool changes nothing, so that a call which a crash cut short may be made again.
    pub fn only_reads(self) -> Self {
        Self { only_reads: true, ..self }
    }
}

impl Tool for CustomTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn request(&self, arguments: &str) -> Result<Request, String> {
        let work = (self.prepare)(arguments, &self.spec)?;
        Ok(Request::Custom { arguments: arguments.to_owned(), only_reads: self.only_reads, work })
    }
}
