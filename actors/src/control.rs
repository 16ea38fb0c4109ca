//! Orders to a run: over its socket if it is live, and straight into its journal if it is not.

use crate::{Error, context::RunContext, run, speech::Delta};
use ractor::ActorRef;
use serde::{Deserialize, Serialize};
use std::{
    fs,
    io::{self, BufRead, Write},
    os::unix::{
        fs::FileTypeExt,
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use troupe_journal::{Journal, Log, Reader, RunFolder};
use troupe_scenarios::Problem;
use troupe_session::{Event, Place, Response, Row, Status, TrialId};

const MAX_ORDER: u64 = 1 << 20;
const HOMES: &str = "/tmp";
const HOME_PREFIX: &str = "troupe-";
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Order {
    /// One trial, or the whole run.
    Pause(Option<TrialId>),
    Cancel(Option<TrialId>),
    Answer {
        trial: TrialId,
        place: Place,
        response: Response,
    },
}

/// What a client of the socket sends, after the run's folder.
#[derive(Serialize, Deserialize)]
enum Plea<O> {
    Order(O),
    Watch(TrialId),
}

impl Order {
    /// The trials that it concerns, of those that have started.
    pub(crate) fn rows(&self, folder: &RunFolder) -> Result<Vec<Row>, Error> {
        let reader = Reader::open(folder)?;
        let is_open = |row: &Row| !matches!(row.status, Status::Completed | Status::Cancelled);
        let (Self::Pause(Some(trial)) | Self::Cancel(Some(trial)) | Self::Answer { trial, .. }) = self else {
            let open = reader.rows().filter(|row| row.as_ref().map_or(true, is_open));
            let own = reader.row(TrialId::RUN).transpose().filter(|_| matches!(self, Self::Cancel(_)));
            return Ok(open.chain(own).collect::<Result<_, _>>()?);
        };
        let row = reader
            .row(*trial)?
            .filter(is_open)
            .ok_or_else(|| Problem::new(format_args!("the trial {trial} is over")))?;
        match self {
            Self::Answer { place, .. } if !row.waiting.iter().any(|(waiting, _)| waiting == place) => {
                Err(Problem::new("that question has been answered already").into())
            }
            _ => Ok(vec![row]),
        }
    }

    /// What it adds to the journal of a trial in `status`.
    pub(crate) fn event(&self, status: Status) -> Option<Event> {
        match self {
            Self::Pause(_) => (status == Status::Running).then_some(Event::Paused),
            Self::Cancel(_) => (status != Status::Completed).then_some(Event::Cancelled),
            Self::Answer { place, response, .. } => {
                Some(Event::Answered { place: place.clone(), response: response.clone() })
            }
        }
    }
}

/// Returns whether the run was live.
pub fn send(folder: &RunFolder, order: &Order) -> Result<bool, Error> {
    let started = std::time::Instant::now();
    loop {
        // A writer that is starting or ending has the lock and no socket, so try both until one works.
        if let Ok(answer) = over_socket(folder, order) {
            return answer.map(|()| true).map_err(|refusal| Problem::new(refusal).into());
        }
        let journal = match Journal::open(folder) {
            Err(troupe_journal::Error::Locked { .. }) if started.elapsed() < PATIENCE => continue,
            opened => opened?.0,
        };
        for row in order.rows(folder)? {
            journal.trial(row.clone()).append(0, order.event(row.status).as_slice())?;
        }
        return Ok(journal.close().map(|()| false)?);
    }
}

/// The replies in a trial of a live run as they arrive, until the run ends.
pub fn watch(folder: &RunFolder, trial: TrialId) -> io::Result<impl Iterator<Item = Delta> + use<>> {
    let lines = io::BufReader::new(plead(folder, &Plea::Watch(trial))?).lines();
    Ok(lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()))
}

fn plead(folder: &RunFolder, plea: &Plea<&Order>) -> io::Result<UnixStream> {
    let mut stream = UnixStream::connect(fs::read_to_string(folder.file("socket"))?)?;
    // A copy of a live run's folder has the original's address in it.
    writeln!(stream, "{}", serde_json::to_string(&(folder.path(), plea))?).map(|()| stream)
}

fn over_socket(folder: &RunFolder, order: &Order) -> io::Result<Result<(), String>> {
    let (stream, mut answer) = (plead(folder, &Plea::Order(order))?, String::new());
    stream.set_read_timeout(Some(PATIENCE))?;
    io::BufReader::new(stream).read_line(&mut answer)?;
    Ok(serde_json::from_str(&answer)?)
}

/// A socket's path is limited to about 100 bytes, so it lives in a private folder under `/tmp`. The run folder has its address.
pub struct Listener {
    socket: Option<UnixListener>,
    address_file: PathBuf,
    _home: tempfile::TempDir,
}

impl Listener {
    pub fn open(folder: &RunFolder) -> Option<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let home = tempfile::Builder::new().prefix(HOME_PREFIX).permissions(private).tempdir_in(HOMES).ok()?;
        let (address, address_file) = (home.path().join("socket"), folder.file("socket"));
        let socket =
            UnixListener::bind(&address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket)).ok()?;
        clear_away(&address_file);
        fs::write(&address_file, address.as_os_str().as_encoded_bytes()).ok()?;
        Some(Self { socket: Some(socket), address_file, _home: home })
    }

    pub fn take(&mut self) -> Option<UnixListener> {
        self.socket.take()
    }
}

