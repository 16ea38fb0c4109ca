//! `troupe worker`, and the way to a NATS server.

use crate::{
    arguments::{Nats, Worker},
    exit::{Exit, Failure},
    launch::Attendance,
};
use std::sync::{Arc, Mutex};
use troupe_actors::{Access, Charter, Host, Notice};
use troupe_scenarios::Problem;
use troupe_views::plain;

impl Nats {
    pub fn connect(&self, host: &Host) -> Result<Option<troupe_actors::Nats>, Problem> {
        let identity = self.nats_cert.clone().zip(self.nats_key.clone());
        let access =
            |url| Access { url, credentials: self.nats_creds.clone(), authority: self.nats_ca.clone(), identity };
        self.url.clone().map(|url| troupe_actors::connect(&access(url), &host.runtime)).transpose()
    }
}

pub fn work(
    Worker { slots, labels, addresses, clis, network, read, write, env, nats }: Worker,
) -> Result<Exit, Failure> {
    if let Some(unset) = addresses.iter().flat_map(|(_, key)| key).find(|key| std::env::var_os(key).is_none()) {
        return Err(Problem::new(format_args!("{unset} is not set"))
            .help(format_args!("run `export {unset}=…` with your key first"))
            .into());
    }
    let (attendance, last) = (Attendance::new(false)?, Mutex::new(String::new()));
    let say = move |notice: Notice| {
        if let (Notice::Workers(news), Ok(mut last)) = (notice, last.lock())
            && std::mem::replace(&mut *last, news.into()) != news
        {
            eprintln!("{}", plain(news));
        }
    };
    let charter = Charter { labels, addresses, clis, read, write, env, network };
    let host = Host { charter: Some(charter.into()), watcher: Some(Arc::new(say)), ..attendance.for_host() };
    if let Some(nats) = nats.connect(&host)? {
        eprintln!("Ready for {} at once", crate::results::count(slots.into(), "trial"));
        troupe_actors::work(&nats, slots.into(), &host)?;
    }
    attendance.end();
    Ok(Exit::Done)
}
