//! The PTY actor: it owns one program on a terminal, which dies with it. It is never restarted, since that would
//! repeat the program's effects.

use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use std::{io, sync::Arc, time::Duration};
use troupe_policy::Redactor;
use troupe_pty::{Program, Remains, Until, Watched};
use troupe_scenarios::ScreenSize;

pub struct Pty;

pub enum Message {
    Write(Arc<str>),
    Resize(ScreenSize, RpcReplyPort<io::Result<()>>),
    /// For no longer than this.
    Watch(Until, Duration, RpcReplyPort<io::Result<Watched>>),
    Kill(Redactor, RpcReplyPort<io::Result<Remains>>),
}

impl Actor for Pty {
    type Msg = Message;
    /// `None` once it is killed.
    type State = Option<Program>;
    type Arguments = (troupe_sandbox::Launch, ScreenSize);

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (launch, size): Self::Arguments,
    ) -> Result<Self::State, ActorProcessingErr> {
        Ok(Some(Program::start(launch, size).await?))
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let Some(mut program) = state.take() else { return Ok(()) };
        match message {
            Message::Write(keys) => program.write(&keys),
            Message::Resize(size, reply) => _ = reply.send(program.resize(size)),
            Message::Watch(until, limit, reply) => _ = reply.send(program.watch(&until, limit).await),
            Message::Kill(redactor, reply) => {
                let _ = reply.send(program.kill(redactor).await);
                return Ok(());
            }
        }
        *state = Some(program);
        Ok(())
    }
}

/// Dropping it ends the actor.
pub struct Handle(pub ActorRef<Message>);

impl Handle {
    pub async fn ask<T: Send + 'static>(
        &self,
        message: impl FnOnce(RpcReplyPort<io::Result<T>>) -> Message,
    ) -> io::Result<T> {
        match self.0.call(message, None).await {
            Ok(ractor::rpc::CallResult::Success(answer)) => answer,
            _ => Err(io::Error::other("its actor died")),
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.kill();
    }
}
