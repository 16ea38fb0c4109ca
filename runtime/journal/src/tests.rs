//! Writes small journals, harms them, and checks what is read back.

use crate::*;
use std::{fs, path::Path};
use troupe_scenarios::Digest;
use troupe_session::{Event, Row, Status, TrialId};

fn events(trial: u64) -> Vec<Event> {
    vec![
        Event::Restarted { actor: "a".into(), reason: format!("reason {trial}").into() },
        Event::Paused,
        Event::Completed,
    ]
}

/// Two trials, with their events interleaved.
fn written(path: &Path) -> RunFolder {
    let (folder, _) = RunFolder::create(Some(path)).unwrap();
    let (journal, _) = Journal::open(&folder).unwrap();
    let logs = [1, 2].map(|trial| journal.trial(Row::new(TrialId(Digest(trial)))));
    for index in 0..3 {
        (1..).zip(&logs).for_each(|(trial, log)| log.append(0, &events(trial)[index..=index]).unwrap());
    }
    assert_eq!(logs[1].events().unwrap(), events(2));
    journal.close().unwrap();
    folder
}

fn read(folder: &RunFolder, trial: u64) -> Result<Vec<Event>, Error> {
    Ok(Reader::open(folder)?.records(TrialId(Digest(trial)))?.into_iter().map(|record| record.event).collect())
}

#[test]
fn the_index_is_only_a_cache() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = written(scratch.path());
    let rows = || Reader::open(&folder).unwrap().rows().collect::<Result<Vec<_>, _>>().unwrap();
    let (expected, index) = (rows(), fs::read(folder.file("index")).unwrap());
    assert_eq!(expected.iter().map(|row| row.status).collect::<Vec<_>>(), [Status::Completed; 2]);
    assert!(Reader::open(&folder).unwrap().recent.is_empty());
    for at in 0..index.len() {
        let mut harmed = index.clone();
        harmed[at] ^= 1;
        for bytes in [&harmed[..], &index[..at]] {
            fs::write(folder.file("index"), bytes).unwrap();
            assert_eq!(rows(), expected);
        }
    }
    Journal::open(&folder).unwrap().0.close().unwrap();
    assert!(Reader::open(&folder).unwrap().recent.is_empty());
}

#[test]
fn a_length_that_the_file_does_not_have_is_damage() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = written(scratch.path());
    let (mut journal, length) = (fs::read(folder.file("journal")).unwrap(), (1u32 << 30).to_le_bytes());
    journal[52..60].copy_from_slice([length, crc32fast::hash(&length).to_le_bytes()].as_flattened());
    fs::write(folder.file("journal"), journal).unwrap();
    assert!(Reader::between(&folder, 0, 52).unwrap_err().to_string().contains("cut off"));
}

#[test]
fn a_changed_byte_is_damage_and_never_a_torn_tail() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = written(scratch.path());
    let journal = fs::read(folder.file("journal")).unwrap();
    for at in 0..journal.len() {
        let mut harmed = journal.clone();
        harmed[at] ^= 0x40;
        fs::write(folder.file("journal"), &harmed).unwrap();
        let error = Journal::open(&folder).err().unwrap_or_else(|| panic!("byte {at} passed"));
        assert!(matches!(error, Error::Damaged { .. } | Error::Foreign(_) | Error::Newer { .. }), "{error}");
        assert_eq!(fs::read(folder.file("journal")).unwrap(), harmed);
    }
}

#[test]
fn rubbish_after_the_last_sync_is_set_aside() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = written(scratch.path());
    let journal = fs::read(folder.file("journal")).unwrap();
    fs::write(folder.file("journal"), [&journal[..], &[0; 100]].concat()).unwrap();
    assert_eq!(read(&folder, 1).unwrap(), events(1));
    Journal::open(&folder).unwrap().0.close().unwrap();
    assert_eq!(fs::read(folder.file("journal")).unwrap(), journal);
    assert_eq!(fs::read(folder.file(&format!("journal.unsynced-{}", journal.len()))).unwrap(), [0; 100]);
}

#[test]
fn a_second_writer_is_told_of_the_first() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = written(scratch.path());
    let first = Journal::open(&folder).unwrap();
    let refusal = Journal::open(&folder).err().unwrap().to_string();
    assert!(folder.is_live() && refusal.contains(&format!("process {}", std::process::id())), "{refusal}");
    drop(first);
    assert!(!folder.is_live());
}

#[test]
fn the_store_keeps_one_copy_and_checks_it() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = written(scratch.path());
    let store = Store::open(&folder).unwrap();
    let hashes = ["one", "two", "one"].map(|text| store.put(text.as_bytes()).unwrap());
    let pack = folder.file("objects/1.pack");
    assert_eq!((hashes[0], fs::metadata(&pack).unwrap().len()), (hashes[2], 86));

    let mut harmed = fs::read(&pack).unwrap();
    harmed[85] ^= 1;
    fs::write(&pack, harmed).unwrap();
    let (store, mut text) = (Store::open(&folder).unwrap(), Vec::new());
    assert!(store.get(hashes[1], &mut std::io::sink()).is_err());
    store.put("two".as_bytes()).unwrap();
    hashes.iter().for_each(|hash| store.get(*hash, &mut text).unwrap());
    assert_eq!(text, b"onetwoone");
}
