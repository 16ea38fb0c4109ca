//! Templates, and the names that they can read.

mod comparisons;
mod guard;
mod limits;

use crate::{
    Node, Origin, Output, Problem,
    output::Replies,
    suggestion,
    tasks::{self, DecimalMark},
};
use minijinja::{
    Environment, ErrorKind, UndefinedBehavior, Value,
    syntax::SyntaxConfig,
    value::{Object, ValueKind},
};
use regex::Regex;
use serde::{Serialize, Serializer};
use std::sync::{Arc, LazyLock};

#[derive(Debug, Clone)]
pub struct Template {
    source: Arc<str>,
    origin: Origin,
    /// `None` for plain text.
    compiled: Option<Arc<Compiled>>,
}

#[derive(Debug)]
struct Compiled {
    environment: Environment<'static>,
    /// Dotted paths, such as `task.answer`.
    names: Vec<String>,
}

impl Template {
    pub fn new(source: &str, origin: &Origin) -> Result<Self, Problem> {
        Self::escaping(source, origin, |text| text)
    }

    pub(crate) fn of(node: &Node) -> Result<Self, Problem> {
        Self::new(&node.typed::<String>()?, node.place())
    }

    /// An expression that holds or does not. `'x' in steps.name` looks in a step's text, also if it has several replies.
    pub(crate) fn condition(node: &Node) -> Result<Self, Problem> {
        static SEARCH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\bin\s+steps\.\w+(\s*(?:$|\)|and\b|or\b))").expect("the pattern is fixed"));
        let written: String = node.typed()?;
        let searched = |found: &regex::Captures| {
            format!("{}|as_searched{}", &found[0][..found[0].len() - found[1].len()], &found[1])
        };
        Self::new(
            &format!(
                "{{% if {} %}}1{{% endif %}}",
                SEARCH.replace_all(sole_expression(&written).unwrap_or(&written), searched)
            ),
            node.place(),
        )
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool, Problem> {
        self.render(scope).map(|mark| !mark.is_empty())
    }

    /// A list, or an expression that gives one. It renders as JSON.
    pub(crate) fn list(node: &Node) -> Result<Self, Problem> {
        let written = node.as_text().map_or_else(|| node.to_data().to_string(), str::to_owned);
        Self::new(&format!("{{{{ ({}) | tojson }}}}", sole_expression(&written).unwrap_or(&written)), node.place())
    }

    /// A regular expression. A value that is part of the pattern matches itself; one that is all of it is the pattern.
    pub(crate) fn pattern(node: &Node) -> Result<Self, Problem> {
        let source: String = node.typed()?;
        match sole_expression(&source) {
            Some(_) => Self::of(node),
            None => Self::escaping(&source, node.place(), |text| regex::escape(&text)),
        }
    }

    pub(crate) fn escaping(source: &str, origin: &Origin, escape: fn(String) -> String) -> Result<Self, Problem> {
        let compiled = is_template(source).then(|| compile(source, escape)).transpose().map_err(|error| {
            let help = "to write braces as text, put them between {% raw %} and {% endraw %}";
            origin.problem(format_args!("the template is malformed: {}", describe(&error))).help(help)
        })?;
        Ok(Self { source: source.into(), origin: origin.clone(), compiled: compiled.map(Arc::new) })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn is_plain(&self) -> bool {
        self.compiled.is_none()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.compiled.iter().flat_map(|compiled| &compiled.names).map(String::as_str)
    }

    /// Whether the template may read `path` or something inside it.
    pub fn reads(&self, path: &str) -> bool {
        let within =
            |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|r| r.is_empty() || r.starts_with('.'));
        self.names().any(|name| within(name, path) || within(path, name))
    }

    pub fn render(&self, scope: &Scope) -> Result<Arc<str>, Problem> {
        let Some(compiled) = &self.compiled else { return Ok(self.source.clone()) };
        let template = compiled.environment.get_template("");
        template.and_then(|template| limits::render(&template, scope.value())).map_err(|error| {
            let undefined = self.undefined_name(scope).filter(|_| error.kind() == ErrorKind::UndefinedError);
            undefined.unwrap_or_else(|| self.origin.problem(format_args!("the template failed: {}", describe(&error))))
        })
    }

