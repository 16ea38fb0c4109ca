//! Tool calls and questions. An `approve` step, a `run` step and what a CLI asks for are shown as tool calls too.

use super::Projection;
use serde_json::json;
use troupe_session::{About, Approval, Decision, Level, Place, Question, Response, Text};

pub struct ToolUse {
    place: Place,
    /// `None` until clients have been shown it.
    id: Option<String>,
    name: Text,
    input: Text,
    /// Whether a model made the call, so that a result will follow.
    is_called: bool,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Wanted,
    Asked,
    /// For an answer in words, with the call running.
    Questioned,
    Running,
    Denied,
}

impl ToolUse {
    pub fn forget(&mut self) {
        (self.id, self.standing) = (None, Standing::Wanted);
    }
}

impl Projection {
    /// The ids of all that waits for a person.
    pub fn questions(&self) -> impl Iterator<Item = &str> {
        self.tools
            .iter()
            .filter(|tool| matches!(tool.standing, Standing::Asked | Standing::Questioned))
            .filter_map(|tool| tool.id.as_deref())
    }

    pub fn question(&self, id: &str) -> Option<&Place> {
        let waits = self.questions().any(|open| open == id);
        self.tools.iter().find(|tool| waits && tool.id.as_deref() == Some(id)).map(|tool| &tool.place)
    }

    pub(super) fn wants(&mut self, place: &Place, name: &Text, arguments: &Text) {
        let at = self.show(place, name, arguments);
        self.tools[at].is_called = true;
    }

    pub(super) fn asked(&mut self, Question { place, asker, about }: &Question) {
        let (name, subject, title, may_remember) = match about {
            About::Call { tool, subject, why, may_remember } => {
                (tool.clone(), subject, format!("{asker} needs approval: {why}"), *may_remember)
            }
            About::Step(shown) => ("approve".into(), shown, format!("The step {asker} waits for approval"), false),
            About::Words(words) => {
                let at = self.run(place, "ask_human", words, "not-needed");
                self.tools[at].standing = Standing::Questioned;
                let questions = [json!({"kind": "text", "id": "answer", "message": words})];
                let request = json!({"id": self.tools[at].id, "message": words, "questions": questions});
                return self.actions.push(json!({"type": "chat/inputRequested", "request": request}));
            }
        };
        let at = self.show(place, &name, subject);
        let options = [
            ("once", "Allow once", "approve"),
            ("session", "Allow for this session", "approve"),
            ("deny", "Deny", "deny"),
        ];
        let offered = options.iter().filter(|(id, ..)| may_remember || *id != "session");
        let options = Vec::from_iter(offered.map(|(id, label, kind)| json!({"id": id, "label": label, "kind": kind})));
        let message = if matches!(about, About::Step(_)) { asker } else { subject };
        self.ready(at, Standing::Asked, message, json!({"confirmationTitle": title, "options": options}));
    }

    pub(super) fn answered(&mut self, place: &Place, Response { approval, text }: &Response) {
        let Some(tool) = self.tools.iter_mut().find(|tool| tool.place == *place) else { return };
        let (id, was, is_approved) = (tool.id.clone(), tool.standing, approval.is_yes());
        match was {
            Standing::Questioned => {
                tool.standing = Standing::Running;
                let answers = json!({"answer": {"state": "submitted", "value": {"kind": "text", "value": text}}});
                let response = if is_approved { "accept" } else { "decline" };
                self.actions.push(
                    json!({"type": "chat/inputCompleted", "requestId": id, "response": response, "answers": answers}),
                );
            }
            Standing::Asked if is_approved => {
                tool.standing = Standing::Running;
                let option = if *approval == Approval::Session { "session" } else { "once" };
                self.emit(json!({"type": "chat/toolCallConfirmed", "toolCallId": id, "approved": true, "confirmed": "user-action", "selectedOptionId": option}));
            }
            Standing::Asked => {
                tool.standing = Standing::Denied;
                self.emit(json!({"type": "chat/toolCallConfirmed", "toolCallId": id, "approved": false, "reason": "denied", "reasonMessage": text, "selectedOptionId": "deny"}));
            }
            _ => {}
        }
    }

