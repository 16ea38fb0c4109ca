//! Files by their content, in packs under `objects`: one sync makes any number of them durable.
//!
//! A pack is a row of `hash (32) | length (8) | bytes`. Each writer starts a pack of its own, so nothing that was
//! stored is ever cut or overwritten, and every read is checked against its hash.

use crate::{Error, RunFolder, codec, folder::sync_folder, frames::Cursor};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use troupe_scenarios::Digest;

const HEADER: u64 = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn of(mut content: impl Read) -> io::Result<Self> {
        Ok(Self(blake3::Hasher::new().update_reader(&mut content)?.finalize().into()))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.0)
    }
}

pub struct Store {
    folder: PathBuf,
    packs: Mutex<Packs>,
}

#[derive(Default)]
struct Packs {
    places: HashMap<Hash, Place>,
    /// This writer's pack, and its length.
    own: Option<(Arc<File>, u64)>,
    count: u32,
    /// How much of that pack is on disk for sure.
    synced: u64,
}

#[derive(Clone)]
struct Place {
    pack: Arc<File>,
    offset: u64,
    length: u64,
    /// An earlier writer may have lost power before it synced.
    is_trusted: bool,
}

impl Store {
    pub fn open(run: &RunFolder) -> Result<Self, Error> {
        let (folder, mut packs) = (run.file("objects"), Packs::default());
        loop {
            let path = folder.join(format!("{}.pack", packs.count + 1));
            let pack = match File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return Ok(Self { folder, packs: packs.into() });
                }
                pack => Arc::new(pack.map_err(Error::at(&path))?),
            };
            let (size, mut offset) = (pack.metadata().map_err(Error::at(&path))?.len(), 0);
            let (mut hash, mut length) = ([0; 32], [0; 8]);
            while pack
                .read_exact_at(&mut hash, offset)
                .and_then(|()| pack.read_exact_at(&mut length, offset + 32))
                .is_ok()
            {
                let length = u64::from_le_bytes(length);
                if hash == [0; 32] || length > size - offset - HEADER {
                    break;
                }
                packs.places.insert(
                    Hash(hash),
                    Place { pack: pack.clone(), offset: offset + HEADER, length, is_trusted: false },
                );
                offset += HEADER + length;
            }
            packs.count += 1;
        }
    }

    /// Stores `content`, unless an equal one is there.
    pub fn put(&self, mut content: impl Read) -> io::Result<Hash> {
        let mut packs = self.packs();
        let (pack, start) = match packs.own.clone() {
            Some(own) => own,
            None => {
                fs::create_dir_all(&self.folder)?;
                let path = self.folder.join(format!("{}.pack", packs.count + 1));
                packs
                    .own
                    .insert((File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?.into(), 0))
                    .clone()
            }
        };
        (&*pack).seek(SeekFrom::Start(start + HEADER))?;
        let copied = copy_hashing(&mut content, &mut &*pack);
        let (hash, length) = copied.inspect_err(|_| drop(pack.set_len(start)))?;
        if packs.places.get(&hash).is_some_and(|place| place.is_trusted || place.copy(hash, &mut io::sink()).is_ok()) {
            return pack.set_len(start).map(|()| hash);
        }
        pack.write_all_at(&[&hash.0[..], &length.to_le_bytes()].concat(), start)?;
        packs.places.insert(hash, Place { pack: pack.clone(), offset: start + HEADER, length, is_trusted: true });
        packs.own = Some((pack, start + HEADER + length));
        Ok(hash)
    }

    pub fn get(&self, hash: Hash, into: &mut impl Write) -> io::Result<()> {
        let place = self.packs().places.get(&hash).cloned();
        place.ok_or_else(|| io::Error::other("a file is missing from the run's `objects`"))?.copy(hash, into)
    }

    /// Puts what this store holds under `hash` into another.
    pub fn copy(&self, hash: Hash, to: &Self) -> io::Result<()> {
        let mut bytes = Vec::new();
        self.get(hash, &mut bytes).and_then(|()| to.put(&bytes[..])).map(drop)
    }

    pub fn put_value(&self, value: &impl Serialize) -> io::Result<Hash> {
        self.put(&codec::encoded(value)?[..])
    }

    pub fn get_value<T: DeserializeOwned>(&self, hash: Hash) -> io::Result<T> {
        let mut bytes = Vec::new();
        self.get(hash, &mut bytes)?;
        codec::decode(&bytes)
    }

    /// Call it before the journal names what was put.
    pub fn sync(&self) -> Result<(), Error> {
        let synced = self.packs().synced;
        let own = self.packs().own.clone();
        let Some((pack, length)) = own.filter(|(_, length)| *length > synced) else { return Ok(()) };
        pack.sync_data().map_err(Error::at(&self.folder))?;
        self.folder.ancestors().take(if synced == 0 { 2 } else { 0 }).try_for_each(sync_folder)?;
        let mut packs = self.packs();
        packs.synced = packs.synced.max(length);
        Ok(())
    }

    fn packs(&self) -> MutexGuard<'_, Packs> {
        self.packs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Place {
    fn copy(&self, expected: Hash, into: &mut impl Write) -> io::Result<()> {
        let (hash, _) = copy_hashing(&mut Cursor { file: &self.pack, offset: self.offset }.take(self.length), into)?;
        if hash == expected { Ok(()) } else { Err(io::Error::other("a file in the run's `objects` is damaged")) }
    }
}

fn copy_hashing(from: &mut impl Read, to: &mut impl Write) -> io::Result<(Hash, u64)> {
    let (mut hasher, mut buffer) = (blake3::Hasher::new(), Vec::with_capacity(1 << 16));
    while from.take(1 << 16).read_to_end(&mut buffer)? > 0 {
        hasher.update(&buffer);
        to.write_all(&buffer)?;
        buffer.clear();
    }
    Ok((Hash(hasher.finalize().into()), hasher.count()))
}
