//! A toolbox's programs as tools. Each describes itself in JSON or in lines of `key: value`, and is fed in the same form.

use crate::{Request, Tool, parse};
use serde_json::{Map, Value as Json, json};
use troupe_session::{Offer, ToolSpec};

pub struct ToolboxTool(pub Offer);

impl ToolboxTool {
    pub const PREFIX: &str = "tb__";

    /// `None` if `said` is no description. `program` is its path within the toolbox.
    pub fn offer(program: &str, said: &str) -> Option<Offer> {
        let (form, described) =
            serde_json::from_str(said).map_or_else(|_| ("text", from_lines(said)), |json| ("json", json));
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let name: String =
            described["name"].as_str().filter(|name| !name.is_empty())?.chars().take(60).map(plain).collect();
        let spec = ToolSpec {
            name: format!("{}{name}", Self::PREFIX).into(),
            description: described["description"].as_str().unwrap_or_default().into(),
            parameters: described
                .get("inputSchema")
                .cloned()
                .unwrap_or_else(|| schema(&described["args"]))
                .to_string()
                .into(),
        };
        Some(Offer { own_name: format!("{form}:{program}").into(), spec, only_reads: false })
    }
}

/// In the shape of the JSON form.
fn from_lines(said: &str) -> Json {
    let (mut described, mut description) = (json!({"args": {}}), Vec::new());
    for (key, value) in said.lines().filter_map(|line| line.split_once(':')) {
        match (key.trim(), value.trim()) {
            ("name", name) if described["name"].is_null() => described["name"] = name.into(),
            ("description", line) => description.push(line),
            (key, value) => described["args"][key] = json!(value.split_once(' ').unwrap_or((value, ""))),
        }
    }
    described["description"] = description.join("\n").into();
    described
}

/// Each of `arguments` is a type and a description.
fn schema(arguments: &Json) -> Json {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, argument) in arguments.as_object().into_iter().flatten() {
        let [written, about] = [0, 1].map(|at| argument[at].as_str().unwrap_or_default());
        let kind = ["string", "number", "integer", "boolean", "array", "object"]
            .into_iter()
            .find(|kind| *kind == written.trim_end_matches('?'));
        let about = if kind.is_some() { about.to_owned() } else { format!("{written} {about}") };
        let is_optional =
            written.ends_with('?') || about.trim_start_matches('(').to_lowercase().starts_with("optional");
        required.extend((!is_optional).then_some(name));
        properties.insert(name.clone(), json!({"type": kind.unwrap_or("string"), "description": about.trim()}));
    }
    json!({"type": "object", "properties": properties, "required": required})
}

impl Tool for ToolboxTool {
    fn spec(&self) -> &ToolSpec {
        &self.0.spec
    }

    fn request(&self, arguments: &str) -> Result<Request, String> {
        let arguments: Map<String, Json> = parse(arguments, self.spec())?;
        let line = |(key, value): (&String, &Json)| {
            let line = format!("{key}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            if line.contains('\n') { Err(format!("`{key}` must be one line")) } else { Ok(line + "\n") }
        };
        let (form, program) = self.0.own_name.split_once(':').unwrap_or_default();
        let input = if form == "json" {
            json!(arguments).to_string()
        } else {
            arguments.iter().map(line).collect::<Result<_, _>>()?
        };
        Ok(Request::Toolbox { program: program.into(), input })
    }
}
