//! Reading the fenced blocks of the README and the docs.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

/// One fenced block.
pub struct Block {
    /// The word after the opening fence.
    pub language: String,
    pub text: String,
}

impl Block {
    /// The path that a comment on its first line gives it, as in `# kubefn.yaml`.
    pub fn file_name(&self) -> Option<&str> {
        let first = self.text.lines().next()?;
        let name = first.strip_prefix("# ").or(first.strip_prefix("// "))?;
        let is_path = name.contains('.') && !name.contains(' ');
        is_path.then_some(name)
    }

    /// Writes it below the directory, if it names a file.
    pub fn save_in(&self, directory: &Path) {
        if let Some(name) = self.file_name() {
            let path = directory.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, &self.text).unwrap();
        }
    }
}

/// The blocks of a page, which is named from the root of the checkout.
pub fn blocks(page: impl AsRef<Path>) -> Vec<Block> {
    let page = read_from_repository(page);
    let fenced = page.split("\n```").skip(1).step_by(2);
    let read = |block: &str| {
        let (language, text) = block.split_once('\n').unwrap();
        Block {
            language: language.into(),
            text: format!("{text}\n"),
        }
    };
    fenced.map(read).collect()
}

/// The README, and the pages under `docs`.
pub fn pages() -> Vec<PathBuf> {
    let mut pages = files_under("docs", ".md");
    pages.push(repository().join("README.md"));
    pages
}

/// The files whose paths end so, in a folder of the checkout and in the folders below it.
pub fn files_under(folder: &str, ending: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut folders = vec![repository().join(folder)];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else if path.to_string_lossy().ends_with(ending) {
                files.push(path);
            }
        }
    }
    files
}
