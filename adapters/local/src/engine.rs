//! Turns a model's name into its files, and gives them to the engine for their format.

use crate::files::{self, ModelFiles};
use crate::generate::Generator;
use crate::gguf::{self, Gguf, GgufModel};
use crate::hub::{self, Download, Hub};
use crate::model::LocalModel;
use crate::onnx::{Decoder, Export};
use crate::{LoadError, candle, format, machine};
use std::path::Path;
use std::sync::Arc;
use troupe_models::Model;
use troupe_scenarios::Provider;

/// What a model that runs as a server needs to know of the run.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub provider: &'a Provider,
    /// How many calls the run would like to make at once.
    pub slots: usize,
    pub may_download: bool,
    pub runtime: &'a tokio::runtime::Handle,
}

#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    Downloading(Download<'a>),
    /// The files are all here.
    Loading,
}

/// Files that passed every check short of loading them.
enum Checked {
    Safetensors(ModelFiles),
    Onnx(Export),
    Gguf(Gguf),
}

enum Found<'a> {
    Here(Checked),
    HubModel,
    HubGguf { model: &'a str, file: &'a str },
}

/// Loads `name`, a path relative to `base` or else a Hugging Face name, and downloads it if it must.
///
/// It blocks, so call it outside the runtime.
pub fn open(
    name: &str,
    base: &Path,
    setup: Setup<'_>,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Arc<dyn Model>, LoadError> {
    let downloading = |download: Download<'_>| progress(Progress::Downloading(download));
    let checked = match find(name, base)? {
        Found::Here(checked) => checked,
        Found::HubModel => safetensors(Hub::from_env().offline_unless(setup.may_download).fetch(name, &downloading)?)?,
        Found::HubGguf { model, file } => {
            let folder = Hub::from_env().offline_unless(setup.may_download).fetch_files(
                model,
                &gguf::parts(file),
                &downloading,
            )?;
            Checked::Gguf(Gguf::read(&folder.join(file))?)
        }
    };
    machine::require_memory(checked.bytes())?;
    progress(Progress::Loading);
    Ok(match checked {
        Checked::Safetensors(files) => Arc::new(LocalModel::load(&files)?),
        Checked::Onnx(export) => Arc::new(LocalModel::new(Generator::load(&export.folder, || Decoder::load(&export))?)),
        Checked::Gguf(file) => Arc::new(setup.runtime.block_on(GgufModel::start(file, setup))?),
    })
}

/// Checks what can be known of `name` without the network or the weights.
pub fn inspect(name: &str, base: &Path) -> Result<(), LoadError> {
    match find(name, base)? {
        Found::Here(checked) => machine::require_memory(checked.bytes()),
        Found::HubModel | Found::HubGguf { .. } => Ok(()),
    }
}

fn find<'a>(name: &'a str, base: &Path) -> Result<Found<'a>, LoadError> {
    let path = base.join(name);
    let not_a_model = || LoadError::NotAModel { name: name.into(), folder: path.clone() };
    if path.is_dir() {
        in_folder(&path).map(Found::Here)
    } else if path.is_file() {
        format::check(&path)?;
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("gguf") => Ok(Found::Here(Checked::Gguf(Gguf::read(&path)?))),
            Some("onnx") => Ok(Found::Here(Checked::Onnx(Export::read(&path)?))),
            _ => Err(not_a_model()),
        }
    } else if name.ends_with(".gguf") {
        let (model, file) = hub::file_name(name).ok_or_else(not_a_model)?;
        gguf::program().map(|_| Found::HubGguf { model, file })
    } else {
        hub::is_name(name).then_some(Found::HubModel).ok_or_else(not_a_model)
    }
}

fn in_folder(folder: &Path) -> Result<Checked, LoadError> {
    let present = |names: [&str; 2]| names.into_iter().map(|name| folder.join(name)).find(|path| path.is_file());
    if present([files::WEIGHTS, files::SHARD_INDEX]).is_none() {
        if let Some(graph) = Export::graph_in(folder) {
            return Export::read(&graph).map(Checked::Onnx);
        }
        if let Some(pickle) = present(["pytorch_model.bin", "pytorch_model.bin.index.json"]) {
            return Err(LoadError::Pickle(pickle.with_file_name("pytorch_model.bin")));
        }
    }
    safetensors(ModelFiles::in_folder(folder.into())?)
}

fn safetensors(files: ModelFiles) -> Result<Checked, LoadError> {
    candle::Config::read(files.folder())?;
    files.weights().iter().try_for_each(|path| format::check(path))?;
    Ok(Checked::Safetensors(files))
}

impl Checked {
    /// The least memory that the model takes.
    fn bytes(&self) -> u64 {
        match self {
            Self::Safetensors(files) => format::size(files.weights()),
            Self::Onnx(export) => export.bytes,
            Self::Gguf(file) => file.least_memory(),
        }
    }
}
