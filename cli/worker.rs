//! `troupe worker`, and the way to a NATS server.

use crate::{
    exit::{Exit, Failure},
    launch::Attendance,
};
use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};
use troupe_actors::{Access, Charter, Host, Notice};
use troupe_scenarios::Problem;
use troupe_views::plain;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Workers")]
pub struct Nats {
    /// The NATS server through which a run and its workers meet, as nats://[USER:PASSWORD@]HOST:PORT or tls://…
    #[arg(long = "nats", value_name = "URL")]
    pub url: Option<String>,
    /// A .creds file for that server
    #[arg(long, value_name = "FILE", requires = "url")]
    pub nats_creds: Option<PathBuf>,
    /// The certificate of the authority that signed the server's
    #[arg(long, value_name = "FILE", requires = "url")]
    pub nats_ca: Option<PathBuf>,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires = "nats_key")]
    pub nats_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires_all = ["url", "nats_cert"])]
    pub nats_key: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(mut_arg("url", |url| url.required(true)))]
pub struct Worker {
    /// Trials at once
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    pub slots: u16,
    /// Take trials whose scenario has this among its `labels`
    #[arg(long = "label", value_name = "NAME")]
    pub labels: Vec<String>,
    /// Call this provider or MCP server too, with the key in that variable
    #[arg(long = "allow", value_name = "URL[=KEY_VARIABLE]", value_parser = troupe_actors::Charter::address)]
    pub addresses: Vec<troupe_actors::Address>,
    /// Run this coding CLI with the network and its login, which a scenario can then read
    #[arg(long = "cli", value_name = "NAME")]
    pub clis: Vec<String>,
    /// Let `setup` have the network, and any command that a scenario grants it, and download local models
    #[arg(long)]
    pub network: bool,
    /// Let a scenario grant its commands this to read
    #[arg(long, value_name = "PATH")]
    pub read: Vec<PathBuf>,
    /// Let a scenario grant its commands this to write
    #[arg(long, value_name = "PATH")]
    pub write: Vec<PathBuf>,
    /// Let a scenario pass this variable to its commands
    #[arg(long, value_name = "NAME")]
    pub env: Vec<String>,
    #[command(flatten)]
    pub nats: Nats,
}

impl Nats {
    pub fn connect(&self, host: &Host) -> Result<Option<troupe_actors::Nats>, Problem> {
        let identity = self.nats_cert.clone().zip(self.nats_key.clone());
        let access =
            |url| Access { url, credentials: self.nats_creds.clone(), authority: self.nats_ca.clone(), identity };
        self.url.clone().map_or(Ok(None), |url| troupe_actors::connect(&access(url), host))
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
