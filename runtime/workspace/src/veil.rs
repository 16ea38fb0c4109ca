//! Keeps files from a command by moving them out of its workspace while it runs. The kernel can hide only whole folders.

use crate::{Area, Files, Skip, remove_all, tree};
use std::{
    fs, io,
    path::{Path, PathBuf},
};

const VEILED: &str = "veiled";

impl Area {
    /// Moves out each path that `hides` picks. It is also told whether the path is a folder.
    pub fn veil(&self, hides: impl Fn(&Path, bool) -> bool) -> io::Result<()> {
        // A walk does not enter `.git`.
        let git = Path::new(".git");
        let mut paths = Vec::from_iter((self.files.dir.exists(git) && hides(git, true)).then(|| git.to_owned()));
        self.files.walk(Path::new("."), |found| {
            let is_hidden = hides(found.path, found.metadata.is_dir());
            paths.extend(is_hidden.then(|| found.path.to_owned()));
            Ok(if is_hidden { Skip::Children } else { Skip::Nothing })
        })?;
        let folder = self.root().join(VEILED);
        fs::create_dir_all(&folder)?;
        // The list comes first, so that the files find their way back after a crash.
        let list = Vec::from_iter(paths.iter().map(|path| tree::key(path))).join(&0);
        fs::write(folder.join("draft"), list).and_then(|()| fs::rename(folder.join("draft"), folder.join("list")))?;
        let aside = Files::open(&folder)?;
        paths.iter().enumerate().try_for_each(|(at, path)| self.files.dir.rename(path, &aside.dir, at.to_string()))
    }

    /// Puts back all that is moved out, and lists the paths at which something had taken its place.
    pub fn unveil(&self) -> io::Result<Vec<PathBuf>> {
        let (folder, mut displaced) = (self.root().join(VEILED), Vec::new());
        let Ok(list) = fs::read(folder.join("list")) else { return Ok(displaced) };
        let aside = Files::open(&folder)?;
        for (at, path) in list.split(|byte| *byte == 0).map(tree::path).enumerate() {
            if aside.dir.symlink_metadata(at.to_string()).is_ok() {
                displaced.extend(self.files.dir.symlink_metadata(path).ok().map(|_| path.to_owned()));
                self.despite_modes(|| {
                    tree::make_room(&self.files, path)
                        .and_then(|()| aside.dir.rename(at.to_string(), &self.files.dir, path))
                })?;
            }
        }
        remove_all(&folder).map(|()| displaced)
    }
}