/// Removes the socket of a writer that was killed. In a copy of a live run's folder, the address still answers.
fn clear_away(address_file: &Path) -> Option<()> {
    let address = PathBuf::from(fs::read_to_string(address_file).ok()?);
    let home = address.parent().filter(|home| home.parent() == Some(HOMES.as_ref()))?;
    let is_ours =
        home.file_name()?.to_str()?.starts_with(HOME_PREFIX) && address.metadata().ok()?.file_type().is_socket();
    let is_dead =
        is_ours && UnixStream::connect(&address).is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused);
    is_dead.then(|| fs::remove_file(&address).and_then(|()| fs::remove_dir(home)).ok())?
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.address_file);
    }
}

/// Hands each order to the run actor, one at a time.
pub async fn serve(socket: UnixListener, context: Arc<RunContext>, run: ActorRef<run::Message>) -> io::Result<()> {
    let socket = tokio::net::UnixListener::from_std(socket)?;
    loop {
        let Ok((mut stream, _)) = socket.accept().await else {
            // Out of descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let mut line = String::new();
        let _ = tokio::time::timeout(
            PATIENCE,
            tokio::io::BufReader::new((&mut stream).take(MAX_ORDER)).read_line(&mut line),
        )
        .await;
        let order = match serde_json::from_str::<(PathBuf, Plea<Order>)>(&line)
            .ok()
            .filter(|(path, _)| path == context.folder.path())
        {
            // Its sender has given up on a process that was suspended, and has said that the order failed.
            Some(_) if stream.try_read(&mut [0]).is_ok_and(|count| count == 0) => continue,
            Some((_, Plea::Order(order))) => order,
            Some((_, Plea::Watch(trial))) => {
                let mut deltas = context.audience.join(trial);
                tokio::spawn(async move {
                    while let Some(delta) = deltas.recv().await
                        && stream.write_all(format!("{}\n", serde_json::json!(delta)).as_bytes()).await.is_ok()
                    {
                    }
                });
                continue;
            }
            None => continue,
        };
        // A task of its own, since an order may end the run, and with it this loop, before its answer is written.
        let run = run.clone();
        let answering = tokio::spawn(async move {
            let answer = ractor::call!(run, run::Message::Order, order).ok()?.map_err(|error| error.to_string());
            stream.write_all(format!("{}\n", serde_json::json!(answer)).as_bytes()).await.ok()
        });
        let _ = answering.await;
    }
}
