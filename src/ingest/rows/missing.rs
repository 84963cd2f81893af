//! What programs write where there is no value. Taken as a name, it would make one giant user.

/// What `--missing` adds to the usual markers.
#[derive(Clone)]
pub(in crate::ingest) struct Missing(Vec<String>);

impl Missing {
    pub fn new(given: &[String]) -> Self {
        Self(given.iter().map(|text| text.trim().to_owned()).collect())
    }

    #[inline(always)]
    pub fn is_given(&self, name: &[u8]) -> bool {
        self.0.iter().any(|text| text.as_bytes() == name)
    }

    #[inline(always)]
    pub fn value(&self, name: &[u8]) -> bool {
        let is_marker = match name.len() {
            0..=2 => matches!(name, b"" | b"-" | b"NA" | b"\\N"),
            3 => matches!(name, b"N/A" | b"n/a" | b"NaN" | b"nan"),
            4 => matches!(name, b"#N/A" | b"<NA>" | b"null" | b"NULL" | b"Null" | b"None"),
            _ if name[0] == b'(' => matches!(name, b"(null)" | b"(empty)" | b"(none)" | b"(not set)" | b"(blank)"),
            _ if name[0] == b'#' => matches!(name, b"#REF!" | b"#VALUE!" | b"#NAME?" | b"#NULL!"),
            _ => matches!(name, b"undefined" | b"<null>" | b"[NULL]" | b"<nil>"),
        };
        is_marker || self.is_given(name)
    }

    /// These could be items, but are never one person. The zeros are the advertising id of all who have opted out.
    #[inline(always)]
    pub fn user(&self, name: &[u8]) -> bool {
        let is = |marker: &[u8]| name.eq_ignore_ascii_case(marker);
        let is_marker = match name.len() {
            1 => name == b"?",
            2 => name == b"-1" || name == b"--",
            3 => is(b"n/a") || name == b"nil" || name == b"NIL" || name == b"NAN",
            4 => is(b"none") || is(b"null"),
            5 => is(b"guest"),
            7 => is(b"unknown"),
            9 => is(b"anonymous") || is(b"undefined"),
            _ => name == b"00000000-0000-0000-0000-000000000000",
        };
        is_marker || self.value(name)
    }
}
