//! A task's attachments: stored once when the run starts, named by hash in the journal, and read when a prompt is sent.

use crate::ledger::Interrupt;
use base64::{Engine, prelude::BASE64_STANDARD};
use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};
use troupe_journal::{Hash, Store};
use troupe_scenarios::read_text;
use troupe_session::{Attachment, Part};
use troupe_workspace::{Files, Skip, Withheld};

const MAX_BYTES: u64 = 20 << 20;
const MAX_FILES: usize = 200;
const TEXT: &str = "text/plain";

/// Stores a file, or the files in a folder, and gives the hash of their list.
pub fn store(path: &Path, withheld: &Withheld, store: &Store) -> io::Result<Hash> {
    let parent = path.parent().unwrap_or(path);
    let part = |file: &PathBuf| part(read(file)?, &file.strip_prefix(parent).unwrap_or(file).to_string_lossy(), store);
    store.put_value(&files(path, withheld)?.iter().map(part).collect::<io::Result<Vec<Part>>>()?)
}

/// Stores what a client sent, each with its name.
pub fn store_sent(files: &[(String, Vec<u8>)], store: &Store) -> io::Result<Vec<Part>> {
    read_sent(files)?.into_iter().zip(files).map(|(content, (name, _))| part(content, name, store)).collect()
}

pub fn read_sent(files: &[(String, Vec<u8>)]) -> io::Result<Vec<Content>> {
    if files.len() > MAX_FILES {
        return Err(io::Error::other(format!("a message takes up to {MAX_FILES} files")));
    }
    let sent = |(name, bytes): &(String, Vec<u8>)| {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, bytes)?;
        read(file.path())
            .map_err(|error| io::Error::other(error.to_string().replace(&*file.path().to_string_lossy(), name)))
    };
    files.iter().map(sent).collect()
}

/// A media type, and bytes of that type.
type Content = (&'static str, Vec<u8>);

fn part((media_type, bytes): Content, name: &str, store: &Store) -> io::Result<Part> {
    Ok(Part::Stored { name: name.into(), media_type: media_type.into(), content: store.put(&bytes[..])?.0 })
}

fn read(file: &Path) -> io::Result<Content> {
    let mut bytes = Vec::new();
    if fs::File::open(file)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("{} is over the limit of {} MiB", file.display(), MAX_BYTES >> 20)));
    }
    let media_type = media_type(&bytes);
    if media_type == TEXT {
        bytes = read_text(file, MAX_BYTES)
            .map_err(|problem| io::Error::other(format!("{problem}, an image or a PDF")))?
            .into();
    }
    Ok((media_type, bytes))
}

fn files(path: &Path, withheld: &Withheld) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    Files::open(path)?.walk(Path::new("."), |found| {
        let is_hidden = found.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if is_hidden || found.is_ignored || withheld.holds(&found) {
            return Ok(Skip::Children);
        }
        files.extend(found.metadata.is_file().then(|| path.join(found.path)));
        if files.len() > MAX_FILES {
            Err(io::Error::other(format!("the folder has over {MAX_FILES} files")))
        } else {
            Ok(Skip::Nothing)
        }
    })?;
    Ok(files)
}

/// By content, since APIs refuse an image whose name gives the wrong type.
fn media_type(bytes: &[u8]) -> &'static str {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', _, b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        [b'%', b'P', b'D', b'F', b'-', ..] => "application/pdf",
        _ => TEXT,
    }
}

pub fn copy(list: Hash, from: &Store, to: &Store) -> io::Result<()> {
    copy_parts(&from.get_value::<Vec<Part>>(list)?, from, to).and_then(|()| from.copy(list, to))
}

pub fn copy_parts(parts: &[Part], from: &Store, to: &Store) -> io::Result<()> {
    parts.iter().try_for_each(|part| {
        if let Part::Stored { content, .. } = part { from.copy(Hash(*content), to) } else { Ok(()) }
    })
}

/// Puts each stored part's content in its place.
pub fn fill(parts: &mut [Part], store: &Store) -> io::Result<()> {
    for part in parts {
        let Part::Stored { name, media_type, content } = part.clone() else { continue };
        let mut bytes = Vec::new();
        store.get(Hash(content), &mut bytes)?;
        *part = match &*media_type {
            TEXT => {
                Part::Text(format!("\n\n## The attached file `{name}`\n\n{}", String::from_utf8_lossy(&bytes)).into())
            }
            _ => Part::Attachment(Attachment { name, media_type, base64: BASE64_STANDARD.encode(bytes).into() }),
        };
    }
    Ok(())
}

pub fn unreadable(error: io::Error) -> Interrupt {
    Interrupt::Failed(format!("cannot read an attachment: {error}"))
}
