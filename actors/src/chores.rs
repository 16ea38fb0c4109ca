//! A session's work other than turns: `run`, `terminal` and `approve` steps, snapshots, and graders that run or ask.

use crate::{context::Context, gate::Passage, ledger::Interrupt, process, workspace::on_files};
use std::sync::Arc;
use troupe_scenarios::{Digest, Ending, Grade, Grader, Grants, Problem, Ran, StepKind};
use troupe_session::{About, Answer, Event, Place, Purpose, ToolCall, Turn, Work};
use troupe_workspace::{lay_over, put_file};

/// Does `work`, and gives any events that are left to record.
pub async fn perform(context: &Context, work: &Work) -> Result<Vec<Event>, Interrupt> {
    match work {
        Work::Turn(_) => {}
        Work::Shell => run_own_command(context).await?,
        Work::Command { step, place } => run_step(context, *step, place).await?,
        Work::Snapshot(place) => {
            let take =
                async { context.workspace()?.snapshot(&context.run, &context.team.guard).await.map(Answer::Snapshot) };
            context.ledger.call(place, Digest::default(), take).await?;
        }
        Work::Approval { step, place } => {
            let step = &context.brief.flow().steps[*step];
            let StepKind::Approve(message) = &step.kind else { return Ok(Vec::new()) };
            let shown = context.ledger.read(|state| context.brief.showing(state, step, message))?;
            let ask = async { context.ask(place, &step.name, About::Step(shown)).await.map(Answer::Response) };
            context.ledger.call(place, Digest::default(), ask).await?;
        }
        Work::Grade { grader: position } => {
            let grader = &context.brief.panel.variant.graders[*position];
            let grade = match &context.ledger.recording {
                Some(recording) => recording.grade(&grader.name),
                None if let Some(judge) = grader.as_judge() => {
                    crate::judging::judge(context, *position, grader, judge).await?
                }
                None if let Some(rule) = grader.as_custom() => crate::custom::grade(context, grader, rule).await?,
                None => grade(context, grader).await.and_then(|grade| context.ledger.check_room().map(|()| grade))?,
            };
            return Ok(vec![context.brief.scored(*position, grade)]);
        }
    }
    Ok(Vec::new())
}

/// What a person typed after `!` passes the gate as a call of the first agent's would.
async fn run_own_command(context: &Context) -> Result<(), Interrupt> {
    let own = context
        .ledger
        .read(|state| state.command().map(|(line, place)| (serde_json::json!({"argv": ["sh", "-c", line]}), place)));
    let Some((arguments, place)) = own else { return Ok(()) };
    let call = ToolCall { id: Default::default(), name: "run_command".into(), arguments: arguments.to_string().into() };
    let turn = Turn {
        key: place.turn.clone(),
        agent: Default::default(),
        conversation: Default::default(),
        speaker: Default::default(),
        pass: 0,
        purpose: Purpose::Work,
        wants_json: false,
        phase: troupe_sparks::Phase::Execute,
        prompt: Vec::new(),
        tools: Vec::new(),
        delegation: None,
    };
    let passage =
        Passage { context, agent: 0, turn: &turn, tools: &troupe_tools::built_in(), place: &place, call: &call };
    context.ledger.call(&place, Digest::default(), passage.pass()).await.map(drop)
}

async fn run_step(context: &Context, position: usize, place: &Place) -> Result<(), Interrupt> {
    let step = &context.brief.flow().steps[position];
    let StepKind::Run { command, timeout, terminal } = &step.kind else { return Ok(()) };
    let scope = context.ledger.read(|state| context.brief.step_scope(state, step));
    let argv = command.render(&scope)?;
    let terminal = terminal.as_ref().map(|terminal| terminal.render(&scope)).transpose()?;
    let request = match &terminal {
        Some(terminal) => crate::agent::digest(&(&argv, terminal)),
        None => crate::agent::digest(&argv),
    };
    let run = async {
        // Nothing is left of a command that could reach only a workspace which is gone.
        let grants = &context.brief.trial.variant.safety.sandbox;
        let is_undone = !grants.network
            && grants.write.is_empty()
            && !grants.unsafe_no_sandbox
            && context.ledger.read(|state| state.undone.contains(place));
        if context.ledger.was_begun(place) && !is_undone {
            return Ok(Answer::Command(Ran::silent(Ending::Unknown).into()));
        }
        let tool = if terminal.is_some() { "terminal" } else { "run" };
        context.declare(place, tool, &argv, "the scenario itself gives this command").await?;
        let limit = timeout.unwrap_or(context.brief.trial.variant.limits.command_timeout);
        let launch = context.launch(argv, &Grants::default())?;
        let ran = match &terminal {
            Some(terminal) => crate::terminal::run(context, place, launch, terminal, limit, timeout.is_some()).await,
            None => context.run_timed(&launch, limit).await,
        };
        match ran {
            Err(Interrupt::Spent(_)) => Ok(Answer::Command(Ran::silent(Ending::TimedOut).into())),
            ran => ran.inspect(|_| drop(context.ledger.check_room())).map(|ran| Answer::Command(ran.into())),
        }
    };
    context.ledger.call(place, request, run).await.map(drop)
}

async fn grade(context: &Context, grader: &Grader) -> Result<Grade, Interrupt> {
    let (scope, conclusion) =
        context.ledger.read(|state| (context.brief.grading_scope(state), state.conclusion.clone()));
    let (Some(rule), Some((_, output))) = (grader.as_run(), conclusion) else { return Err(Interrupt::Halted) };
    let prepare = || {
        Ok::<_, Problem>((context.judges.files_of(rule, &scope)?, rule.files(&scope)?, rule.command.render(&scope)?))
    };
    let ((tree, files, argv), stdin) = match (prepare(), grader.judged_part(&output, &scope)) {
        (Ok(prepared), Ok(stdin)) => (prepared, stdin),
        (Err(problem), _) => return Ok(problem.into()),
        (_, Err(grade)) => return Ok(grade),
    };
    // Nothing of the team's may still be running when the answers appear.
    context.servers.stop().await;
    let (area, run) = (Arc::clone(&context.workspace()?.area), context.run.clone());
    let (base, snapshot) = (context.workspace()?.base.clone(), context.ledger.read(|state| state.snapshot.clone()));
    let lay = move || {
        // Each grader sees the team's work, and nothing of another grader's or of its own interrupted attempt.
        if area.begin_grading()? {
            base.revert(&area, snapshot.map(|snapshot| troupe_journal::Hash(snapshot.changes)), &run.store, |_, _| {
                true
            })?;
        }
        area.despite_modes(|| {
            tree.map_or(Ok(()), |tree| lay_over(tree, &area.files, &run.store))?;
            files
                .iter()
                .try_for_each(|[path, content]| put_file(&area.files, path.as_ref().as_ref(), content.as_bytes()))
        })
    };
    on_files(lay).await?;
    let timeout = rule.timeout.unwrap_or(context.brief.trial.variant.limits.command_timeout);
    let launch = context.launch_as(Default::default(), argv, &Grants::default())?;
    Ok(rule.grade(&process::run(&launch, stdin, timeout, &context.team.guard.redactor).await?))
}
