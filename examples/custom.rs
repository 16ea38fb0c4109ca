// Runs `custom.yaml` with a tool, a provider, a grader and an event hook of its own: `cargo run --example custom`.

use serde::Deserialize;
use troupe::{
    Error, Event, Finish, Grade, Graded, Message, Model, ModelError, Part, Reply, Request, Tool, ToolCall, Troupe,
    async_trait, json, text_of,
};

#[derive(Deserialize)]
struct Item {
    name: String,
}

async fn stock(item: Item) -> Result<String, String> {
    match item.name.as_str() {
        "bolts" => Ok("40".into()),
        "nuts" => Ok("7".into()),
        other => Err(format!("we do not sell {other}")),
    }
}

/// Stands where your model would: it asks the tool if it has one, and otherwise guesses.
struct Clerk;

#[async_trait]
impl Model for Clerk {
    async fn complete(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let part = match (request.history.messages().last(), request.tools.first()) {
            (Some(Message::User(prompt)), Some(tool)) => {
                let arguments = json!({"name": text_of(prompt)}).to_string().into();
                Part::ToolCall(ToolCall { id: "1".into(), name: tool.name.clone(), arguments })
            }
            (Some(Message::Tool(result)), _) => Part::Text(result.output.clone()),
            _ => Part::Text("10".into()),
        };
        Ok(Reply { parts: vec![part], finish: Finish::Done, usage: None })
    }
}

fn closeness(graded: &Graded) -> Grade {
    match (graded.output.parse::<f64>(), graded.task["count"].as_f64()) {
        (Ok(said), Some(count)) => Grade::new(said.min(count) / said.max(count), format!("{said} against {count}")),
        (Err(_), _) => Grade::new(0.0, "the reply is no number"),
        (_, None) => Grade::none("the task has no count"),
    }
}

fn main() -> Result<(), Error> {
    let troupe = Troupe::init();
    let parameters = json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
    let results = troupe
        .tool(Tool::new("stock", "Count an item in the warehouse.", parameters, stock).only_reads())
        .provider("shop", Clerk)
        .grader("closeness", closeness)
        .on_event(|trial, event| {
            if let Event::Scored { grader, reason, .. } = event {
                eprintln!("{trial} {grader}: {reason}");
            }
        })
        .run(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/custom.yaml"))?;
    for trial in results.trials()? {
        let trial = trial?;
        println!("{} {}: {}", trial.variant, trial.task, trial.output.unwrap_or_default());
    }
    for variant in &results.summary.variants {
        println!("{}: {:.3}", variant.name, variant.scores["close"].mean.unwrap_or(f64::NAN));
    }
    Ok(())
}
