//! A chat is a run of one trial, which the usual actors take up once for each of a person's requests.

use crate::{
    Error, Host, Notice, attachments,
    cast::Cast,
    inputs::Inputs,
    launch::{Choice, Stage},
};
use std::path::{Path, PathBuf};
use troupe_journal::{Log, Reader, RunFolder, TrialLog};
use troupe_scenarios::{Plan, Problem};
use troupe_session::{Approval, Event, Request, Response, Row, Status, Text, abandon};
use troupe_workspace::Area;

/// What a run's own events say of it as a chat.
#[derive(Default)]
pub struct Setting {
    pub is_chat: bool,
    /// The person's own folder, if the team works there.
    pub in_place: Option<PathBuf>,
    /// The ids of its session and of its chat, as clients know them.
    pub names: Option<(Text, Text)>,
}

impl Setting {
    pub fn of(events: &[Event]) -> Self {
        let mut setting = Self::default();
        for event in events {
            match event {
                Event::InPlace { folder } => setting.in_place = Some(PathBuf::from(&**folder)),
                Event::Chat { session, chat } => setting.names = Some((session.clone(), chat.clone())),
                _ => {}
            }
        }
        Self { is_chat: setting.in_place.is_some() || setting.names.is_some(), ..setting }
    }

    pub(crate) fn area(&self, run: &RunFolder) -> Option<Result<Area, Problem>> {
        let folder = self.in_place.as_ref()?;
        let unusable = |error| Problem::new(format_args!("cannot work in {}: {error}", folder.display()));
        Some(Area::in_place(run.file("work/editor"), folder).map_err(unusable))
    }
}

/// It holds its run's lock.
pub struct Chat {
    log: TrialLog,
    stage: Stage,
    host: Host,
}

impl Chat {
    /// `plan` has one trial. With no `name`, clients know the chat by its run's id.
    pub fn create(plan: Plan, in_place: Option<&Path>, name: Option<Text>, host: &Host) -> Result<Self, Error> {
        crate::check(&plan, host)?;
        let inputs = Inputs::of(&plan)?;
        let stage = Stage::create(None, host, plan, |stage| {
            let name = name.unwrap_or_else(|| stage.id.clone());
            stage.record(Event::Chat { session: name.clone(), chat: name })?;
            in_place
                .map_or(Ok(()), |folder| stage.record(Event::InPlace { folder: folder.to_string_lossy().into() }))?;
            Ok((inputs.store(stage.folder(), stage.store(), host, |_| None)?, None))
        })?;
        Self::on(stage, host)
    }

    pub fn open(folder: RunFolder, host: &Host) -> Result<Self, Error> {
        let chat = Self::on(Stage::open_any(folder, host)?, host)?;
        if chat.setting()?.is_chat { Ok(chat) } else { Err(Problem::new("this run is not a chat").into()) }
    }

    fn on(stage: Stage, host: &Host) -> Result<Self, Error> {
        let trial = stage.editions[0].slots().next().ok_or_else(|| Problem::new("the chat's plan has no trial"))??.id;
        let log = stage.journal.trial(stage.reader.row(trial)?.unwrap_or_else(|| Row::new(trial)));
        Ok(Self { log, stage, host: host.clone() })
    }

    pub fn folder(&self) -> &RunFolder {
        self.stage.folder()
    }

    pub fn setting(&self) -> Result<Setting, Error> {
        self.stage.setting()
    }

    pub fn rename(&self, session: Text, chat: Text) -> Result<(), Error> {
        self.stage.record(Event::Chat { session, chat })
    }

    pub fn events(&self) -> Result<Vec<Event>, Error> {
        Ok(self.log.events()?)
    }

    /// Whether `files` can be attached.
    pub fn check(files: &[(String, Vec<u8>)]) -> Result<(), Error> {
        Ok(attachments::read_sent(files).map(drop).map_err(Problem::new)?)
    }

    /// Puts a request on disk, in place of any that is unfinished. `files` are attachments, each with its name.
    pub fn request(&self, id: &str, text: &str, files: &[(String, Vec<u8>)]) -> Result<(), Error> {
        let attachments = attachments::store_sent(files, self.stage.store()).map_err(Problem::new)?;
        self.stage.store().sync()?;
        let (is_in_place, worked_ms) = (self.setting()?.in_place.is_some(), self.log.row().worked_ms);
        let request = Request { id: id.into(), text: text.into(), attachments, is_in_place, worked_ms };
        self.log.append(0, &[abandon(&self.events()?), vec![Event::Requested(request.into())]].concat())?;
        Ok(self.host.runtime.block_on(self.log.sync())?)
    }

    /// Works on the latest request until it is done or halted, and gives the trial's row.
    pub fn go_on(self) -> Result<Row, Error> {
        let Self { log, mut stage, host } = self;
        for agent in stage.editions[0].current.variants.iter().flat_map(|variant| &variant.agents) {
            agent
                .guidance
                .refresh(&mut crate::recording::locked(&host.known_sparks))
                .iter()
                .for_each(|problem| host.notify(Notice::BrokenSpark(problem)));
        }
        let mut cast = Cast::new(host);
        if let Err(problem) = cast.prepare(&stage.editions[0].current) {
            log.append(0, &[Event::Failed { error: Error::from(problem).in_words().into() }])?;
            return Ok(log.row());
        }
        stage.reader = Reader::open(stage.folder())?.into();
        stage.perform(cast, Choice::default()).map(|_| log.row())
    }

    /// Ends the latest request where it stands, if it is unfinished. What it asked is refused.
    pub fn give_up(self) -> Result<(), Error> {
        let Row { trial, status, waiting, .. } = self.log.row();
        let refusal = || Response { approval: Approval::Denied, text: Text::default() };
        let was_under_way = status == Status::Running || !waiting.is_empty();
        let mut events =
            Vec::from_iter(waiting.into_iter().map(|(place, _)| Event::Answered { place, response: refusal() }));
        events.extend(abandon(&self.events()?).into_iter().chain(was_under_way.then_some(Event::Paused)));
        self.log.append(0, &events)?;
        self.host.on_events.iter().for_each(|hook| hook(trial, &events));
        Ok(self.stage.journal.close()?)
    }
}
