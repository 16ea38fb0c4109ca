//! Writes one file's change as git does, so that `git apply` takes it.

use similar::TextDiff;
use std::{fmt::Write, time::Duration};

/// A larger file counts as binary.
pub const MAX_TEXT: usize = 4 << 20;
/// After this the diff is still right, but may be longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Side {
    pub mode: u32,
    pub content: Vec<u8>,
}

pub fn write(patch: &mut String, path: &[u8], old: Option<Side>, new: Option<Side>) {
    let header = match (&old, &new) {
        (None, None) => return,
        // git writes a file that became a link, or the reverse, as one removed and one added.
        (Some(before), Some(after)) if before.mode >> 12 != after.mode >> 12 => {
            write(patch, path, old, None);
            return write(patch, path, None, new);
        }
        (None, Some(added)) => format!("new file mode {:o}\n", added.mode),
        (Some(removed), None) => format!("deleted file mode {:o}\n", removed.mode),
        (Some(before), Some(after)) if before.mode != after.mode => {
            format!("old mode {:o}\nnew mode {:o}\n", before.mode, after.mode)
        }
        (Some(before), Some(after)) if before.content == after.content && before.content.len() <= MAX_TEXT => return,
        _ => String::new(),
    };
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    // With no header of git's, `git apply` passes over this and takes the rest.
    let (Some(before), Some(after)) = (text(&old), text(&new)) else {
        let _ = writeln!(patch, "The binary file {b} has changed");
        return;
    };
    let _ = write!(patch, "diff --git {a} {b}\n{header}");
    let name = |side: &Option<Side>, name: String| if side.is_some() { name } else { "/dev/null".to_owned() };
    let (a, b) = (name(&old, a), name(&new, b));
    // Only a line feed ends a line for git, where `similar` would also split at a lone carriage return.
    let [old, new] = [before, after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure().timeout(PATIENCE).newline_terminated(true).diff_slices(&old, &new);
    let _ = write!(patch, "{}", diff.unified_diff().header(&a, &b));
}

fn text(side: &Option<Side>) -> Option<&str> {
    let content = side.as_ref().map_or(&[][..], |side| &side.content);
    str::from_utf8(content).ok().filter(|text| text.len() <= MAX_TEXT && !text.contains('\0'))
}

/// A name with odd bytes is quoted and escaped, so that it cannot pass for more lines of the diff.
fn quoted(prefix: &str, path: &[u8]) -> String {
    match str::from_utf8(path) {
        Ok(name) if !name.contains(|c: char| c.is_control() || matches!(c, '"' | '\\')) => format!("{prefix}{name}"),
        _ => {
            let escape = |byte: &u8| {
                if byte.is_ascii_graphic() && !b"\"\\".contains(byte) {
                    char::from(*byte).to_string()
                } else {
                    format!("\\{byte:03o}")
                }
            };
            format!("\"{prefix}{}\"", path.iter().map(escape).collect::<String>())
        }
    }
}