    /// Renders to something that is not blank.
    pub fn render_filled(&self, scope: &Scope) -> Result<Arc<str>, Problem> {
        let blank =
            || self.origin.problem(format_args!("`{}` is empty", self.source)).help("fill it in, or drop the task");
        Some(self.render(scope)?).filter(|text| !text.trim().is_empty()).ok_or_else(blank)
    }

    /// Renders before the run, when what steps will say is a blank. Only an unknown name is then surely a fault.
    pub(crate) fn rehearse(&self, scope: &Scope) -> Result<(), Problem> {
        match self.render(scope) {
            Err(problem) if !self.reads_results() || self.undefined_name(scope).is_some() => Err(problem),
            _ => Ok(()),
        }
    }

    /// Any text holds, so a condition that is a table's `FALSE` would.
    pub(crate) fn refuse_false_text(&self, scope: &Scope) -> Result<(), Problem> {
        let is_bare = |name: &str| {
            self.source.match_indices(name).any(|(at, _)| {
                let before = self.source[..at].trim_end_matches([' ', '(']).rsplit([' ', '(']).next();
                let after = self.source[at + name.len()..].trim_start_matches([' ', ')']).split(' ').next();
                matches!((before, after), (Some("if" | "and" | "or" | "not"), Some("%}1{%" | "and" | "or")))
            })
        };
        let says_no = |name: &&str| {
            scope.at(name).is_some_and(|value| value.as_str().and_then(comparisons::truth) == Some(false))
        };
        self.names().filter(|name| name.starts_with("task.") && is_bare(name)).find(says_no).map_or(Ok(()), |name| {
            let problem = self.origin.problem(format_args!("`{name}` says no, but it is text, and any text holds"));
            Err(problem.help(format_args!("write `{name} == true` or, to ask whether it is filled in, `{name} != ''`")))
        })
    }

    /// Plain text that names a field as other languages do, `{task.answer}`, or that is only `task.answer`.
    pub(crate) fn refuse_slip(&self, task: &crate::Task) -> Result<(), Problem> {
        let braced = self.source.split("{task.").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let mut named = braced.chain(self.source.strip_prefix("task.")).filter(|_| self.is_plain());
        named.find(|name| task.text_of(name).is_some()).map_or(Ok(()), |name| {
            let problem =
                self.origin.problem(format_args!("`task.{name}` would be taken as it is written, and not filled in"));
            Err(problem.help(format_args!(
                "write \"{{{{ task.{name} }}}}\" or, to keep it as text, put it between {{% raw %}} and {{% endraw %}}"
            )))
        })
    }

    /// The name that is all of the template and its first item, if its value is a list.
    pub(crate) fn sole_list(&self, scope: &Scope) -> Option<(&str, Value)> {
        let name = sole_expression(&self.source)?;
        let list = scope.at(name).filter(|value| value.kind() == ValueKind::Seq)?;
        Some((name, list.try_iter().ok()?.next()?))
    }

    pub(crate) fn reads_results(&self) -> bool {
        ["steps", "output", "message", "diff", "item", "others"].iter().any(|name| self.reads(name))
    }

    pub(crate) fn undefined_name(&self, scope: &Scope) -> Option<Problem> {
        let globals = &self.compiled.as_ref()?.environment;
        self.names().filter(|name| !globals.globals().any(|(global, _)| global == *name)).find_map(|name| {
            let mut holder = scope.value();
            for key in name.split('.') {
                match holder.get_attr(key).ok().filter(|value| !value.is_undefined()) {
                    Some(value) => holder = value,
                    None if holder.kind() != ValueKind::Map => return None,
                    None => {
                        let known = holder.try_iter().ok()?.map(|key| key.to_string());
                        let rule = if name.starts_with("steps.") {
                            " (a step can read only the steps that it needs)"
                        } else {
                            ""
                        };
                        let problem = self.origin.problem(format_args!("`{name}` is not defined"));
                        return Some(problem.help(format_args!("{}{rule}", suggestion(key, known))));
                    }
                }
            }
            None
        })
    }
}

