//! YAML 1.1, read and written as kubectl does: `0400` is octal, and `on` is true.

mod build;
mod document;
mod events;
mod key_order;
mod lines;
mod read;
mod scalar;
mod write;

pub use document::Document;
pub use lines::{Lines, Place};
pub use read::{Strictness, documents, parse, read};
pub use write::to_string;

/// How deep a document may nest. It is below serde_json's own limit, so that whatever is read can
/// be sent as JSON and read back.
pub const MAX_DEPTH: usize = 120;

/// Why a text could not be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("yaml: line {line}: {problem}")]
pub struct Error {
    /// The line in the whole text, counted from one.
    pub line: usize,
    /// What is wrong there. The parser's messages are libyaml's, and so nearly kubectl's.
    pub problem: String,
}

impl Error {
    fn new(line: usize, problem: impl std::fmt::Display) -> Self {
        Self {
            line,
            problem: problem.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::{Value, json};

    use super::*;

    /// Pieces of text that mean something to a YAML reader or writer.
    #[rustfmt::skip]
    const PIECES: [&str; 40] = [
        "a", "word word word", " ", "  ", "\n", "\n\n", "\t", "\r", ":", ": ", "#", " #", "-", "- ",
        "'", "\"", "\\", "yes", "0", "07", "1e3", ".", "~", "é", "😀", "\u{0}", "\u{85}",
        "\u{2028}", "{", "]", ",", "&x", "*x", "!", "|", ">", "?", "---", "<<", "%",
    ];

    /// Most texts are short, and some are long enough to be folded.
    fn random_text(random: &mut Rng) -> String {
        let max_pieces = if random.u8(..8) == 0 { 80 } else { 5 };
        (0..random.usize(..max_pieces))
            .map(|_| random.choice(PIECES).unwrap())
            .collect()
    }

    fn random_value(random: &mut Rng, depth: u8) -> Value {
        let kinds = if depth == 0 { 5 } else { 8 };
        match random.u8(..kinds) {
            0 => {
                let scalars = json!([null, true, -7, 0.25, 1e30, i64::MAX]);
                scalars[random.usize(..6)].clone()
            }
            1..5 => Value::String(random_text(random)),
            5 => (0..random.usize(..4))
                .map(|_| random_value(random, depth - 1))
                .collect(),
            _ => (0..random.usize(..4))
                .map(|_| (random_text(random), random_value(random, depth - 1)))
                .collect(),
        }
    }

    fn problem(text: &str) -> String {
        parse(text).unwrap_err().problem
    }

    #[test]
    fn what_is_written_reads_back() {
        let mut random = Rng::with_seed(4);
        for _ in 0..3000 {
            let original = json!({"root": random_value(&mut random, 3)});
            let written = to_string(&original);
            assert_eq!(parse(&written), Ok(original), "{written}");
        }
    }

    #[test]
    fn noise_gives_a_value_or_an_error_with_a_line() {
        let mut random = Rng::with_seed(5);
        for _ in 0..5000 {
            let noise = random_text(&mut random);
            for error in documents(&noise).filter_map(Result::err) {
                assert!(error.line > 0, "{noise:?}");
            }
        }
    }

    #[test]
    fn what_the_parser_panics_on_is_an_error() {
        assert_eq!(problem("[!a, b]"), "found a malformed tag or escape");
    }

    #[test]
    fn the_usual_slips_come_with_advice() {
        for (text, advice) in [
            ("cron: */5 * * * *", "needs quotes"),
            ("cron: @daily", "quote a value that starts with `@`"),
            ("a:\n\tb: 1", "not tabs"),
            ("a: 1\n b: 2", "Check the indentation"),
            ("a:\n  b: 1\n c: 2", "Check the indentation"),
        ] {
            let problem = problem(text);
            assert!(problem.contains(advice), "{text}: {problem}");
        }
    }

    #[test]
    fn scalars_are_those_of_yaml_1_1() {
        for (text, expected) in [
            ("0400", json!(256)),
            ("0o17", json!(15)),
            ("0x1f", json!(31)),
            ("1_0", json!(10)),
            ("089", json!(89)),
            ("1e3", json!(1000)),
            ("on", json!(true)),
            ("yEs", json!("yEs")),
            ("2001-02-03", json!("2001-02-03")),
            ("12:30", json!("12:30")),
            ("!!str 007", json!("007")),
            ("{no: 1, 80: 2}", json!({"false": 1, "80": 2})),
        ] {
            assert_eq!(parse(&format!("[{text}]")), Ok(json!([expected])), "{text}");
        }
    }

    /// A YAML 1.2 parser refuses each of these, or reads it otherwise.
    #[test]
    fn the_syntax_is_libyamls() {
        for (text, expected) in [
            ("[-, -n]", json!(["-", "-n"])),
            ("a: \"x\"# note", json!({"a": "x"})),
            ("a: [\n\t1]", json!({"a": [1]})),
            ("a: &key b\n*key: 2", json!({"a": "b", "b": 2})),
            ("[?x]", json!([{"x": null}])),
        ] {
            assert_eq!(parse(text), Ok(expected), "{text}");
        }
    }

    /// A map in which each value is a list with `copies` aliases of the value before it.
    fn chain_of_aliases(length: usize, copies: usize) -> String {
        let mut text = String::from("a0: &a0 x\n");
        for link in 1..length {
            let aliases = vec![format!("*a{}", link - 1); copies].join(", ");
            text += &format!("a{link}: &a{link} [{aliases}]\n");
        }
        text
    }

    #[test]
    fn bombs_are_refused() {
        assert!(problem(&chain_of_aliases(30, 3)).contains("aliases"));
        assert!(problem(&chain_of_aliases(200, 1)).contains("nested"));
        assert!(problem(&"[".repeat(100_000)).contains("nested"));
    }

    #[test]
    fn a_stream_may_mix_json_yaml_and_empty_documents() {
        let stream = "\
            {\"a\":1}{\"a\":2.0}\r\n\
            ---\r\n\
            # nothing\r\n\
            --- # note\r\n\
            \u{FEFF}a: 3\r\n\
            ---\r\n\
            {a: 4}\n\
            ---\n\
            a: [";
        let values_or_lines: Vec<_> = documents(stream)
            .map(|document| document.map_err(|error| error.line))
            .collect();
        assert_eq!(
            values_or_lines,
            [
                Ok(json!({"a": 1})),
                Ok(json!({"a": 2})),
                Ok(json!({"a": 3})),
                Ok(json!({"a": 4})),
                Err(10)
            ]
        );
    }
}
