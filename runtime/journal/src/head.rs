//! `head`: the journal's last synced length and hash, as one line of text with a checksum.

use crate::frames::Mark;
use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

/// `None` if the file is missing or unsound.
pub fn read(path: &Path) -> Option<Mark> {
    let text = std::fs::read_to_string(path).ok()?;
    let mut words = text.split(' ');
    let mark = Mark { length: words.next()?.parse().ok()?, link: blake3::Hash::from_hex(words.next()?).ok()?.into() };
    (line(mark) == text).then_some(mark)
}

/// Always the same length and within one sector, so it is overwritten in place, even on a full disk.
pub fn write(file: &File, mark: Mark) -> io::Result<()> {
    file.write_all_at(line(mark).as_bytes(), 0)
}

fn line(mark: Mark) -> String {
    let body = format!("{:020} {}", mark.length, blake3::Hash::from(mark.link));
    format!("{body} {:08x}\n", crc32fast::hash(body.as_bytes()))
}
