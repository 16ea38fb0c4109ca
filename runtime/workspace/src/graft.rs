//! Makes a snapshot a branch of the user's repository. No checkout, hook or filter takes part.

use crate::{
    Repository,
    git::{git, run},
    snapshot::Changes,
    tree::{self, Entry, Tree},
};
use std::{
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};
use troupe_journal::{Hash, Store};

impl Repository {
    /// `changes` were made to the tree `base`, which came from `folder`. Gives the repository's top.
    pub fn graft(
        folder: &Path,
        reference: &str,
        (base, changes): (Hash, Hash),
        store: &Store,
        branch: &str,
        message: &str,
    ) -> io::Result<PathBuf> {
        let (repository, head) = (Self::open(folder)?, format!("refs/heads/{branch}"));
        let ask = |arguments: &[&str]| run(git(folder).args(arguments)).map(|said| said.trim_ascii_end().to_vec());
        ask(&["check-ref-format", &head]).map_err(|_| io::Error::other("git takes no such name"))?;
        if repository.commit(&head).is_ok() {
            return Err(io::Error::other("it exists already"));
        }
        let rootless = |_| io::Error::other(format!("the repository has no commit at {reference} to build on"));
        let (parent, prefix, base) = (
            repository.commit(reference).map_err(rootless)?,
            ask(&["rev-parse", "--show-prefix"])?,
            store.get_value::<Tree>(base)?,
        );
        let who = ask(&["var", "GIT_COMMITTER_IDENT"]).unwrap_or_else(|_| b"troupe <troupe@localhost> 0 +0000".into());
        let mut script = tempfile::tempfile()?;
        write!(
            script,
            "commit {head}\ncommitter {}\ndata {}\n{message}\nfrom {parent}\n",
            String::from_utf8_lossy(&who),
            message.len()
        )?;
        for (key, entry) in store.get_value::<Changes>(changes)? {
            let (path, was) =
                ([&prefix[..], &key].concat(), base.get(&key).and_then(|entry| content(entry, store)).transpose()?);
            let now = entry.as_ref().and_then(|entry| content(entry, store)).transpose()?;
            let object = [format!("{parent}:").as_bytes(), &path].concat();
            if run(git(folder).args(["cat-file", "blob"]).arg(tree::path(&object))).ok().as_ref()
                != was.as_ref().map(|(_, bytes)| bytes)
            {
                let why = format!("{} at {reference} is not what the team started from", tree::path(&path).display());
                return Err(io::Error::other(why));
            }
            let quoted = String::from_iter(path.iter().map(|byte| format!("\\{byte:03o}")));
            match now {
                Some((mode, bytes)) => write!(script, "M {mode} inline \"{quoted}\"\ndata {}\n", bytes.len())
                    .and_then(|()| script.write_all(&bytes))?,
                None if was.is_some() => writeln!(script, "D \"{quoted}\"")?,
                None => {}
            }
        }
        script.rewind()?;
        run(git(folder).args(["-c", "core.hooksPath=/dev/null", "fast-import", "--quiet"]).stdin(script))
            .map(|_| repository.top)
    }
}

/// With its mode as git writes it. A folder has none.
fn content(entry: &Entry, store: &Store) -> Option<io::Result<(&'static str, Vec<u8>)>> {
    let mut bytes = Vec::new();
    match entry {
        Entry::Folder => None,
        Entry::Link { target } => Some(Ok(("120000", target.clone()))),
        Entry::File { content, mode } => {
            Some(store.get(*content, &mut bytes).map(|()| (if mode & 0o100 == 0 { "100644" } else { "100755" }, bytes)))
        }
    }
}
