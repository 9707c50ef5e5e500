//! The two zips that `make package` builds: the functions' code, and the tools layer.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use kubefn_formats::text;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::{DeployError, Result};

const ZIP_NAME: &str = "kubefn-lambda.zip";
const TOOLS_ZIP_NAME: &str = "kubefn-tools.zip";
/// How many hexadecimal digits of the zip's SHA-256 follow the version.
const BUILD_DIGITS: usize = 12;

/// An ELF header up to the end of its field `e_machine`, which is its last two bytes.
const ELF_HEADER_BYTES: usize = 20;
const ELF_MACHINE_X86_64: u8 = 0x3e;
const ELF_MACHINE_ARM64: u8 = 0xb7;

/// One of the two zips that `make package` builds.
pub struct Code {
    pub zip: Vec<u8>,
    /// The processor that its program is for, as Lambda names it.
    pub architecture: &'static str,
}

/// Why a file is not kubefn's Lambda zip.
#[derive(Debug, thiserror::Error)]
pub enum CodeError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Zip(#[from] ZipError),
    #[error("it holds no Linux program for x86_64 or arm64")]
    UnknownProgram,
}

impl Code {
    /// Reads the zip that is given, or else the one that is in a usual place.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        let path = match given {
            Some(path) => path.to_owned(),
            None => default_zip("KUBEFN_ZIP", ZIP_NAME).ok_or(DeployError::NoCode)?,
        };
        Self::read(&path, "bootstrap").map_err(|source| DeployError::BadCode { path, source })
    }

    /// The release, and the start of the zip's digest.
    pub fn version(&self) -> String {
        let build = &text::sha256(&self.zip)[..BUILD_DIGITS];
        format!("{}+{build}", env!("CARGO_PKG_VERSION"))
    }

    /// Reads the tools layer, if there is one. It must be for the same processor as this code.
    pub fn tools(&self) -> Result<Option<Self>> {
        let Some(path) = tools_zip() else {
            return Ok(None);
        };
        match Self::read(&path, "bin/helm") {
            Ok(tools) if tools.architecture == self.architecture => Ok(Some(tools)),
            Ok(_) => Err(DeployError::ToolsForOtherProcessor { path }),
            Err(source) => Err(DeployError::BadTools { path, source }),
        }
    }

    fn read(path: &Path, program: &str) -> std::result::Result<Self, CodeError> {
        let zip = fs::read(path)?;
        let mut header = [0; ELF_HEADER_BYTES];
        ZipArchive::new(Cursor::new(&zip))?
            .by_name(program)?
            .read_exact(&mut header)?;
        let architecture = match header {
            [0x7f, b'E', b'L', b'F', .., ELF_MACHINE_X86_64, 0] => "x86_64",
            [0x7f, b'E', b'L', b'F', .., ELF_MACHINE_ARM64, 0] => "arm64",
            _ => return Err(CodeError::UnknownProgram),
        };
        Ok(Self { zip, architecture })
    }
}

/// Where the tools layer is, if it has been built.
pub fn tools_zip() -> Option<PathBuf> {
    default_zip("KUBEFN_TOOLS_ZIP", TOOLS_ZIP_NAME)
}

/// What the variable names, or else the zip beside this program, or else the one in a checkout's `target`.
fn default_zip(variable: &str, name: &str) -> Option<PathBuf> {
    if let Some(path) = env::var_os(variable) {
        return Some(path.into());
    }
    if let Ok(program) = env::current_exe() {
        let beside = program.with_file_name(name);
        if beside.exists() {
            return Some(beside);
        }
    }
    let built = Path::new("target/lambda").join(name);
    built.exists().then_some(built)
}
