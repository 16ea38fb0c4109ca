//! Bounds what a rendering can ask for, where the engine's own fuel does not.

use minijinja::{
    Environment, Error, ErrorKind, State, Template, Value,
    value::{Kwargs, ValueKind},
};
use std::{
    io,
    sync::{Arc, LazyLock},
};

/// Instructions that one rendering may take: far above real use, and well under a second.
const FUEL: u64 = 5_000_000;
/// Of a rendering, and of any one value.
const MAX_BYTES: usize = 64 << 20;
const MOST_ITEMS: usize = 1_000_000;
const DEEPEST_VALUE: usize = 200;
const WIDEST_INDENT: usize = 100;

pub fn environment() -> Environment<'static> {
    static BOUNDED: LazyLock<Environment> = LazyLock::new(|| {
        let mut environment = Environment::new();
        environment.set_fuel(Some(FUEL));
        environment.add_filter("weighed", |state: &State, value: Value| weigh(state, &value).map(|()| value));
        environment.add_filter("tojson", tojson);
        environment
    });
    BOUNDED.clone()
}

/// The engine's own writes all of its text before it is charged for it.
fn tojson(state: &State, value: &Value, indent: Option<Value>, named: Kwargs) -> Result<Value, Error> {
    weigh(state, value)?;
    let width = indent.clone().or(named.peek("indent")?).and_then(|width| width.as_usize());
    if width.is_some_and(|width| width > WIDEST_INDENT) {
        return Err(over(format_args!("{WIDEST_INDENT} spaces of indentation")));
    }
    minijinja::filters::tojson(value, indent, named)
}

/// A list shares its items, so one that was cheap to build can be vast when it is written out.
pub fn weigh(state: &State, value: &Value) -> Result<(), Error> {
    let mut weight = Weight::default();
    weight.add(value, 0)?;
    state.consume_fuel(weight.items as u64 / 2)
}

#[derive(Default)]
struct Weight {
    items: usize,
    bytes: usize,
}

impl Weight {
    fn add(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        self.items += 1;
        self.bytes += value.as_str().map_or(0, str::len);
        if self.bytes > MAX_BYTES {
            return Err(too_long());
        }
        if self.items > MOST_ITEMS || depth > DEEPEST_VALUE {
            return Err(over(format_args!("{MOST_ITEMS} items or {DEEPEST_VALUE} levels in one value")));
        }
        let Some(object) = value.as_object() else { return Ok(()) };
        match value.kind() {
            ValueKind::Map => object
                .try_iter_pairs()
                .into_iter()
                .flatten()
                .try_for_each(|(key, inner)| self.add(&key, depth + 1).and_then(|()| self.add(&inner, depth + 1))),
            _ => object.try_iter().into_iter().flatten().try_for_each(|inner| self.add(&inner, depth + 1)),
        }
    }
}

pub fn render(template: &Template, names: Value) -> Result<Arc<str>, Error> {
    let mut output = Output(Vec::new());
    template.render_captured_to(names, &mut output)?;
    Ok(String::from_utf8_lossy(&output.0).into())
}

struct Output(Vec<u8>);

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The limit that the engine has met, in the words of the others.
pub fn describe(error: &Error) -> Option<String> {
    let error = match error.kind() {
        ErrorKind::OutOfFuel => over(format_args!("{FUEL} instructions, in which 64 bytes of text count as one")),
        ErrorKind::WriteFailure => too_long(),
        _ => return None,
    };
    error.detail().map(str::to_owned)
}

fn too_long() -> Error {
    over(format_args!("{} MiB of text", MAX_BYTES >> 20))
}

pub fn over(limit: std::fmt::Arguments) -> Error {
    Error::new(ErrorKind::InvalidOperation, format!("it is over the limit of {limit}"))
}
