//! What cannot be reached from outside: actors that panic or stall on cue, and a journal cut at every byte.

use crate::{
    Host, Resumption,
    provider::{self, Endpoint, Provider, Source},
    resume, start,
};
use async_trait::async_trait;
use std::sync::{Arc, Mutex};
use troupe_journal::{Reader, RunFolder};
use troupe_models::{Model, ModelError, Request};
use troupe_scenarios::{Outline, Plan, Recipe};
use troupe_session::{Finish, Message, Part, Reply, Row, Status, ToolCall, text_of};

/// Calls a tool and then answers, in each turn. Its task says how often to panic at the second turn's answer.
#[derive(Default)]
struct Fragile(Mutex<Vec<(String, usize)>>);

#[async_trait]
impl Model for Fragile {
    async fn complete(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let messages = request.history.messages();
        let Message::User(prompt) = &messages[0] else { unreachable!() };
        let call = (text_of(prompt).to_string(), messages.len());
        let earlier = self.0.lock().unwrap().iter().filter(|seen| **seen == call).count();
        self.0.lock().unwrap().push(call.clone());
        assert!(messages.len() != 7 || earlier >= call.0.parse().unwrap(), "on cue");
        let part = match messages.last() {
            Some(Message::Tool(_)) => Part::Text("done".into()),
            _ => Part::ToolCall(ToolCall { id: "1".into(), name: "list_files".into(), arguments: "{}".into() }),
        };
        Ok(Reply { parts: vec![part], finish: Finish::Done, usage: None })
    }
}

fn plan(tasks: &str) -> Plan {
    let scenario = format!(
        "providers: {{p: {{api: scripted}}}}\nagents: {{a: {{model: p/m, tools: [list_files]}}}}\n\
         flow: {{plan: a, execute: a}}\ntasks: {tasks}\ngraders: {{g: {{equals: done}}}}"
    );
    Plan::new(Outline::new(Recipe::new("test.yaml", "/".into(), scenario, &[]), None).unwrap()).unwrap()
}

fn host_of(model: &Arc<Fragile>, runtime: &tokio::runtime::Runtime) -> Host {
    let custom = crate::Custom { models: [("p".to_owned(), model.clone() as _)].into(), ..Default::default() };
    Host { custom, ..Host::new(runtime.handle().clone()) }
}

#[test]
fn a_panic_restarts_the_agent_in_mid_turn_or_fails_only_its_trial() {
    let plan = plan("['0', '2', '99']");
    let (model, out) = (Arc::new(Fragile::default()), tempfile::tempdir().unwrap());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let host = host_of(&model, &runtime);
    let folder = start(plan, Some(out.path()), &host).unwrap();

    let rows: Vec<Row> = Reader::open(&folder).unwrap().rows().map(Result::unwrap).collect();
    let outcomes: Vec<_> = rows.iter().map(|row| (row.status, row.score("g"))).collect();
    assert_eq!(outcomes, [(Status::Completed, Some(1.0)), (Status::Completed, Some(1.0)), (Status::Failed, None)]);
    assert!(rows[2].error.as_deref().unwrap().contains("on cue"));
    let sent = model.0.lock().unwrap();
    let sent: Vec<usize> = sent.iter().filter(|(task, _)| task == "2").map(|(_, messages)| *messages).collect();
    assert_eq!(sent, [1, 3, 5, 7, 7, 7], "only the call that panicked is made again, with the whole conversation");
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_stalls_is_killed_and_its_callers_wait_for_the_next() {
    let endpoint = Arc::new(Endpoint::new(Source::Script, &plan("[x]").variants[0].agents[0].provider));
    let (actor, stopped) = ractor::Actor::spawn(None, Provider, (endpoint.clone(), 100)).await.unwrap();
    tokio::spawn(provider::watch(endpoint.clone()));
    actor.cast(provider::Message::Hang).unwrap();
    let restart = async {
        stopped.await.unwrap();
        ractor::Actor::spawn(None, Provider, (endpoint.clone(), 100)).await.unwrap()
    };
    let admitted =
        tokio::time::timeout(std::time::Duration::from_secs(60), async { tokio::join!(endpoint.admit(0), restart) });
    assert!(admitted.await.is_ok());
}

#[test]
fn a_journal_cut_at_any_byte_opens_and_resumes() {
    let plan = plan("['0']");
    // In memory where there is such a place, since each resumption syncs.
    let (model, out) =
        (Arc::new(Fragile::default()), tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let host = host_of(&model, &runtime);
    let folder: RunFolder = start(plan, Some(out.path()), &host).unwrap();
    let whole = ["journal", "head", "index"].map(|name| (folder.file(name), std::fs::read(folder.file(name)).unwrap()));
    let row = || Reader::open(&folder).unwrap().rows().next().map(Result::unwrap).unwrap_or_default();

    let mut has_plan = false;
    for length in 0..=whole[0].1.len() {
        whole.iter().for_each(|(file, bytes)| std::fs::write(file, bytes).unwrap());
        std::fs::write(&whole[0].0, &whole[0].1[..length]).unwrap();
        let recorded = row().model_calls as usize;
        model.0.lock().unwrap().clear();
        match resume(folder.clone(), Resumption::default(), &host) {
            Err(error) => assert!(
                !has_plan && recorded == 0 && error.to_string().contains("stored its scenario"),
                "{length}: {error}"
            ),
            Ok(_) => {
                has_plan = true;
                assert_eq!(
                    (row().score("g"), row().model_calls, model.0.lock().unwrap().len()),
                    (Some(1.0), 4, 4 - recorded),
                    "{length}"
                );
            }
        }
    }
    assert!(has_plan);
}
