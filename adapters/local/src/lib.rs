//! Chat models that run on this machine.
