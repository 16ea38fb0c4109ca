//! The HTML around the report's data. No text of a run is ever markup: it is JSON, which scripts set as text.

use crate::ExportError;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::{
    io::{self, Write},
    sync::LazyLock,
};
use troupe_journal::Error;

const STYLE: &str = concat!(include_str!("assets/plots.css"), include_str!("assets/report.css"));

/// Each comes after those that it imports.
const MODULES: &str = concat!(
    include_str!("assets/dom.js"),
    include_str!("assets/numbers.js"),
    include_str!("assets/plots.js"),
    include_str!("assets/data.js"),
    include_str!("assets/layout.js"),
    include_str!("assets/verdict.js"),
    include_str!("assets/figures.js"),
    include_str!("assets/transcript.js"),
    include_str!("assets/grid.js"),
    include_str!("assets/report.js"),
);

/// The modules as one, which needs only that each import is on one line and that no two declare the same name.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    MODULES.lines().filter(|line| !line.starts_with("import ")).flat_map(|line| [line, "\n"]).collect()
});

pub fn open(out: &mut dyn Write) -> io::Result<()> {
    // Browsers hash what they parsed, in which every line ends with a line feed alone.
    let style = STYLE.replace('\r', "");
    let [script_hash, style_hash] = [&*SCRIPT, &style].map(|source| STANDARD.encode(Sha256::digest(source)));
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>troupe report</title>
<style>{style}</style>
</head>
<body>
<noscript>This report needs JavaScript. It loads nothing from the network.</noscript>
"#
    )
}

pub fn close(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<script type=\"module\">{}</script>\n</body>\n</html>", *SCRIPT)
}

/// A block that the browser does not parse until a script asks for it.
pub fn data(id: &str, value: &Value) -> String {
    format!("{}{}</script>\n", data_tag(id), inert(value))
}

/// Like [`data`], for a list that is never whole in memory.
pub fn list(
    id: &str,
    out: &mut dyn Write,
    items: impl Iterator<Item = Result<Value, Error>>,
) -> Result<(), ExportError> {
    write!(out, "{}[", data_tag(id))?;
    for (index, item) in items.enumerate() {
        write!(out, "{}{}", if index == 0 { "" } else { "," }, inert(&item?))?;
    }
    Ok(writeln!(out, "]</script>")?)
}

fn data_tag(id: &str) -> String {
    format!(r#"<script type="application/json" id="{id}">"#)
}

/// Without `<`, nothing can end the block or open a comment in it.
fn inert(value: &Value) -> String {
    value.to_string().replace('<', r"\u003c")
}
