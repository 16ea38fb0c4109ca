//! Gives each agent of a plan its endpoint and its tools.

use crate::{
    Host, Notice,
    cli::install::Install,
    edition::{Edition, stored},
    guard::{self, Guard},
    inputs::Inputs,
    preflight,
    provider::{Endpoint, Source},
};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};
use troupe_journal::Hash;
use troupe_local::{Download, LoadError, Progress, Setup};
use troupe_models::Model;
use troupe_scenarios::{Agent, Api, Input, Plan, Problem, Recipe, RunRule, Scope, Variant};
use troupe_session::{Text, ToolSpec};
use troupe_tools::{Delegate, Ssh, Tool};

/// All that the trials of one variant work with.
pub struct Team {
    /// In the order of the variant's agents.
    pub members: Vec<Member>,
    /// For each grader, its judge, if it has one and that can be reached.
    pub judges: Vec<Option<Member>>,
    pub guard: Guard,
    pub scenario: Text,
    pub variant: Arc<Variant>,
    recipe: Arc<Recipe>,
    inputs: Arc<BTreeMap<String, Hash>>,
}

/// In the order of a plan's variants.
pub type Teams = Vec<Arc<Team>>;

pub struct Member {
    pub endpoint: Arc<Endpoint>,
    /// `provider/name`.
    pub model: Text,
    pub kit: Arc<Kit>,
}

/// Tools, and beside them what a model is told of each.
pub struct Kit {
    pub tools: Vec<Arc<dyn Tool>>,
    pub specs: Vec<ToolSpec>,
}

impl Kit {
    pub fn new(tools: Vec<Arc<dyn Tool>>) -> Self {
        Self { specs: tools.iter().map(|tool| tool.spec().clone()).collect(), tools }
    }

    pub fn names(&self) -> Vec<Text> {
        self.specs.iter().map(|spec| spec.name.clone()).collect()
    }
}

impl Team {
    /// Whether a provider that it needs can take no more calls.
    pub fn is_barred(&self) -> bool {
        self.members.iter().any(|member| member.endpoint.barred.get().is_some())
    }

    pub fn toolbox_of(&self, agent: &Agent) -> Result<Hash, Problem> {
        stored(&self.inputs, &Input::Toolbox(agent.toolbox.clone()))
    }

    /// The stored tree of a grader's folder, if it has one.
    pub fn files_of(&self, rule: &RunRule, scope: &Scope) -> Result<Option<Hash>, Problem> {
        let tree = |folder: &troupe_scenarios::Template| {
            stored(&self.inputs, &Input::GraderFiles(self.recipe.locate(&folder.render(scope)?)))
        };
        rule.folder.as_ref().map(tree).transpose()
    }
}

pub struct Cast {
    host: Host,
    tools: Vec<Arc<dyn Tool>>,
    /// Variants that use the same server share its admission.
    endpoints: HashMap<String, Arc<Endpoint>>,
    not_applied: BTreeMap<Text, Vec<Text>>,
    /// For a replay, in which not even a judge is called.
    pub is_offline: bool,
}

impl Cast {
    pub fn new(host: Host) -> Self {
        Self {
            tools: host.custom.tools.iter().cloned().chain(troupe_tools::built_in()).collect(),
            host,
            endpoints: HashMap::new(),
            not_applied: BTreeMap::new(),
            is_offline: false,
        }
    }

    /// Finds what this machine lacks for `variant`, with nothing downloaded or loaded.
    pub fn check(&mut self, variant: &Variant, plan: &Plan) -> Result<(), Problem> {
        self.host.charter.iter().try_for_each(|charter| charter.admit(variant))?;
        self.host.custom.check(variant)?;
        variant.agents.iter().chain(variant.judges()).try_for_each(|agent| self.check_agent(agent, variant, plan))?;
        if self.host.nats.is_some() && variant.workspace.keep {
            Err(Problem::new("workers keep no workspace, so `keep_artifacts` cannot hold")
                .help("add `--set keep_artifacts=false`, and read each trial's diff"))
        } else if self.host.nats.is_some() {
            preflight::check_scripts(variant, plan)
        } else {
            preflight::check_machine(variant, plan)
        }
    }

