//! The `troupe/` methods, for a client that has asked for them: runs, the inbox, teams, and a session's files.

mod files;
mod library;
mod runs;
mod sessions;

use crate::{
    Server,
    fault::{Answer, Fault},
    receipts::Receipt,
};
use serde_json::{Value, from_value, json};
use std::sync::Arc;

impl Server {
    pub fn extension(self: &Arc<Self>, name: &str, params: Value) -> Answer {
        match name {
            "runs" => self.runs(from_value(params)?),
            "run" => self.run(from_value(params)?),
            "replay" => self.replay(from_value(params)?),
            "export" => self.export(from_value(params)?),
            "inbox" => self.inbox(),
            "inspect" => self.inspect(from_value(params)?),
            "library" => library::library(from_value(params)?),
            "doctor" => self.doctor(from_value(params)?),
            "files" => self.files(from_value(params)?),
            "git" => self.git(from_value(params)?),
            "start" | "resume" | "extend" | "pause" | "cancel" | "fork" | "save" | "gitChange" | "apply" => {
                let id = params["commandId"]
                    .as_str()
                    .ok_or_else(|| Fault::invalid("a command needs a `commandId` of its own"))?;
                let (Receipt::Fresh(answer) | Receipt::Duplicate(answer)) =
                    self.receipts.once(&json!([name, id]), || self.command(name, params.clone()))?;
                Ok(answer)
            }
            _ => Err(Fault::no_method(&format!("troupe/{name}"))),
        }
    }

    fn command(self: &Arc<Self>, name: &str, params: Value) -> Answer {
        match name {
            "start" => self.start(from_value(params)?),
            "resume" => self.resume(from_value(params)?),
            "extend" => self.extend(from_value(params)?),
            "pause" => self.order(from_value(params)?, troupe_actors::Order::Pause),
            "cancel" => self.order(from_value(params)?, troupe_actors::Order::Cancel),
            "fork" => self.fork(from_value(params)?),
            "save" => self.save(from_value(params)?),
            "gitChange" => self.change_git(from_value(params)?),
            _ => self.apply(from_value(params)?),
        }
    }
}
