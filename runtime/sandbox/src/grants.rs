//! Turns nested writable, readable and hidden paths into a flat list of trees to grant.
//!
//! Landlock can only add rights to a whole tree. So a tree with something narrower inside is granted entry by entry,
//! around it, and the folders on the way there get nothing.

use std::{
    collections::BTreeMap,
    fs, io,
    ops::Bound,
    path::{self, Path, PathBuf},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Default)]
pub(crate) struct Grants {
    /// Real paths, parents first. None holds anything that should have less access than itself.
    pub trees: BTreeMap<PathBuf, Access>,
    /// Paths that lead elsewhere, and where, for a view of the files that would otherwise lack them.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub links: Vec<(PathBuf, PathBuf)>,
}

type Rules = BTreeMap<PathBuf, Access>;

impl Grants {
    pub(crate) fn new(writable: &[PathBuf], readable: &[PathBuf], hidden: &[PathBuf]) -> io::Result<Self> {
        let (mut grants, mut rules) = (Self::default(), Rules::new());
        let roots = writable.iter().map(|root| Ok((root, fs::canonicalize(root).map_err(at(root))?)));
        let roots = roots.collect::<io::Result<Vec<_>>>()?;
        let reads = readable.iter().filter_map(|path| Some((path, fs::canonicalize(path).ok()?, Access::Read)));
        for (path, real, access) in reads.chain(roots.iter().map(|(path, real)| (*path, real.clone(), Access::Write))) {
            if *path != real {
                // A link inside a writable tree may be an earlier command's, and must not widen this one's rights.
                if roots.iter().any(|(root, inside)| path.starts_with(root) && !real.starts_with(inside)) {
                    continue;
                }
                grants.links.push((path.clone(), real.clone()));
            }
            rules.insert(real, access);
        }
        for path in hidden {
            rules.insert(resolve(&path::absolute(path).map_err(at(path))?), Access::Hidden);
        }
        for (path, &access) in rules.iter().filter(|(_, access)| **access != Access::Hidden) {
            grants.add(path, access, &rules);
        }
        Ok(grants)
    }

    fn add(&mut self, path: &Path, access: Access, rules: &Rules) {
        let after = rules.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        let inside = after.take_while(|(other, _)| other.starts_with(path));
        let least = inside.map(|(_, access)| *access).fold(access, Access::min);
        if least != Access::Hidden {
            self.trees.insert(path.to_owned(), least);
        }
        if least == access {
            return;
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            let entry = entry.path();
            match fs::read_link(&entry) {
                Ok(target) => self.links.push((entry, target)),
                Err(_) if rules.contains_key(&entry) => {}
                Err(_) => self.add(&entry, access, rules),
            }
        }
    }
}

/// The real path of something that may not exist yet.
fn resolve(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Names the path in an error.
pub(crate) fn at<E: Into<io::Error>>(path: impl AsRef<Path>) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("{}: {error}", path.as_ref().display()))
    }
}
