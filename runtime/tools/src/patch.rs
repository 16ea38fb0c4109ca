//! Reads a patch in either of the forms that models write: a unified diff, or the `*** Begin Patch` envelope.

#[derive(Default)]
pub struct FilePatch {
    /// `None` for a file that is added.
    pub from: Option<String>,
    /// `None` for a file that is deleted.
    pub to: Option<String>,
    pub hunks: Vec<Hunk>,
    pub is_executable: bool,
}

#[derive(Default)]
pub struct Hunk {
    /// Where it says that it starts, from 1.
    pub line: Option<usize>,
    /// A line that it says it comes after.
    pub anchor: String,
    /// Each with its mark: ` `, `-` or `+`.
    pub lines: Vec<(char, String)>,
    /// Whether it says that it ends where the file does.
    pub is_at_end: bool,
    /// Whether it leaves the file without a last newline, if it says.
    pub ends_open: Option<bool>,
}

pub fn parse(patch: &str) -> Result<Vec<FilePatch>, String> {
    let lines: Vec<&str> = patch.trim_end_matches(['\n', '\r']).lines().collect();
    let is_enveloped = lines.iter().any(|line| line.trim() == "*** Begin Patch");
    let (mut files, mut in_git_header) = (Vec::<FilePatch>::new(), false);
    let mut rest = lines.as_slice();
    while let [line, after @ ..] = rest {
        rest = after;
        let named = |prefix: &str| line.strip_prefix(prefix).map(|path| path.trim().to_owned());
        // A removed line can start `--- ` too, but is not followed by a `+++ ` and a hunk.
        if let (false, Some(from), [to, hunk, ..]) = (is_enveloped, line.strip_prefix("--- "), after)
            && let Some(to) = to.strip_prefix("+++ ").filter(|_| hunk.starts_with("@@"))
        {
            let header = files.pop_if(|_| std::mem::take(&mut in_git_header));
            let (from, to) = (path(from, "a/"), path(to, "b/"));
            // Only git's form can move a file: `--- x.orig` and `+++ x` are one file.
            let from = if header.is_none() && from.is_some() && to.is_some() { to.clone() } else { from };
            files.push(FilePatch { from, to, ..header.unwrap_or_default() });
            rest = &after[1..];
        } else if let Some(names) = named("diff --git ") {
            let (from, to) = names.split_once(" b/").map(|(from, to)| (path(from, "a/"), to.to_owned())).unzip();
            files.push(FilePatch { from: from.flatten(), to, ..FilePatch::default() });
            in_git_header = true;
        } else if let Some(path) = named("*** Add File:") {
            files.push(FilePatch { to: Some(path), ..FilePatch::default() });
        } else if let Some(path) = named("*** Delete File:") {
            files.push(FilePatch { from: Some(path), ..FilePatch::default() });
        } else if let Some(path) = named("*** Update File:") {
            files.push(FilePatch { from: Some(path.clone()), to: Some(path), ..FilePatch::default() });
        } else if let Some(file) = files.last_mut() {
            match named("*** Move to:") {
                Some(path) => file.to = Some(path),
                None if in_git_header => file.read_header(line)?,
                None => file.read(line)?,
            }
        }
    }
    for file in files.iter_mut().filter(|file| file.from.is_none()) {
        for hunk in &mut file.hunks {
            // A new file has no context, so a bare blank line is one of its own, unless it comes last.
            while hunk.lines.pop_if(|(mark, _)| *mark == ' ').is_some() {}
            hunk.lines.iter_mut().for_each(|(mark, _)| *mark = '+');
        }
    }
    match files.iter().find(|file| file.from == file.to && file.hunks.is_empty()) {
        _ if files.is_empty() => {
            Err("the patch names no file; start each with `--- a/PATH`, `+++ b/PATH` and `@@`".into())
        }
        Some(file) => Err(format!("the patch has no hunk for {}", file.from.as_deref().unwrap_or("a file"))),
        None => Ok(files),
    }
}

impl FilePatch {
    fn read_header(&mut self, line: &str) -> Result<(), String> {
        match line.split(' ').next() {
            Some("new") if line.starts_with("new file") => {
                (self.from, self.is_executable) = (None, line.ends_with("755"))
            }
            Some("deleted") => self.to = None,
            Some("Binary" | "GIT" | "copy" | "old" | "@@") => {
                return Err(format!("this tool cannot apply `{line}`; use a command"));
            }
            _ => {}
        }
        Ok(())
    }

    fn read(&mut self, line: &str) -> Result<(), String> {
        if let Some(header) = line.strip_prefix("@@").map(str::trim) {
            let number = header.strip_prefix('-').and_then(|numbers| numbers.split([',', ' ']).next()?.parse().ok());
            let anchor = if number.is_some() {
                header.split_once("@@").unwrap_or_default().1
            } else {
                header.trim_end_matches('@')
            }
            .trim();
            self.hunks.push(Hunk { line: number, anchor: anchor.to_owned(), ..Hunk::default() });
            return Ok(());
        }
        if line.starts_with("*** ") || line.starts_with("```") {
            self.hunks.last_mut().into_iter().for_each(|hunk| hunk.is_at_end |= line.trim() == "*** End of File");
            return Ok(());
        }
        if self.hunks.is_empty() {
            self.hunks.push(Hunk::default());
        }
        let last = self.hunks.len() - 1;
        let hunk = &mut self.hunks[last];
        match line.chars().next() {
            // Editors and models drop the space that marks an empty line of context.
            None => hunk.lines.push((' ', String::new())),
            Some(mark @ (' ' | '-' | '+')) => hunk.lines.push((mark, line[1..].to_owned())),
            Some('\\') => hunk.ends_open = hunk.lines.last().map(|(mark, _)| *mark != '-'),
            Some(_) => {
                return Err(format!("each line of a hunk starts with a space, `-` or `+`, and this does not: {line}"));
            }
        }
        Ok(())
    }
}

fn path(written: &str, prefix: &str) -> Option<String> {
    let name = written.split('\t').next().unwrap_or_default().trim().trim_matches('"');
    (name != "/dev/null").then(|| name.strip_prefix(prefix).unwrap_or(name).to_owned())
}