impl Serialize for Template {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.source)
    }
}

pub(crate) fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// `x`, if `text` is `{{ x }}` and nothing else.
pub(crate) fn sole_expression(text: &str) -> Option<&str> {
    let inner = text.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    (!inner.contains("}}")).then(|| inner.trim())
}

fn compile(source: &str, escape: fn(String) -> String) -> Result<Compiled, minijinja::Error> {
    let mut environment = limits::environment();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_debug(false);
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build()?);
    // Values are spelled as in the YAML or JSON that they came from, not as in Python.
    environment.set_formatter(move |out, state, value| {
        limits::weigh(state, value)?;
        let text = match value.kind() {
            ValueKind::None | ValueKind::Undefined => String::new(),
            ValueKind::Bool => value.is_true().to_string(),
            ValueKind::Seq if value.downcast_object_ref::<Replies>().is_some() => value.to_string(),
            ValueKind::Seq | ValueKind::Map => serde_json::to_string(value).unwrap_or_else(|_| value.to_string()),
            _ => value.to_string(),
        };
        Ok(out.write_str(&escape(text))?)
    });
    environment.add_filter("as_searched", |value: Value| {
        if value.downcast_object_ref::<Replies>().is_some() { value.to_string().into() } else { value }
    });
    environment.add_filter("compared", comparisons::compared);
    environment.add_template_owned("", comparisons::by_value(guard::guarded(source)?)?)?;
    let mut names = Vec::from_iter(environment.get_template("")?.undeclared_variables(true));
    names.sort();
    Ok(Compiled { environment, names })
}

fn describe(error: &minijinja::Error) -> String {
    limits::describe(error).or(error.detail().map(str::to_owned)).unwrap_or_else(|| error.kind().to_string())
}

/// The top-level names that a template can read.
#[derive(Debug, Clone, Default)]
pub struct Scope(Arc<Names>);

#[derive(Debug, Default)]
struct Names(Vec<(&'static str, Value)>);

impl Scope {
    pub fn with(&self, name: &'static str, value: impl Into<Value>) -> Self {
        let others = self.0.0.iter().filter(|(other, _)| *other != name).cloned();
        Self(Arc::new(Names(others.chain([(name, value.into())]).collect())))
    }

    pub fn with_output(&self, name: &'static str, output: Output) -> Self {
        self.with(name, output.value())
    }

    /// Adds `steps`. One that has no output is null.
    pub fn with_steps<'a>(&self, steps: impl Iterator<Item = (&'a Arc<str>, Option<Output>)>) -> Self {
        self.with(
            "steps",
            Value::from_pairs(steps.map(|(name, output)| (name.clone(), Value::from(output.map(Output::value))))),
        )
    }

    /// How the task's table writes numbers, if `text` is one of its cells.
    pub(crate) fn decimal_mark_of(&self, text: &str) -> DecimalMark {
        self.0.get_value(&"task".into()).and_then(|task| tasks::decimal_mark_in(&task, text)).unwrap_or_default()
    }

    fn at(&self, path: &str) -> Option<Value> {
        path.split('.').try_fold(self.value(), |holder, key| holder.get_attr(key)).ok()
    }

    fn value(&self) -> Value {
        Value::from_dyn_object(self.0.clone())
    }
}

impl Object for Names {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.iter().find(|(name, _)| Some(*name) == key.as_str()).map(|(_, value)| value.clone())
    }

    fn enumerate(self: &Arc<Self>) -> minijinja::value::Enumerator {
        minijinja::value::Enumerator::Values(self.0.iter().map(|(name, _)| Value::from(*name)).collect())
    }
}
