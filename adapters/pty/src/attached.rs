//! A program on a pseudo-terminal whose screen is elsewhere, with a client.

use crate::{TERM, device::Device};
use std::io;
use troupe_sandbox::{Child, Exit, Launch};
use troupe_scenarios::ScreenSize;

/// Keys past this, for a program that reads none, are dropped.
const MAX_UNREAD: usize = 4 << 20;

/// Dropping it kills the program and all its descendants.
pub struct Attached {
    child: Child,
    device: Device,
}

impl Attached {
    pub async fn start(mut launch: Launch, size: ScreenSize) -> io::Result<Self> {
        launch.env.push(("TERM".into(), TERM.into()));
        let (device, terminal) = Device::open(size)?;
        Ok(Self { child: launch.spawn_on(terminal).await?, device })
    }

    pub fn write(&mut self, keys: &str) {
        if self.device.unsent.len() < MAX_UNREAD {
            self.device.write(keys.as_bytes());
        }
    }

    pub fn resize(&self, size: ScreenSize) -> io::Result<()> {
        self.device.resize(size)
    }

    /// Gives 0 once the program has ended. Cancelling it loses nothing.
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.device.read(buffer).await
    }

    pub async fn wait(mut self) -> io::Result<Exit> {
        self.child.wait().await
    }
}
