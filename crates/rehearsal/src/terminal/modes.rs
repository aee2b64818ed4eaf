//! The modes that a program has switched its terminal to, so that another can have that for a while.

use std::collections::BTreeMap;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

const OTHER_SCREEN: u16 = 1049;
/// Line wrap and the cursor.
const ON_BY_DEFAULT: [u16; 2] = [7, 25];
/// Synchronized output lasts for one frame.
const PASSING: u16 = 2026;

#[derive(Default)]
pub(super) struct Watcher {
    parser: Parser<DefaultCharAccumulator>,
    pub modes: Modes,
}

#[derive(Default)]
pub(super) struct Modes {
    private: BTreeMap<u16, bool>,
    /// The stack of kitty's keyboard protocol, and xterm's level for other keys.
    keyboard: Vec<u16>,
    other_keys: u16,
}

impl Watcher {
    pub fn read(&mut self, output: &[u8]) {
        for byte in output {
            self.parser.advance(&mut self.modes, *byte);
        }
    }
}

impl Perform for Modes {
    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: u8) {
        let numbers = Vec::from_iter(params.iter().flatten().copied());
        match (intermediates, action, &numbers[..]) {
            (b"?", b'h' | b'l', modes) => {
                self.private.extend(modes.iter().map(|it| (*it, action == b'h')))
            }
            (b">", b'u', [flags, ..]) => self.keyboard.push(*flags),
            (b"<", b'u', [count, ..]) => self
                .keyboard
                .truncate(self.keyboard.len().saturating_sub(usize::from(*count).max(1))),
            (b">", b'm', [4, level @ ..]) => self.other_keys = level.first().copied().unwrap_or(0),
            _ => {}
        }
    }
}

impl Modes {
    pub fn has_other_screen(&self) -> bool {
        self.private.get(&OTHER_SCREEN) == Some(&true)
    }

    /// What takes a terminal from these modes to its usual ones.
    pub fn leave(&self) -> String {
        let mut codes = format!("\x1b[?{PASSING}l\x1b[0m");
        codes
            .extend((!self.keyboard.is_empty()).then(|| format!("\x1b[<{}u", self.keyboard.len())));
        codes.extend((self.other_keys > 0).then_some("\x1b[>4m"));
        codes.extend(self.unusual().map(|(mode, is_on)| switch(mode, !is_on)));
        codes
    }

    /// What takes it back. Each screen has its own keyboard flags, so those come last.
    pub fn enter(&self) -> String {
        let mut codes = String::from_iter(self.unusual().map(|(mode, is_on)| switch(mode, is_on)));
        codes.extend(self.keyboard.iter().map(|flags| format!("\x1b[>{flags}u")));
        codes.extend((self.other_keys > 0).then(|| format!("\x1b[>4;{}m", self.other_keys)));
        codes
    }

    fn unusual(&self) -> impl Iterator<Item = (u16, bool)> {
        let all = self.private.iter().map(|(mode, is_on)| (*mode, *is_on));
        all.filter(|(mode, is_on)| *mode != PASSING && *is_on != ON_BY_DEFAULT.contains(mode))
    }
}

fn switch(mode: u16, is_on: bool) -> String {
    format!("\x1b[?{mode}{}", if is_on { 'h' } else { 'l' })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_still_on_is_left_and_entered_again() {
        let mut watcher = Watcher::default();
        watcher.read(b"\x1b[?25l\x1b[?1000;2004h\x1b[>1u\x1b[>5u\x1b[<u\x1b[?10");
        watcher.read(b"00l\x1b[>4;2m\x1b[?2026h");
        assert_eq!(watcher.modes.leave(), "\x1b[?2026l\x1b[0m\x1b[<1u\x1b[>4m\x1b[?25h\x1b[?2004l");
        assert_eq!(watcher.modes.enter(), "\x1b[?25l\x1b[?2004h\x1b[>1u\x1b[>4;2m");
    }
}