    pub(super) fn decided(&mut self, decision: &Decision) {
        let Decision { place, tool, subject, rule, why, .. } = decision;
        let known = self.tools.iter().find(|known| known.place == *place);
        // What a CLI does is recorded apart, once it is done. Only what it was refused, or asked a person for, shows here.
        let has_result = place.is_outside_turns() || known.is_some_and(|known| known.is_called);
        if !has_result && known.is_none() && decision.permits() {
            return;
        }
        let confirmed = match (decision.level, decision.approval) {
            (Level::Confirm, Some(Approval::Remembered)) => "setting",
            (Level::Confirm, _) => "user-action",
            _ => "not-needed",
        };
        self.run(place, tool, subject, confirmed);
        if !has_result {
            let said =
                if decision.permits() { "Allowed".into() } else { format!("Refused under the rule {rule}: {why}") };
            self.returned(place, tool, decision.permits(), &said);
        }
    }

    /// Of an `approve` step.
    pub(super) fn responded(&mut self, place: &Place, response: &Response) {
        self.returned(place, "approve", response.approval.is_yes(), &response.text);
    }

    pub(super) fn returned(&mut self, place: &Place, name: &str, success: bool, output: &str) {
        let at = self.run(place, name, &"".into(), "not-needed");
        let ToolUse { id, name, standing, .. } = self.tools.remove(at);
        if standing != Standing::Denied {
            // To a model an exit code is data. To a person, any but 0 is a failure.
            let success = success && (&*name != "run_command" || output.starts_with("exit code 0"));
            let said = format!("{name} {}", if success { "returned" } else { "failed" });
            let result =
                json!({"success": success, "pastTenseMessage": said, "content": [{"type": "text", "text": output}]});
            self.emit(json!({"type": "chat/toolCallComplete", "toolCallId": id, "result": result}));
        }
    }

    /// The position of the call at `place`, which is running by now unless it was denied.
    fn run(&mut self, place: &Place, name: &str, subject: &Text, confirmed: &str) -> usize {
        let at = self.show(place, &name.into(), subject);
        if matches!(self.tools[at].standing, Standing::Wanted | Standing::Asked) {
            self.ready(at, Standing::Running, subject, json!({"confirmed": confirmed}));
        }
        at
    }

    fn ready(&mut self, at: usize, standing: Standing, subject: &str, mut action: serde_json::Value) {
        let tool = &mut self.tools[at];
        tool.standing = standing;
        (action["type"], action["toolCallId"], action["toolInput"]) =
            ("chat/toolCallReady".into(), json!(tool.id), json!(tool.input));
        action["invocationMessage"] = if subject.is_empty() { &tool.name } else { subject }.into();
        self.emit(action);
    }

    /// The position of the call at `place`, which clients know of by now.
    fn show(&mut self, place: &Place, name: &Text, input: &Text) -> usize {
        self.ensure_open("");
        let at = self.tools.iter().position(|tool| tool.place == *place).unwrap_or_else(|| {
            self.tools.push(ToolUse {
                place: place.clone(),
                id: None,
                name: name.clone(),
                input: input.clone(),
                is_called: false,
                standing: Standing::Wanted,
            });
            self.tools.len() - 1
        });
        if self.tools[at].id.is_none() {
            let (id, name) = (self.id(place, ""), self.tools[at].name.clone());
            let about = json!({"troupe": {"step": place.turn.step, "round": place.turn.round}});
            self.emit(json!({"type": "chat/toolCallStart", "toolCallId": id, "toolName": name, "displayName": name, "_meta": about}));
            self.tools[at].id = Some(id);
        }
        at
    }
}