    pub fn check_agent(&mut self, agent: &Agent, variant: &Variant, plan: &Plan) -> Result<(), Problem> {
        self.kit(agent, variant)?;
        if let Some(cli) = &agent.cli {
            if self.host.nats.is_some() {
                return Ok(());
            }
            let unavailable = |mut problem: Problem| {
                problem.message = format!("the agent `{}` is unavailable: {}", agent.name, problem.message);
                problem.at(&agent.model_origin)
            };
            return Install::find(cli).and_then(|install| install.check_login()).map_err(unavailable);
        }
        if plan.max_cost.is_some() && agent.facts.price.is_none() {
            let problem = agent
                .model_origin
                .problem(format_args!("`max_cost` cannot hold, because the model `{}` has no price", agent.model));
            return Err(problem.help("give its provider or its agent one, as in `price: {input: 0.25, output: 2}`"));
        }
        match agent.provider.api {
            Api::Local if self.host.nats.is_none() => {
                troupe_local::inspect(&agent.model, &plan.recipe.folder).map_err(at_model(agent))
            }
            _ => self.member(agent, variant, Some(plan)).map(drop),
        }
    }

    /// Checks every variant and loads its models, before a run has a folder. It blocks while they are downloaded.
    pub fn prepare(&mut self, plan: &Plan) -> Result<(), Problem> {
        plan.variants.iter().try_for_each(|variant| self.check(variant, plan))?;
        plan.variants.iter().try_for_each(|variant| self.prepare_variant(variant, plan))
    }

    pub fn prepare_variant(&mut self, variant: &Variant, plan: &Plan) -> Result<(), Problem> {
        self.check(variant, plan)?;
        variant
            .agents
            .iter()
            .chain(variant.judges())
            .try_for_each(|agent| self.member(agent, variant, Some(plan)).map(drop))
    }

    /// The team of each variant. Only those for which `calls` holds get their keys and models.
    pub fn teams(&mut self, edition: &Edition, calls: impl Fn(&Text) -> bool) -> Result<Teams, Problem> {
        let plan = &*edition.current;
        let named = || {
            plan.variants
                .iter()
                .zip(&edition.planned.variants)
                .map(|(variant, planned)| (variant, calls(&planned.name)))
        };
        named().filter(|(_, calls)| *calls).try_for_each(|(variant, _)| self.check(variant, plan))?;
        let (hidden, redactor, recipe) = (
            Inputs::of(plan)?.hidden(),
            guard::redactor(plan, self.host.charter.as_deref()),
            Arc::new(plan.recipe.clone()),
        );
        let team = |(variant, calls): (&Arc<Variant>, bool)| {
            let judge = |grader: &troupe_scenarios::Grader| {
                self.member(&grader.as_judge().filter(|_| !self.is_offline)?.agent, variant, Some(plan)).ok()
            };
            let judges = variant.graders.iter().map(judge).collect();
            let members = variant.agents.iter().map(|agent| self.member(agent, variant, calls.then_some(plan)));
            let guard = Guard::new(variant, &plan.recipe.folder, &hidden, redactor.clone())?;
            Ok(Arc::new(Team {
                members: members.collect::<Result<_, _>>()?,
                judges,
                guard: if self.host.charter.is_some() { guard.at_worker()? } else { guard },
                scenario: plan.name.as_str().into(),
                variant: variant.clone(),
                recipe: recipe.clone(),
                inputs: edition.inputs.clone(),
            }))
        };
        named().map(team).collect()
    }

    /// By model, the settings that it will not get.
    pub fn not_applied(&mut self) -> BTreeMap<Text, Vec<Text>> {
        std::mem::take(&mut self.not_applied)
    }

