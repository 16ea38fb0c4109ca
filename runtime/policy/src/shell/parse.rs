//! Calls the shell parser, on text that cannot overflow its stack or make it backtrack without end.

use crate::{
    judge::{TOO_COMPLEX, UNPARSED},
    pattern::any_of,
    rules::Verdict,
};
use brush_parser::{ParserOptions, Token, ast::Program, parse_tokens, uncached_tokenize_str};

const LONGEST: usize = 256 << 10;
const MOST_EXPANSIONS: usize = 2000;
const MOST_TOKENS: usize = 20_000;
const DEEPEST: usize = 12;

pub fn parse(text: &str) -> Result<Program, Verdict<'static>> {
    let expansions = text.as_bytes().windows(2).filter(|pair| matches!(pair, [b'$', b'(' | b'{' | b'['])).count();
    if text.len() > LONGEST || expansions > MOST_EXPANSIONS {
        return Err(TOO_COMPLEX);
    }
    // It panics on some malformed text, such as a descriptor too large for an integer.
    std::panic::catch_unwind(|| parse_bounded(text)).unwrap_or(Err(UNPARSED))
}

fn parse_bounded(text: &str) -> Result<Program, Verdict<'static>> {
    let options = ParserOptions::default();
    // The tokenizer never returns if the text ends on the line of a `<<''`. A last `\` swallows one line break.
    let tokens = uncached_tokenize_str(&format!("{text}\n\n"), &options.tokenizer_options()).map_err(|_| UNPARSED)?;
    if tokens.len() > MOST_TOKENS || too_deep(&tokens) {
        return Err(TOO_COMPLEX);
    }
    parse_tokens(&spaced(tokens), &options).map_err(|_| UNPARSED)
}

/// The parser takes `( (a) )` for the arithmetic `((a))`, which would hide a command. A line break keeps them apart.
fn spaced(tokens: Vec<Token>) -> Vec<Token> {
    let opens = |token: &Token| matches!(token, Token::Operator(text, _) if text == "(");
    let mut spaced: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        let apart = |last: &Token| opens(last) && last.location().end.index < token.location().start.index;
        if opens(&token) && spaced.last().is_some_and(apart) {
            spaced.push(Token::Operator("\n".into(), token.location().clone()));
        }
        spaced.push(token);
    }
    spaced
}

fn too_deep(tokens: &[Token]) -> bool {
    let (mut closers, mut at_start, mut prefixes) = (Vec::new(), true, 0);
    for token in tokens {
        let (text, operator) = (token.to_str(), matches!(token, Token::Operator(..)));
        match text {
            "(" => closers.push(")"),
            "{" => closers.push("}"),
            "if" if at_start => closers.push("fi"),
            "case" if at_start => closers.push("esac"),
            "for" | "while" | "until" if at_start => closers.push("done"),
            _ if (at_start || operator) && closers.last() == Some(&text) => drop(closers.pop()),
            _ => {}
        }
        prefixes = if matches!(text, "!" | "coproc") { prefixes + 1 } else { 0 };
        if closers.len() > DEEPEST || prefixes > DEEPEST || has_deep_subscript(text) {
            return true;
        }
        at_start = (operator && !text.contains(['<', '>']))
            || any_of("{|}|!|if|then|elif|else|do|while|until|time|coproc|fi|done|esac", text);
    }
    false
}

/// Each bracket in `a[b[…` multiplies the time taken to see whether the word is an assignment.
fn has_deep_subscript(word: &str) -> bool {
    let rest = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    rest.len() < word.len() && rest.starts_with('[') && rest.matches(['[', '(', '{']).count() > 6
}
