//! The parser's events, with its panics turned into errors.
//!
//! The parser is a port of libyaml, as kubectl's is, so the two accept nearly the same texts. A
//! YAML 1.2 parser would not do: it refuses `[-, -n]` and `"x"# note`, and reads `[?x]` otherwise.
//!
//! The port panics on a few malformed texts, such as a tag followed by a comma in `[!a, b]`.
//! Catching the panic is not enough, because the process's panic hook runs first and prints it. So
//! the hook is wrapped, and is skipped while its thread is inside the parser. A program must set
//! its own hook before it reads any YAML, or it would replace the wrapper.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use libyaml_safer::{EventData, Parser};

use super::Error;

/// One step through a text: a scalar, an alias, or the start or end of a collection or document.
pub(super) struct Event {
    pub data: EventData,
    /// The line on which it starts.
    pub line: usize,
}

/// Reads a text event by event.
pub(super) struct Events<'a> {
    parser: Parser<&'a [u8]>,
    first_line: usize,
}

impl<'a> Events<'a> {
    /// The text must end with a newline, without which the parser panics on valid YAML too.
    /// `first_line` is the number that its first line has in the file.
    pub fn new(text: &'a str, first_line: usize) -> Self {
        let mut parser = Parser::new();
        parser.set_input(text.as_bytes());
        Self { parser, first_line }
    }

    /// The next event, or `None` at the end of the text. Do not call this again after an error.
    pub fn next_event(&mut self) -> Result<Option<Event>, Error> {
        let Some(parsed) = catch_silently(|| self.parser.parse()) else {
            return Err(Error::new(
                self.first_line,
                "found a malformed tag or escape",
            ));
        };
        match parsed {
            Ok(event) if event.data == EventData::StreamEnd => Ok(None),
            Ok(event) => Ok(Some(Event {
                data: event.data,
                line: self.first_line + event.start_mark.line as usize,
            })),
            Err(error) => {
                let lines_down = error.problem_mark().map_or(0, |mark| mark.line as usize);
                let problem = with_advice(error.problem());
                Err(Error::new(self.first_line + lines_down, problem))
            }
        }
    }
}

/// The parser says what it expected. For the usual slips, this adds what the author can do.
fn with_advice(problem: &str) -> String {
    let advice = match problem {
        "did not find expected alphabetic or numeric character" => {
            "A value that starts with `*` or `&` needs quotes"
        }
        "found character that cannot start any token" => {
            "Indent with spaces, not tabs, and quote a value that starts with `@`, `%` or a backtick"
        }
        "mapping values are not allowed in this context" => {
            "Check the indentation, and quote a value that has `: ` in it"
        }
        "did not find expected key" => "Check the indentation and the quotes",
        _ => return problem.into(),
    };
    format!("{problem}. {advice}")
}

thread_local! {
    static IS_IN_PARSER: Cell<bool> = const { Cell::new(false) };
}

/// Calls the parser. If it panics, nothing is printed and the result is `None`.
fn catch_silently<T>(parse: impl FnOnce() -> T) -> Option<T> {
    static WRAP_HOOK: Once = Once::new();
    WRAP_HOOK.call_once(wrap_panic_hook);

    IS_IN_PARSER.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_IN_PARSER.set(false);
    result.ok()
}

fn wrap_panic_hook() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_IN_PARSER.get() {
            report(panic);
        }
    }));
}
