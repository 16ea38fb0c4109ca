//! Turns a simple command's syntax into words, assignments and redirections, and judges each.

use super::Scope;
use crate::{
    judge::Judge,
    paths::Access,
    text::{PIPE, STORED, blurred},
};
use brush_parser::ast::{
    Assignment, AssignmentValue, CommandPrefixOrSuffixItem as Item, IoFileRedirectKind as Kind,
    IoFileRedirectTarget as Target, IoRedirect, ProcessSubstitutionKind, RedirectList, SimpleCommand, SubshellCommand,
};

impl Judge<'_> {
    pub(super) fn simple(&mut self, simple: &SimpleCommand, scope: &mut Scope, input: &str) -> String {
        let name = simple.word_or_name.clone().map(Item::Word);
        let prefix = simple.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = simple.suffix.iter().flat_map(|suffix| &suffix.0);
        let (mut words, mut redirects, mut sinks) = (Vec::new(), Vec::new(), Vec::new());
        let mut assigned = scope.clone();
        for item in prefix.chain(&name).chain(suffix) {
            match item {
                Item::Word(word) => words.extend(self.fields(&word.value, scope, input)),
                Item::AssignmentWord(assignment, _) if words.is_empty() => {
                    let word = self.assignment(assignment, &assigned, input);
                    self.assign(&word, &mut assigned);
                }
                Item::AssignmentWord(assignment, _) => words.push(self.assignment(assignment, scope, input)),
                Item::ProcessSubstitution(ProcessSubstitutionKind::Read, source) => {
                    words.push(format!("{PIPE}{}", self.substituted(source, scope, input)));
                }
                Item::ProcessSubstitution(_, sink)
                | Item::IoRedirect(IoRedirect::File(
                    _,
                    _,
                    Target::ProcessSubstitution(ProcessSubstitutionKind::Write, sink),
                )) => {
                    sinks.push(sink);
                }
                Item::IoRedirect(redirect) => redirects.push(redirect),
            }
        }
        let input =
            &redirects.into_iter().fold(input.to_owned(), |input, redirect| self.redirect(redirect, scope, input));
        let Some((name, parameters)) = words.split_first() else {
            *scope = assigned;
            sinks.into_iter().for_each(|sink| drop(self.substituted(sink, scope, "")));
            // As in `$(<file)`.
            return if simple.prefix.iter().flat_map(|prefix| &prefix.0).any(|item| matches!(item, Item::IoRedirect(_)))
            {
                input.clone()
            } else {
                String::new()
            };
        };
        // Assignments before a program last only for it. Builtins such as `IFS= read` must still reach the shell.
        let lasting =
            simple.prefix.is_none() || ["read", "cd", "eval", "export", "source", "."].contains(&name.as_str());
        let scope = if lasting {
            *scope = assigned;
            scope
        } else {
            &mut assigned
        };
        // A definition may have been skipped, so a function's name is judged as a program's too.
        let mut output = self.command(&words, scope, input);
        if let Some(body) = self.functions.bodies.get(name).cloned() {
            output = self.call(name, &body, parameters, scope, input);
        }
        sinks.into_iter().for_each(|sink| drop(self.substituted(sink, scope, &output)));
        output
    }

    fn assignment(&mut self, assignment: &Assignment, scope: &Scope, input: &str) -> String {
        let name = self.text(&assignment.name.to_string(), scope, input);
        let value = match &assignment.value {
            AssignmentValue::Scalar(word) => self.text(&word.value, scope, input),
            AssignmentValue::Array(items) => {
                let words = items.iter().flat_map(|(key, word)| key.iter().chain([word]));
                words.flat_map(|word| self.fields(&word.value, scope, input)).collect::<Vec<_>>().join(" ")
            }
        };
        match (assignment.append, &assignment.value) {
            (false, _) => format!("{name}={value}"),
            (true, AssignmentValue::Scalar(_)) => format!("{name}+={value}"),
            (true, AssignmentValue::Array(_)) => format!("{name}+= {value}"),
        }
    }

    fn substituted(&mut self, subshell: &SubshellCommand, scope: &Scope, input: &str) -> String {
        self.list(&subshell.list, &mut scope.clone(), input)
    }

    pub(super) fn redirects(&mut self, list: &Option<RedirectList>, scope: &Scope, input: &str) -> String {
        list.iter().flat_map(|list| &list.0).fold(input.into(), |input, redirect| self.redirect(redirect, scope, input))
    }

    /// Returns what the command reads afterwards.
    fn redirect(&mut self, redirect: &IoRedirect, scope: &Scope, input: String) -> String {
        let (access, word) = match redirect {
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                return self.document(&here.doc.value, scope, "");
            }
            IoRedirect::HereDocument(_, here) => return here.doc.value.clone(),
            IoRedirect::HereString(_, word) => return self.text(&word.value, scope, ""),
            IoRedirect::File(_, Kind::Read, Target::ProcessSubstitution(_, source)) => {
                return self.substituted(source, scope, &input);
            }
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, sink)) => {
                self.substituted(sink, scope, &blurred(&input));
                return input;
            }
            IoRedirect::File(_, _, Target::Fd(_)) => return input,
            IoRedirect::File(_, _, Target::Duplicate(word))
                if word.value.bytes().all(|c| c.is_ascii_digit() || c == b'-') =>
            {
                return input;
            }
            IoRedirect::File(_, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                (if matches!(kind, Kind::Read | Kind::DuplicateInput) { Access::Read } else { Access::Write }, word)
            }
            IoRedirect::OutputAndError(word, _) => (Access::Write, word),
        };
        let paths = self.fields(&word.value, scope, "");
        paths.iter().for_each(|path| self.open(access, path, scope));
        let other_file = access == Access::Read && matches!(redirect, IoRedirect::File(None | Some(0), ..));
        if other_file && paths != ["/dev/stdin"] { STORED.into() } else { input }
    }
}
