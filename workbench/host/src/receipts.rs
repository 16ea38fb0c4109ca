//! Every command is on disk before it is carried out, so none is carried out twice, even across a crash.

use crate::{
    fault::{Answer, Fault},
    locked,
};
use ahp_types::errors::ahp_error_codes::CONFLICT;
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex},
};

/// At least this many of the latest are remembered.
const KEPT: usize = 10_000;

/// A file of JSON lines, each a key and, once it is known, the answer. When it is full it becomes the `.old` one.
pub struct Receipts {
    path: PathBuf,
    book: Mutex<Book>,
}

struct Book {
    file: Arc<File>,
    old: HashMap<String, Fate>,
    new: HashMap<String, Fate>,
}

#[derive(Clone)]
enum Fate {
    UnderWay,
    Unknown,
    Done(Value),
    /// It was refused, and may be sent again.
    Refused,
}

pub enum Receipt {
    Fresh(Value),
    Duplicate(Value),
}

impl Receipts {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let read = |path: &PathBuf| {
            let lines = fs::read(path).unwrap_or_default();
            let receipts = lines
                .split(|byte| *byte == b'\n')
                .filter_map(|line| serde_json::from_slice::<(String, String, Value)>(line).ok());
            let fate = |state: &str, answer| match state {
                "done" => Fate::Done(answer),
                "refused" => Fate::Refused,
                _ => Fate::Unknown,
            };
            receipts.map(|(key, state, answer)| (key, fate(&state, answer))).collect()
        };
        let book = Book { old: read(&path.with_extension("old")), new: read(&path), file: Self::append_to(&path)? };
        Ok(Self { path, book: book.into() })
    }

    fn append_to(path: &PathBuf) -> io::Result<Arc<File>> {
        let mut file = File::options().append(true).create(true).open(path)?;
        // The last line may be cut short.
        writeln!(file)?;
        path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all()).map(|()| file.into())
    }

    /// Carries `command` out, unless one with the same `identity` has been.
    pub fn once(&self, identity: &Value, command: impl FnOnce() -> Answer) -> Answer<Receipt> {
        let key = blake3::hash(identity.to_string().as_bytes()).to_hex()[..32].to_owned();
        let mut book = locked(&self.book);
        match book.new.get(&key).or(book.old.get(&key)) {
            Some(Fate::Done(answer)) => return Ok(Receipt::Duplicate(answer.clone())),
            Some(Fate::UnderWay) => return Err(Fault::new(CONFLICT, "a duplicate: this command is under way")),
            Some(Fate::Unknown) => {
                return Err(Fault::new(
                    CONFLICT,
                    "the fate of this command is unknown, because the host stopped while it was under way; it was not sent again",
                ));
            }
            Some(Fate::Refused) | None => {}
        }
        if book.new.len() >= KEPT {
            fs::rename(&self.path, self.path.with_extension("old"))?;
            (book.file, book.old) = (Self::append_to(&self.path)?, std::mem::take(&mut book.new));
        }
        book.write(&key, "begun", &Value::Null, Fate::UnderWay)?;
        let file = book.file.clone();
        drop(book);
        let answer = file.sync_data().map_err(Fault::from).and_then(|()| command());
        // If this is lost, the command's fate is unknown, which is safe.
        let _ = match &answer {
            Ok(answer) => locked(&self.book).write(&key, "done", answer, Fate::Done(answer.clone())),
            Err(_) => locked(&self.book).write(&key, "refused", &Value::Null, Fate::Refused),
        };
        answer.map(Receipt::Fresh)
    }
}

impl Book {
    fn write(&mut self, key: &str, state: &str, answer: &Value, fate: Fate) -> io::Result<()> {
        (&*self.file).write_all(format!("{}\n", json!([key, state, answer])).as_bytes())?;
        self.new.insert(key.into(), fate);
        Ok(())
    }
}
