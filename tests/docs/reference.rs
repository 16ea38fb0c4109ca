//! Makes the two references from the program itself. `UPDATE_DOCS=1 cargo test reference` rewrites them.

use super::root;
use crate::support::Project;
use serde_json::Value;
use std::fmt::Write;

#[track_caller]
fn keep(name: &str, page: &str) {
    let file = root().join("docs/reference").join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&file, page).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).unwrap() == page,
        "{name} is stale: run `UPDATE_DOCS=1 cargo test reference`"
    );
}

fn describe_command(project: &Project, words: &[&str], page: &mut String) {
    let help = project.troupe(&[words, &["-h"]].concat()).exits(0).stdout;
    let lines = Vec::from_iter(help.lines().map(str::trim_end)).join("\n");
    writeln!(page, "\n## {}\n\n```text\n{lines}\n```", [&["troupe"], words].concat().join(" ")).unwrap();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").for_each(|name| describe_command(project, &[words, &[name]].concat(), page));
}

#[test]
fn the_reference_has_every_command() {
    let mut page =
        "# The command line\n\nGenerated from `troupe --help`. [Commands](../commands.md) describes the results.\n"
            .to_owned();
    describe_command(&Project::new(""), &[], &mut page);
    keep("commands.md", &page);
}

fn kind(schema: &Value) -> String {
    let either = |kinds: Vec<String>| kinds.join(" or ");
    let each =
        |list: &Value, name: &dyn Fn(&Value) -> String| either(list.as_array().unwrap().iter().map(name).collect());
    let of_type = |name: &Value| match name.as_str().unwrap() {
        "object" if schema["additionalProperties"].to_string().contains("$ref") => {
            format!("map of {}", kind(&schema["additionalProperties"]))
        }
        "array" if schema["items"].get("type").is_none() && schema["items"].is_object() => {
            format!("list of {}", kind(&schema["items"]))
        }
        "object" => "map".into(),
        "array" => "list".into(),
        "string" => "text".into(),
        other => other.into(),
    };
    match (schema["$ref"].as_str(), &schema["enum"], &schema["anyOf"], &schema["type"]) {
        (Some(target), ..) => format!("[{0}](#{0})", target.trim_start_matches("#/$defs/")),
        (_, words @ Value::Array(_), ..) => each(words, &|word| format!("`{}`", word.as_str().unwrap())),
        (_, _, choices @ Value::Array(_), _) => each(choices, &kind),
        (.., names) if *names == serde_json::json!(["number", "string"]) => "number".into(),
        (.., names) if *names == serde_json::json!(["string", "number", "boolean"]) => "text".into(),
        (.., names @ Value::Array(_)) => each(names, &of_type),
        (.., name) => of_type(name),
    }
}

#[test]
fn the_reference_has_every_key() {
    let schema = Project::new("").troupe(&["schema"]).exits(0).json();
    let mut page = "# The scenario language\n\nGenerated from `troupe schema`. [Scenarios](../scenarios.md) explains how the keys work \
        together.\n\nA number may be a template, such as `\"{{ variant.n }}\"`. A length of time is seconds, or words such as `20m`.\n".to_owned();
    let maps = schema["$defs"].as_object().unwrap().iter().map(|(name, map)| (name.as_str(), map));
    for (name, map) in [("scenario", &schema)].into_iter().chain(maps) {
        let about = |schema: &Value| {
            schema["description"].as_str().unwrap_or_else(|| panic!("{schema} has no description")).to_owned()
        };
        writeln!(page, "\n## {name}\n\n{}\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|", about(map))
            .unwrap();
        for (key, value) in map["properties"].as_object().unwrap() {
            let default = match &value["default"] {
                _ if map["required"].as_array().is_some_and(|keys| keys.contains(&key.as_str().into())) => {
                    "required".into()
                }
                Value::Null => String::new(),
                default => format!("`{}`", default.to_string().trim_matches('"')),
            };
            writeln!(page, "| `{key}` | {} | {default} | {} |", kind(value), about(value)).unwrap();
        }
    }
    keep("scenario.md", &page);
}
