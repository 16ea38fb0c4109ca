//! Prepares a template's text for the engine: refuses what would overflow its stack, and has values weighed where they
//! can grow.

use super::limits::over;
use minijinja::{
    Error,
    machinery::{Token, parse, tokenize},
    syntax::SyntaxConfig,
};
use serde_json::Value as Json;
use std::ops::Range;

const MOST_TOKENS: usize = 250_000;
/// Of operators in one tag, or of `elif`s. The engine recurses for each, and does not count them.
const LONGEST_CHAIN: usize = 500;

/// A part of the template, and the text to put in its place.
pub type Edit = (Range<usize>, String);

pub fn guarded(source: &str) -> Result<String, Error> {
    let mut insertions = Vec::new();
    let (mut tag, mut operators, mut branches, mut end, mut multiplies) = (Vec::new(), 0, 0, 0, false);
    let mut bindings = Bindings::default();
    // A fault is left for the parser to report.
    for (count, (token, span)) in (1..).zip(tokenize(source, false, SyntaxConfig::default()).map_while(Result::ok)) {
        operators += usize::from(extends_chain(tag.last(), &token));
        branches += usize::from(matches!(token, Token::Ident("elif")));
        if operators.max(branches) > LONGEST_CHAIN {
            return Err(over(format_args!("{LONGEST_CHAIN} operators in one tag, or as many `elif`s")));
        }
        if count > MOST_TOKENS {
            return Err(over(format_args!("{MOST_TOKENS} tokens")));
        }
        // After the assignment, so that a namespace that now holds itself is found too. In a list, text costs no fuel.
        if matches!(token, Token::BlockEnd) {
            let weighing = |name| insertion(end, format!(" %}}{{% if [{name}]|weighed %}}{{% endif "));
            insertions.extend(assigned(&tag).into_iter().map(weighing));
        }
        insertions.extend(bindings.next(tag.first(), &token).map(|text| insertion(span.start_offset as usize, text)));
        multiplies |= matches!(token, Token::Mul);
        match token {
            Token::BlockStart | Token::VariableStart => (tag, operators) = (Vec::new(), 0),
            token => tag.push(token),
        }
        end = span.end_offset as usize;
    }
    let mut products = Vec::new();
    if multiplies && let Ok(tree) = serde_json::to_value(parse(source, "", SyntaxConfig::default())?) {
        weigh_products(&tree, &mut products);
    }
    products.extend(insertions);
    Ok(edited(source, products))
}

/// Weighs each value in `with a = …, b = …` and each default of a macro, since the next may use it before the tag ends.
#[derive(Default)]
struct Bindings {
    depth: isize,
    has_assigned: bool,
    is_in_value: bool,
}

impl Bindings {
    /// What to put before `token`, in a tag that starts with `keyword`.
    fn next(&mut self, keyword: Option<&Token>, token: &Token) -> Option<&'static str> {
        use Token::*;
        let level = match keyword {
            Some(Ident("with")) => 0,
            Some(Ident("macro" | "call")) => 1,
            _ => return None,
        };
        let is_outermost = self.depth == level;
        let starts = std::mem::replace(&mut self.has_assigned, is_outermost && matches!(token, Assign));
        let ends = self.is_in_value && is_outermost && matches!(token, Comma | ParenClose | BlockEnd);
        self.is_in_value = starts || (self.is_in_value && !ends);
        self.depth += nesting(token);
        if matches!(token, BlockEnd) {
            *self = Self::default();
        }
        starts.then_some("([").or(ends.then_some("]|weighed)[0]"))
    }
}

/// `[a] * n` costs the engine nothing, however long it is. In `tree`, each node is a pair of itself and its span.
fn weigh_products(tree: &Json, insertions: &mut Vec<Edit>) {
    let is_product = |pair: &Json| pair[0]["op"] == "Mul";
    // In `a * b * c`, the whole is enough.
    let mut unvisited = vec![(tree, false)];
    while let Some((part, is_factor)) = unvisited.pop() {
        let offset = |key: &str| part[1][key].as_u64().map(|offset| offset as usize);
        if !is_product(part) {
            unvisited.extend(children(part).map(|inner| (inner, false)));
            continue;
        }
        if !is_factor && let Some((start, end)) = offset("start_offset").zip(offset("end_offset")) {
            insertions.extend([insertion(start, "(("), insertion(end, ")|weighed)")]);
        }
        unvisited.extend(["left", "right"].map(|side| (&part[0][side]["inner"], true)));
    }
}

pub fn insertion(at: usize, text: impl Into<String>) -> Edit {
    (at..at, text.into())
}

/// How `token` changes the depth of brackets.
pub fn nesting(token: &Token) -> isize {
    use Token::*;
    match token {
        ParenOpen | BracketOpen | BraceOpen => 1,
        ParenClose | BracketClose | BraceClose => -1,
        _ => 0,
    }
}

pub fn edited(source: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(part, _)| part.start);
    let (mut text, mut copied) = (String::new(), 0);
    for (part, replacement) in edits {
        text.extend([&source[copied..part.start], &replacement]);
        copied = part.end;
    }
    text + &source[copied..]
}

pub fn children(part: &Json) -> impl Iterator<Item = &Json> {
    part.as_array().into_iter().flatten().chain(part.as_object().into_iter().flat_map(|map| map.values()))
}

/// The names that `tag` gives values to.
fn assigned(tag: &[Token]) -> Vec<String> {
    use Token::*;
    let names_before = |is_end: fn(&Token) -> bool| {
        let targets = tag.iter().position(is_end).map_or(&[][..], |end| &tag[1..end]);
        targets
            .iter()
            .filter_map(|token| if let Ident(name) = token { Some((*name).to_owned()) } else { None })
            .collect()
    };
    match tag {
        [Ident("set"), Ident(space), Dot, Ident(name), Assign, ..] => vec![format!("{space}.{name}")],
        // A block that is set, perhaps through a filter, is text.
        [Ident("set"), Ident(_), Pipe, ..] => Vec::new(),
        [Ident("set"), ..] => names_before(|token| matches!(token, Assign)),
        [Ident("for"), ..] => names_before(|token| matches!(token, Ident("in"))),
        [Ident("macro"), Ident(_), ParenOpen, list @ ..] | [Ident("call"), ParenOpen, list @ ..] => parameters(list),
        _ => Vec::new(),
    }
}

/// The names in `a, b = value, …`, up to a bracket that closes the list.
fn parameters(list: &[Token]) -> Vec<String> {
    use Token::*;
    let (mut names, mut depth, mut starts_an_item) = (Vec::new(), 0, true);
    for token in list {
        match token {
            Ident(name) if starts_an_item => names.push((*name).to_owned()),
            ParenClose if depth == 0 => break,
            _ => depth += nesting(token),
        }
        starts_an_item = depth == 0 && matches!(token, Comma);
    }
    names
}

/// A long literal list or map is no chain.
fn extends_chain(previous: Option<&Token>, token: &Token) -> bool {
    use Token::*;
    let starts_an_item = matches!(previous, None | Some(Comma | Colon | BracketOpen | BraceOpen | ParenOpen));
    let is_operand = match token {
        Ident(word) => !["not", "and", "or", "if", "is", "in"].contains(word),
        _ => matches!(token, Str(_) | String(_) | Int(_) | Int128(_) | Float(_)),
    };
    !(starts_an_item || is_operand || matches!(token, Comma | Colon | BracketClose | BraceClose | ParenClose))
}
