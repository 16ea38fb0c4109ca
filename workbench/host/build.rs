//! Builds the workbench with npm, and lists its files for the binary to hold. Without Node it lists a page that says so.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

/// All that the build reads, from the top of the repository.
const SOURCES: [&str; 7] = [
    "workbench/web/package.json",
    "workbench/web/package-lock.json",
    "workbench/web/index.html",
    "workbench/web/tsconfig.json",
    "workbench/web/vite.config.ts",
    "workbench/web/src",
    "runtime/views/src/report/assets",
];

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed=../../{source}"));
    println!("cargo::rerun-if-env-changed=TROUPE_SKIP_WEB");
    let files = build(&out).or_else(|why| {
        println!("cargo::warning=the workbench is left out: {why}");
        // Node may be there next time.
        println!("cargo::rerun-if-env-changed=PATH");
        println!("cargo::rerun-if-changed=without-node.html");
        let programs = env::var_os("PATH").unwrap_or_default();
        for folder in env::split_paths(&programs).filter(|folder| folder.is_dir()) {
            println!("cargo::rerun-if-changed={}", folder.display());
        }
        std::path::absolute("without-node.html").map(|page| vec![page])
    })?;
    let entry = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        format!("({:?}, include_bytes!({file:?})),", format!("/{}", if name.ends_with(".html") { "" } else { &name }))
    };
    fs::write(out.join("files.rs"), format!("&[{}]", String::from_iter(files.iter().map(entry))))
}

/// On a copy, since a build must leave its sources as they are.
fn build(out: &Path) -> io::Result<Vec<PathBuf>> {
    if env::var_os("TROUPE_SKIP_WEB").is_some() {
        return Err(io::Error::other("TROUPE_SKIP_WEB is set"));
    }
    let web = out.join("workbench/web");
    for source in SOURCES {
        let _ = fs::remove_dir_all(out.join(source));
        copy(&Path::new("../..").join(source), &out.join(source))?;
    }
    let npm = |arguments: &[&str]| match Command::new("npm").args(arguments).current_dir(&web).output() {
        Ok(said) if said.status.success() => Ok(()),
        Ok(said) => Err(io::Error::other(String::from_utf8_lossy(&said.stderr).replace('\n', " "))),
        Err(error) => Err(io::Error::other(format!("cannot run npm: {error}"))),
    };
    let (lock, installed) = (fs::read(web.join("package-lock.json"))?, web.join("node_modules/installed"));
    if !fs::read(&installed).is_ok_and(|installed| installed == lock) {
        npm(&["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
        fs::write(installed, lock)?;
    }
    npm(&["run", "build"])?;
    web.join("dist").read_dir()?.map(|file| Ok(file?.path())).collect()
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    from.read_dir()?.try_for_each(|inner| inner.and_then(|inner| copy(&inner.path(), &to.join(inner.file_name()))))
}
