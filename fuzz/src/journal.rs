//! A journal and then an index, as one input: the index changes no row, and a changed byte never goes unnoticed.

#![no_main]

use std::fs;
use troupe_journal::{Error, Reader, RunFolder};

const INDEX_MAGIC: &[u8] = b"troupe index";
const HEADER: usize = 52;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let split = input.windows(INDEX_MAGIC.len()).position(|bytes| bytes == INDEX_MAGIC);
    let (journal, index) = input.split_at(split.unwrap_or(input.len()));
    let scratch = tempfile::tempdir().unwrap();
    let (folder, _) = RunFolder::create(Some(scratch.path())).unwrap();
    let read = |journal: &[u8], index: &[u8]| -> Result<_, Error> {
        fs::write(folder.file("journal"), journal).unwrap();
        fs::write(folder.file("index"), index).unwrap();
        let reader = Reader::open(&folder)?;
        reader.trials().into_iter().for_each(|trial| drop(reader.records(trial)));
        Ok((reader.extent().0, format!("{:?}", reader.rows().collect::<Result<Vec<_>, _>>()?)))
    };
    let _ = read(journal, index);
    let (written, mut journal) = (journal, sealed(journal));
    let _ = read(&journal, &sealed(index));
    let Ok(rows) = read(&journal, &[]) else { return };
    // A mended frame may hold, in its payload, the very hash that a checkpoint looks for.
    if written.starts_with(&journal) {
        assert_eq!(read(&journal, index).unwrap(), rows, "the index changed a row");
    }
    if !journal.is_empty() {
        let at = crc32fast::hash(input) as usize % journal.len();
        journal[at] ^= 1;
        assert!(read(&journal, &[]).is_err(), "damage at {at} went unnoticed");
    }
});

/// The whole frames of `file` with their checksums mended, or else no mutation would get past them.
fn sealed(file: &[u8]) -> Vec<u8> {
    let Some((header, mut rest)) = file.split_at_checked(HEADER) else { return Vec::new() };
    let mut sealed = header.to_vec();
    while let Some(length) = rest.first_chunk::<4>()
        && let Some((frame, after)) = rest.split_at_checked(8 + u32::from_le_bytes(*length) as usize + 32)
    {
        let payload = &frame[8..frame.len() - 32];
        let link = blake3::Hasher::new().update(&sealed[sealed.len() - 32..]).update(payload).finalize();
        sealed.extend([length, &crc32fast::hash(length).to_le_bytes(), payload, link.as_bytes()].concat());
        rest = after;
    }
    sealed
}
