//! `gzip`, `gunzip` and `zcat`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};

use flate2::Compression;
use flate2::bufread::{GzEncoder, MultiGzDecoder};

use super::options::Takes::Nothing;
use super::options::{self, Parsed};
use super::{Exit, io_failure};

pub fn main(arguments: Vec<String>) -> Exit {
    // `-n` and `-q` hold as they are: no name or time is stored, and there are no warnings.
    let letters = [
        ('c', "stdout"),
        ('d', "decompress"),
        ('f', "force"),
        ('k', "keep"),
        ('n', "no-name"),
        ('q', "quiet"),
        ('t', "test"),
        ('1', "fast"),
        ('9', "best"),
    ];
    let known: Vec<_> = letters
        .into_iter()
        .chain(('2'..='8').map(|level| (level, "")))
        .map(|(letter, name)| (letter, name, Nothing))
        .collect();
    let mut parsed = options::parse(arguments, &known, false)?;
    if parsed.operands.is_empty() {
        parsed.operands.push("-".into());
    }
    for path in &parsed.operands {
        convert_file(&parsed, path)
            .map_err(|error| io_failure(io::Error::new(error.kind(), format!("{path}: {error}"))))?;
    }
    Ok(0)
}

fn convert_file(parsed: &Parsed, path: &str) -> io::Result<()> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    if parsed.has('t') {
        return convert(parsed, source, &mut io::sink());
    }
    if parsed.has('c') || path == "-" {
        return convert(parsed, source, &mut io::stdout().lock());
    }
    let converted = match (parsed.has('d'), path.strip_suffix(".gz"), path.strip_suffix(".tgz")) {
        (false, ..) => format!("{path}.gz"),
        (true, Some(stem), _) => stem.into(),
        (true, _, Some(stem)) => format!("{stem}.tar"),
        _ => return Err(io::Error::other("unknown suffix")),
    };
    let mut sink = if parsed.has('f') { File::create(&converted) } else { File::create_new(&converted) }?;
    sink.set_permissions(fs::metadata(path)?.permissions())?;
    // The original goes only once its copy is whole.
    match convert(parsed, source, &mut sink) {
        Ok(()) if parsed.has('k') => Ok(()),
        Ok(()) => fs::remove_file(path),
        Err(error) => fs::remove_file(converted).and(Err(error)),
    }
}

fn convert(parsed: &Parsed, source: impl Read, sink: &mut impl Write) -> io::Result<()> {
    let mut source = BufReader::new(source);
    let level = parsed
        .options
        .iter()
        .rev()
        .find_map(|(letter, _)| letter.to_digit(10))
        .map_or(Compression::default(), Compression::new);
    match parsed.has('d') || parsed.has('t') {
        true if parsed.has('f') && parsed.has('c') && !source.fill_buf()?.starts_with(&[0x1F, 0x8B]) => {
            io::copy(&mut source, sink)
        }
        true => io::copy(&mut MultiGzDecoder::new(source), sink),
        false => io::copy(&mut GzEncoder::new(source, level), sink),
    }?;
    sink.flush()
}
