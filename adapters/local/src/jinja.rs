//! Jinja as transformers sets it up, which is what chat templates are written against.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Kwargs;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Value};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};
use std::io::{self, Write};

/// Far more than any conversation needs. A template is downloaded code, and must not spin for ever.
const FUEL: u64 = 200_000_000;

pub(crate) fn environment() -> Result<Environment<'static>, Error> {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    jinja.set_auto_escape_callback(|_| AutoEscape::None);
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.set_fuel(Some(FUEL));
    jinja.add_filter("tojson", tojson);
    // `tools` is none when there are none, and Python does not call that iterable.
    jinja.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    jinja.add_function("raise_exception", |message: String| Err::<Value, _>(invalid(message)));
    jinja.add_function("strftime_now", |format: String| {
        jiff::fmt::strtime::format(format, &jiff::Zoned::now()).map_err(invalid)
    });
    Ok(jinja)
}

fn invalid(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

/// Python's `json.dumps`. Jinja's own filter escapes for HTML, which is not what models were trained on.
fn tojson(value: &Value, options: Kwargs) -> Result<String, Error> {
    match options.get::<Option<u8>>("indent")? {
        Some(width) => dump(value, PrettyFormatter::with_indent(&vec![b' '; width.into()])),
        None => dump(value, Spaced),
    }
}

fn dump(value: &Value, formatter: impl Formatter) -> Result<String, Error> {
    let mut json = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut json, formatter)).map_err(invalid)?;
    String::from_utf8(json).map_err(invalid)
}

/// One line, with a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_render_as_in_python() {
        let render = |source| environment().unwrap().render_str(source, ());
        for (source, expected) in [
            ("  {% if true %}\na\n  {% endif %}\n", "a\n"),
            ("{{ ' a,b '.strip().split(',')[-1] }}", "b"),
            ("{{ {'z': ['<é>', 1], 'a': none} | tojson(ensure_ascii=false) }}", r#"{"z": ["<é>", 1], "a": null}"#),
            ("{{ 'yes' if none is iterable else 'no' }}", "no"),
            ("{{ [1] | tojson(indent=4) }}", "[\n    1\n]"),
            ("{{ strftime_now('%Y') | length }}", "4"),
            ("{% for i in [1, 2] %}{{ i }}{% break %}{% endfor %}", "1"),
        ] {
            assert_eq!(render(source).unwrap(), expected);
        }
        assert!(render("{{ raise_exception('no system role') }}").unwrap_err().to_string().contains("no system role"));
    }
}