    pub fn endpoints(self) -> Vec<Arc<Endpoint>> {
        self.endpoints.into_values().collect()
    }

    /// Without `plan`, it has no model behind it.
    fn member(&mut self, agent: &Agent, variant: &Variant, plan: Option<&Plan>) -> Result<Member, Problem> {
        let endpoint = plan.map_or_else(
            || Ok(Arc::new(Endpoint::new(Source::Absent, &agent.provider))),
            |plan| self.endpoint(agent, plan),
        )?;
        let kit = self.kit(agent, variant)?;
        let (model, mut dropped) = (Text::from(agent.label()), agent.not_applied.clone());
        if let Source::Model(client) = &endpoint.source {
            let refused = client.accepts(&agent.model, &kit.specs, &agent.settings);
            dropped.extend(refused.map_err(|why| agent.model_origin.problem(why))?.into_iter().map(String::from));
        }
        for setting in dropped.into_iter().map(Text::from) {
            let known = self.not_applied.entry(model.clone()).or_default();
            known.extend(Some(setting).filter(|setting| !known.contains(setting)));
        }
        Ok(Member { endpoint, model, kit: Arc::new(kit) })
    }

    fn kit(&self, agent: &Agent, variant: &Variant) -> Result<Kit, Problem> {
        let ssh: Arc<dyn Tool> = Arc::new(Ssh::new(variant.safety.ssh.clone().into_iter().collect()));
        let all = || self.tools.iter().chain([&ssh]);
        let find =
            |(name, origin): &(String, troupe_scenarios::Origin)| match all().find(|tool| *tool.spec().name == *name) {
                Some(_) if name == "ssh" && variant.safety.ssh.is_empty() => Err(origin
                    .problem("`ssh` has no host to go to")
                    .help("add a profile, as in `ssh: {build: {host: build.example.com}}`")),
                found => found
                    .cloned()
                    .ok_or_else(|| Problem::unknown("tool", name, all().map(|tool| &tool.spec().name)).at(origin)),
            };
        let delegate = (!agent.delegates.is_empty())
            .then(|| Ok(Arc::new(Delegate::new(agent.delegates.iter().map(|(name, _)| name.clone()).collect())) as _));
        agent.tools.iter().map(find).chain(delegate).collect::<Result<_, _>>().map(Kit::new)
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
        let source = match (self.host.custom.models.get(&provider.name), provider.api) {
            // Keys and models are the workers'.
            _ if self.host.nats.is_some() => Source::Absent,
            (_, Api::Cli) => Source::Absent,
            (Some(model), _) => Source::Model(model.clone()),
            (None, Api::Scripted) => Source::Script,
            (None, Api::Local) => Source::Model(self.load(agent, plan).map_err(at_model(agent))?),
            (None, _) if let Some(charter) = &self.host.charter => {
                Source::Model(troupe_models::connect(&charter.provider(provider)?)?)
            }
            (None, _) => Source::Model(troupe_models::connect(provider)?),
        };
        Ok(self.endpoints.entry(key).or_insert(Arc::new(Endpoint::new(source, provider))).clone())
    }

    fn load(&self, agent: &Agent, plan: &Plan) -> Result<Arc<dyn Model>, LoadError> {
        let may_download = self.host.charter.as_ref().is_none_or(|charter| charter.network);
        let setup =
            Setup { provider: &agent.provider, slots: plan.max_parallel, runtime: &self.host.runtime, may_download };
        troupe_local::open(&agent.model, &plan.recipe.folder, setup, &|progress| {
            self.host.notify(match progress {
                Progress::Downloading(Download { file, done, total }) => Notice::Downloading { file, done, total },
                Progress::Loading => Notice::Loading { model: &agent.model },
            })
        })
    }
}

fn at_model(agent: &Agent) -> impl Fn(LoadError) -> Problem {
    |error| agent.model_origin.problem(error)
}
