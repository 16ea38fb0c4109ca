//! Gives each agent of a plan its endpoint and its tools, and finds what is missing before any call is made.

use crate::{
    Host, Notice,
    provider::{Endpoint, Source},
};
use std::{collections::HashMap, sync::Arc};
use troupe_local::{Download, LoadError, LocalModel};
use troupe_scenarios::{Agent, Api, Plan, Problem};
use troupe_session::{Text, ToolSpec};
use troupe_tools::Tool;

/// In the order of the variant's agents.
pub type Team = Arc<[Member]>;

pub struct Member {
    pub endpoint: Arc<Endpoint>,
    /// `provider/name`.
    pub model: Text,
    pub tools: Vec<Arc<dyn Tool>>,
    pub specs: Vec<ToolSpec>,
}

/// Every check that needs no download and makes no call.
pub fn check(plan: &Plan) -> Result<(), Problem> {
    plan.rehearse()?;
    let mut cast = Cast::new(Host::default());
    for variant in &plan.variants {
        if let Some(workspace) = variant.workspace.as_ref().filter(|workspace| !workspace.copy.is_dir()) {
            let problem = workspace.origin.problem(format_args!("{} is not a folder", workspace.copy.display()));
            return Err(problem.help("paths are relative to the scenario file"));
        }
        for agent in &variant.agents {
            cast.tools_of(agent)?;
            match agent.provider.api {
                Api::Local => troupe_local::inspect(&agent.model, &plan.recipe.folder).map_err(at_model(agent))?,
                _ => drop(cast.endpoint(agent, plan)?),
            }
        }
    }
    Ok(())
}

pub struct Cast {
    host: Host,
    tools: Vec<Arc<dyn Tool>>,
    /// Variants that use the same server share its admission.
    endpoints: HashMap<String, Arc<Endpoint>>,
    local: HashMap<Text, Arc<LocalModel>>,
}

impl Cast {
    pub fn new(host: Host) -> Self {
        Self { host, tools: troupe_tools::built_in(), endpoints: HashMap::new(), local: HashMap::new() }
    }

    /// In the order of the plan's variants. It blocks while local models are downloaded and loaded.
    pub fn teams(&mut self, plan: &Plan) -> Result<Vec<Team>, Problem> {
        // A missing key should not wait for a download.
        for agent in plan.variants.iter().flat_map(|variant| &variant.agents) {
            self.tools_of(agent)?;
            if agent.provider.api != Api::Local {
                self.endpoint(agent, plan)?;
            }
        }
        plan.variants
            .iter()
            .map(|variant| variant.agents.iter().map(|agent| self.member(agent, plan)).collect())
            .collect()
    }

    pub fn endpoints(self) -> Vec<Arc<Endpoint>> {
        self.endpoints.into_values().collect()
    }

    fn member(&mut self, agent: &Agent, plan: &Plan) -> Result<Member, Problem> {
        let (endpoint, tools) = (self.endpoint(agent, plan)?, self.tools_of(agent)?);
        let specs: Vec<ToolSpec> = tools.iter().map(|tool| tool.spec().clone()).collect();
        if let Some(model) = self.local.get(&agent.model).filter(|_| agent.provider.api == Api::Local) {
            model.accepts(&specs, &agent.settings).map_err(at_model(agent))?;
        }
        Ok(Member { endpoint, model: format!("{}/{}", agent.provider.name, agent.model).into(), tools, specs })
    }

    fn tools_of(&self, agent: &Agent) -> Result<Vec<Arc<dyn Tool>>, Problem> {
        let names = || self.tools.iter().map(|tool| &*tool.spec().name);
        let find = |name: &str| self.tools.iter().find(|tool| *tool.spec().name == *name).cloned();
        agent
            .tools
            .iter()
            .map(|(name, origin)| find(name).ok_or_else(|| Problem::unknown("tool", name, names()).at(origin)))
            .collect()
    }

    fn endpoint(&mut self, agent: &Agent, plan: &Plan) -> Result<Arc<Endpoint>, Problem> {
        let provider = &agent.provider;
        let key = match provider.api {
            Api::Local => agent.model.to_string(),
            _ => serde_json::json!(provider).to_string(),
        };
        if let Some(endpoint) = self.endpoints.get(&key) {
            return Ok(endpoint.clone());
        }
        let source = match (self.host.models.get(&provider.name), provider.api) {
            (Some(model), _) => Source::Model(model.clone()),
            (None, Api::Scripted) => Source::Script,
            (None, Api::Local) => Source::Model(self.load(agent, plan).map_err(at_model(agent))?),
            (None, _) => Source::Model(troupe_models::connect(provider)?),
        };
        Ok(self.endpoints.entry(key).or_insert(Arc::new(Endpoint::new(source))).clone())
    }

    fn load(&mut self, agent: &Agent, plan: &Plan) -> Result<Arc<LocalModel>, LoadError> {
        let progress =
            |Download { file, done, total }: Download| self.host.notify(Notice::Downloading { file, done, total });
        let files = troupe_local::locate(&agent.model, &plan.recipe.folder, &progress)?;
        self.host.notify(Notice::Loading { model: &agent.model });
        let model = Arc::new(LocalModel::load(&files)?);
        self.local.insert(agent.model.clone(), model.clone());
        Ok(model)
    }
}

fn at_model(agent: &Agent) -> impl Fn(LoadError) -> Problem {
    |error| agent.model_origin.problem(error)
}
