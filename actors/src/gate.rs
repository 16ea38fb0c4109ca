//! The one gate that every tool call passes.

use crate::{
    cast::Member,
    context::{Context, blocking},
    ledger::Interrupt,
};
use troupe_session::{Answer, ToolCall, ToolResult};
use troupe_tools::{Request, bound};

pub async fn pass(context: &Context, member: &Member, call: &ToolCall) -> Result<Answer, Interrupt> {
    let request = match member.tools.iter().find(|tool| tool.spec().name == call.name) {
        Some(tool) => tool.request(&call.arguments),
        None => {
            let names: Vec<&str> = member.specs.iter().map(|spec| &*spec.name).collect();
            Err(format!("you have no tool `{}`; yours are: [{}]", call.name, names.join(", ")))
        }
    };
    let outcome = match request {
        Err(mistake) => Err(mistake),
        Ok(Request::Glance(work)) => work(&context.workspace.files),
        Ok(Request::Read(work)) => {
            let workspace = context.workspace.clone();
            context.work(blocking(move || work(&workspace.files))).await??
        }
    };
    let failed = outcome.is_err();
    let output = outcome.unwrap_or_else(|error| format!("Error: {error}"));
    let result = ToolResult { call_id: call.id.clone(), output: bound(&output).into(), failed };
    Ok(Answer::Tool { tool: call.name.clone(), result })
}
