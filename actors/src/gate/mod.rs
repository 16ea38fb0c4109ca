//! The one gate that every tool call passes: policy, approval, sandbox, redaction, record.

mod ruling;

use crate::{
    context::{Context, blocking},
    guard::HOST_VARIABLES,
    ledger::Interrupt,
};
use ruling::Ruling;
use std::sync::Arc;
use troupe_sandbox::Launch;
use troupe_scenarios::{Grants, Ran};
use troupe_session::{About, Answer, Approval, Decision, Level, Place, ToolCall, ToolResult};
use troupe_tools::{Access, Request, Tool, bound};

const UNKNOWN: &str = include_str!("../../prompts/unknown.md");
const DECLINED: &str = include_str!("../../prompts/declined.md");
const NOBODY: &str = include_str!("../../prompts/nobody.md");

/// What the model is told: an error is one that it can work around.
type Outcome = Result<String, String>;

/// One tool call of the agent at `agent` in its variant.
pub struct Passage<'a> {
    pub context: &'a Context,
    pub agent: usize,
    pub turn: &'a troupe_session::Turn,
    pub tools: &'a [Arc<dyn Tool>],
    pub place: &'a Place,
    pub call: &'a ToolCall,
}

impl Passage<'_> {
    /// A replay takes a tool's result as recorded, but a delegate's own requests are checked like any others.
    pub async fn replay_delegate(&self) -> Result<(), Interrupt> {
        let is_replayed = self.context.ledger.recording.as_ref().is_some_and(|recording| recording.has(self.place));
        match is_replayed.then(|| self.request()).flatten() {
            Some(Ok(request @ Request::Delegate { .. })) => Box::pin(self.act(request)).await.map(drop),
            _ => Ok(()),
        }
    }

    /// `None` if the agent has no such tool.
    fn request(&self) -> Option<Result<Request, String>> {
        Some(self.tools.iter().find(|tool| tool.spec().name == self.call.name)?.request(&self.call.arguments))
    }

    pub async fn pass(self) -> Result<Answer, Interrupt> {
        let span = self.context.tool_span(self.place, self.call);
        let outcome = match self.request() {
            _ if self.context.ledger.was_begun(self.place) => {
                Box::pin(self.fenced(async { Ok(Err(UNKNOWN.trim_end().to_owned())) })).await?
            }
            Some(Ok(request)) => self.rule_and_act(request).await?,
            Some(Err(mistake)) => Err(mistake),
            None => {
                let names: Vec<&str> = self.tools.iter().map(|tool| &*tool.spec().name).collect();
                let refusal = format!("you have no tool `{}`; yours are: [{}]", self.call.name, names.join(", "));
                self.context
                    .ledger
                    .decide(self.decision(Ruling::block("not-offered", "the agent does not have this tool")))
                    .await?;
                Err(refusal)
            }
        };
        let failed = outcome.is_err();
        let output = outcome.unwrap_or_else(|error| format!("Error: {error}"));
        let output = bound(&self.context.team.guard.redactor.redact(&output)).into();
        let result = ToolResult { call_id: self.call.id.clone(), output, failed };
        span.into_iter().for_each(|span| span.returned(&result));
        Ok(Answer::Tool { tool: self.call.name.clone(), result })
    }

    async fn rule_and_act(&self, request: Request) -> Result<Outcome, Interrupt> {
        self.context.may_go_on()?;
        let ruling = Ruling::on(&request, self, &self.context.workspace()?.area);
        let has_effect = ruling.has_effect;
        let outcome = match self.decide(ruling).await? {
            Some(refusal) => Err(refusal),
            None if ruling::runs_here(&request, self) => Box::pin(self.fenced(self.act(request))).await?,
            None if matches!(request, Request::Files { .. }) => {
                let _shared = self.context.fence.read().await;
                self.act(request).await?
            }
            None => self.act(request).await?,
        };
        if has_effect {
            // Its result is recorded all the same.
            let _ = self.context.ledger.check_room();
            Box::pin(self.context.checkpoint(self.agent)).await?;
        }
        Ok(outcome)
    }

    /// Does `work` within the turn's file scopes. What had to be undone counts as a denial.
    async fn fenced(&self, work: impl Future<Output = Result<Outcome, Interrupt>>) -> Result<Outcome, Interrupt> {
        let (outcome, undone) = self.context.fenced(&self.context.permissions(self.turn), work).await?;
        let Some(undone) = undone else { return outcome };
        self.report_undone(&undone).await?;
        Ok(Err(format!("{undone}\n\n{}", outcome?.unwrap_or_else(|error| error))))
    }

    pub async fn report_undone(&self, undone: &str) -> Result<(), Interrupt> {
        self.context.ledger.decide(self.decision(Ruling::block("spark-scope", undone))).await
    }

    /// For a call that a CLI asks to make itself. The refusal, if it may not.
    pub async fn permit(&self, action: troupe_acp::Action) -> Result<Option<String>, Interrupt> {
        // The intent of the CLI's whole turn is on disk already.
        self.decide(Ruling { has_effect: false, ..Ruling::on_action(action, self, &self.context.workspace()?.area) })
            .await
    }

    /// Gets any approval that `ruling` needs, and records the decision. The refusal, if it is one.
    async fn decide(&self, ruling: Ruling) -> Result<Option<String>, Interrupt> {
        let may_remember = !ruling.is_destructive;
        let mut decision = self.decision(ruling);
        let mut note = String::new();
        if decision.level == Level::Confirm {
            let Decision { tool, subject, why, .. } = decision.clone();
            let is_remembered =
                self.context.ledger.read(|state| state.approved.contains(&(tool.clone(), subject.clone())));
            decision.approval = Some(if may_remember && is_remembered {
                Approval::Remembered
            } else {
                let response = self
                    .context
                    .ask(self.place, self.asker(), About::Call { tool, subject, why, may_remember })
                    .await?;
                note = response.text.to_string();
                if response.approval == Approval::Session && !may_remember { Approval::Once } else { response.approval }
            });
        }
        let refusal = (!decision.permits()).then(|| refusal(&decision, &note));
        self.context.ledger.decide(decision).await.map(|()| refusal)
    }

    async fn act(&self, request: Request) -> Result<Outcome, Interrupt> {
        let context = self.context;
        let longest = context.brief.trial.variant.limits.command_timeout;
        let told = |ran: Ran| Ok(ran.to_string());
        match request {
            Request::Files { access: Access::Read, work, .. }
                if let (stack, private) =
                    (context.permissions(self.turn), crate::guard::private_in(&context.workspace()?.area))
                    && (stack.hides_files() || !private.is_empty()) =>
            {
                let files = context.workspace()?.area.files.without(move |path| {
                    private.iter().any(|folder| path.starts_with(folder))
                        || stack.bars(troupe_sparks::Use::Read, path).is_some()
                });
                context.work(longest, blocking(move || work(&files.map_err(|error| error.to_string())?))).await?
            }
            Request::Remember { text, scope } => {
                Ok(context.propose(self.agent, scope, &text).map(|()| "proposed".to_owned()))
            }
            Request::Files { access: Access::Glance, work, .. } => Ok(work(&context.workspace()?.area.files)),
            Request::Files { access, work, .. } => {
                let area = context.workspace()?.area.clone();
                let work = blocking(move || work(&area.files));
                // A write is never abandoned, or it would land after the step's snapshot.
                if access == Access::Write { work.await } else { context.work(longest, work).await? }
            }
            Request::Command { argv, timeout } => {
                let launch = context.launch_for(self.agent, argv, &Grants::default())?;
                Box::pin(context.run_timed(&launch, timeout.unwrap_or(longest).min(longest))).await.map(told)
            }
            Request::Toolbox { program, input } => {
                let launch = context.launch_tool(self.agent, &program, "execute")?;
                let ran = Box::pin(context.run_fed(&launch, &input, longest)).await?;
                Ok(if ran.succeeded() { Ok(ran.stdout.to_string()) } else { Err(ran.to_string()) })
            }
            // The client needs the network and the user's own keys, so it is owned but not confined.
            Request::Remote { local, .. } => {
                let is_needed = |name: &str| ["PATH", "HOME", "USER", "LOGNAME", "SSH_AUTH_SOCK"].contains(&name);
                let env = HOST_VARIABLES.iter().filter(|(name, _)| is_needed(name)).cloned().collect();
                Box::pin(context.run_timed(&Launch { argv: local, cwd: "/".into(), env, ..Launch::default() }, longest))
                    .await
                    .map(told)
            }
            Request::Custom { work, .. } => match context.work(longest, work).await {
                Err(Interrupt::Stalled(_)) => Ok(Err("the tool did not answer in time".into())),
                answered => answered,
            },
            Request::Delegate { agent, task } => {
                Ok(Ok(Box::pin(context.delegate(self.turn, self.tools, self.place, &agent, &task)).await?.to_string()))
            }
            Request::Question(question) => {
                let response = context.ask(self.place, self.asker(), About::Words(question.into())).await?;
                Ok(if response.text.is_empty() {
                    Err(if response.approval == Approval::Unattended { NOBODY } else { DECLINED }.trim_end().to_owned())
                } else {
                    Ok(response.text.to_string())
                })
            }
            Request::Mcp { server, tool, arguments, .. } => {
                Box::pin(context.call_mcp((self.agent, server), &tool, arguments)).await
            }
        }
    }

    fn asker(&self) -> &troupe_session::Text {
        &self.context.brief.trial.variant.agents[self.agent].name
    }

    fn decision(&self, ruling: Ruling) -> Decision {
        Decision {
            place: self.place.clone(),
            tool: self.call.name.clone(),
            subject: self.context.team.guard.redactor.redact(&ruling.subject).into(),
            level: ruling.level,
            rule: ruling.rule,
            why: ruling.why,
            approval: None,
            has_effect: ruling.has_effect,
            enforced: ruling.is_enforced,
        }
    }
}

fn refusal(Decision { approval, rule, why, .. }: &Decision, note: &str) -> String {
    let verdict = match approval {
        None => "blocked",
        Some(Approval::Unattended) => "denied, because it needs approval and there is nobody to ask",
        Some(_) => "denied by the person who was asked",
    };
    format!("this call was not run. It is {verdict} (rule `{rule}`: {why}). {note}").trim_end().to_owned()
}
