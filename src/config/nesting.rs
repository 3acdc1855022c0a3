//! The limit on nesting, checked before anything recurses over a file.
//!
//! `toml` limits brackets and dotted keys apart, so their product can overflow a stack. This counts
//! both together, from the events of the parser that `toml` itself uses.

use toml_parser::decoder::Encoding;
use toml_parser::parser::{EventReceiver, parse_document};
use toml_parser::{ErrorSink, Source, Span};

use millpond_core::settings::read::error::ConfigError;

/// A valid file needs 3. The rest lets a misplaced table get a message about its key.
const DEEPEST: usize = 8;

/// Leaves bad syntax for the real parse to report.
pub(super) fn check(text: &str) -> Result<(), ConfigError> {
    let mut nesting = Nesting::default();
    parse_document(&Source::new(text).lex().into_vec(), &mut nesting, &mut ());
    let Some(offset) = nesting.too_deep_at else {
        return Ok(());
    };
    let line = 1 + text.bytes().take(offset).filter(|b| *b == b'\n').count();
    Err(ConfigError::new(format!(
        "line {line}: tables, dotted keys and arrays are nested more than {DEEPEST} levels deep; \
         settings go at the top level, or under [pools.<name>] for a named pool"
    )))
}

/// Each part of a key is a level, and so is each array.
#[derive(Default)]
struct Nesting {
    depth: usize,
    /// The depth of the last `[header]`.
    header: usize,
    /// The depth inside each open array and inline table.
    open: Vec<usize>,
    is_after_dot: bool,
    too_deep_at: Option<usize>,
}

impl Nesting {
    fn enclosing(&self) -> usize {
        self.open.last().copied().unwrap_or(self.header)
    }

    fn reach(&mut self, depth: usize, span: Span) {
        self.depth = depth;
        if depth > DEEPEST {
            self.too_deep_at.get_or_insert(span.start());
        }
    }

    /// Whether the parser may recurse into the value.
    fn enter(&mut self, span: Span) -> bool {
        // Broken syntax can open a table without a key, which must count too.
        self.open.push(self.depth);
        self.reach(self.depth.max(self.open.len()), span);
        self.too_deep_at.is_none()
    }

    fn leave(&mut self) {
        self.open.pop();
        self.depth = self.enclosing();
    }
}

impl EventReceiver for Nesting {
    fn std_table_open(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.header = 0;
    }

    fn std_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.header = self.depth;
    }

    fn array_table_open(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.header = 1;
    }

    fn array_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.header = self.depth;
    }

    fn inline_table_open(&mut self, span: Span, _: &mut dyn ErrorSink) -> bool {
        self.enter(span)
    }

    fn inline_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.leave();
    }

    fn array_open(&mut self, span: Span, _: &mut dyn ErrorSink) -> bool {
        self.depth += 1;
        self.enter(span)
    }

    fn array_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.leave();
    }

    fn simple_key(&mut self, span: Span, _: Option<Encoding>, _: &mut dyn ErrorSink) {
        if !std::mem::take(&mut self.is_after_dot) {
            self.reach(self.enclosing() + 1, span);
        }
    }

    fn key_sep(&mut self, span: Span, _: &mut dyn ErrorSink) {
        self.is_after_dot = true;
        self.reach(self.depth + 1, span);
    }
}
