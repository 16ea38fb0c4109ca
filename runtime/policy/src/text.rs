//! Text that is only partly known before a command runs.
//!
//! The gaps are Unicode noncharacters, so they survive being joined, quoted and parsed again by an inner shell.

pub const UNKNOWN: char = '\u{fdd0}';
/// Text that came from the network.
pub const FETCHED: char = '\u{fdd1}';
/// The contents of a file.
pub const STORED: char = '\u{fdd2}';
/// Opens a word that names a pipe, as `<(…)` does. The rest of the word is what the pipe carries.
pub const PIPE: char = '\u{fdd3}';
pub const GAPS: [char; 4] = [UNKNOWN, FETCHED, STORED, PIPE];
/// Some path under the current folder.
pub const NEARBY: &str = "./\u{fdd0}";

/// Keeps input from forging a mark.
pub fn unmarked(text: &str) -> String {
    text.replace(|c| ('\u{fdd0}'..='\u{fdef}').contains(&c), "\u{fdd0}")
}

/// What is left to know about `text` after some change to it.
pub fn blurred(text: &str) -> String {
    if text.contains(FETCHED) { FETCHED } else { UNKNOWN }.into()
}

/// Whether `text`, read as a path, stays under the current folder.
pub fn is_nearby(text: &str) -> bool {
    text.split_whitespace().all(|path| !path.starts_with(['/', '~']) && !path.starts_with(GAPS) && !path.contains(".."))
}

pub fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "_-+=/.,:@%~*".contains(c) || GAPS.contains(&c);
    if !word.is_empty() && word.chars().all(plain) { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A command as people read it, of bounded length.
pub fn shown(words: &[String]) -> String {
    const LONGEST: usize = 400;
    let line = words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ").replace(GAPS, "…");
    line.char_indices().nth(LONGEST).map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

/// Reads the backslash escapes of `$'…'` and `printf`.
pub fn unescaped(text: &str) -> String {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        out += before;
        let Some(first) = after.chars().next() else { return out };
        let (start, radix, most) = match first {
            'x' => (1, 16, 2),
            'u' => (1, 16, 4),
            'U' => (1, 16, 8),
            '0'..='7' => (0, 8, 3),
            _ => (first.len_utf8(), 8, 0),
        };
        let end = start + after[start..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        match (u32::from_str_radix(&after[start..end], radix).ok().and_then(char::from_u32), first) {
            (Some('\0'), _) | (None, 'n') => out.push('\n'),
            (Some(c), _) => out += &unmarked(&c.to_string()),
            (None, 't') => out.push('\t'),
            (None, '\\' | '\'' | '"') => out.push(first),
            (None, _) => out.extend(['\\', first]),
        }
        rest = &after[end..];
    }
    out + rest
}

/// Matches `*`, `?` and `[…]` as a shell does.
pub fn glob(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text, mut retry) = (pattern, text, None);
    while let Some(c) = text.chars().next() {
        if let Some(rest) = pattern.strip_prefix('*') {
            (pattern, retry) = (rest, Some((rest, &text[c.len_utf8()..])));
        } else if let Some(rest) = glob_one(pattern, c) {
            (pattern, text) = (rest, &text[c.len_utf8()..]);
        } else if let Some((rest, later)) = retry {
            (pattern, text) = (rest, later);
            retry = later.chars().next().map(|c| (rest, &later[c.len_utf8()..]));
        } else {
            return false;
        }
    }
    pattern.bytes().all(|byte| byte == b'*')
}

/// The rest of `pattern`, if its first element matches `c`.
fn glob_one(pattern: &str, c: char) -> Option<&str> {
    let Some((set, rest)) = pattern.strip_prefix('[').and_then(|rest| rest.split_once(']')) else {
        return pattern.strip_prefix(['?', c]);
    };
    if set.starts_with("[:") {
        return rest.strip_prefix(']');
    }
    let members: Vec<char> = set.trim_start_matches(['!', '^']).chars().collect();
    let held =
        members.contains(&c) || members.windows(3).any(|span| span[1] == '-' && (span[0]..=span[2]).contains(&c));
    (held != set.starts_with(['!', '^'])).then_some(rest)
}
