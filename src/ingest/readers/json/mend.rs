//! Python writes `NaN` and `Infinity`, which JSON lacks.

use memchr::memmem;

/// A non-finite number, and the JSON string of the same length that replaces it in place.
pub(super) struct NonFinite {
    /// As it is written, which is how an error quotes a count.
    pub literal: &'static str,
    /// It begins with DEL, which JSON allows in a string.
    placeholder: &'static str,
    /// What any field but the count reads as: a marker of a missing value, or nothing.
    pub field_value: &'static str,
}

static NON_FINITE: [NonFinite; 3] = [
    NonFinite { literal: "NaN", placeholder: "\"\x7f\"", field_value: "-" },
    NonFinite { literal: "Infinity", placeholder: "\"\x7f+\"    ", field_value: "" },
    NonFinite { literal: "-Infinity", placeholder: "\"\x7f-\"     ", field_value: "" },
];

/// Finds the number whose placeholder has this `content` between its quotes.
#[inline]
pub(super) fn find_non_finite(content: &[u8]) -> Option<&'static NonFinite> {
    if content.first() != Some(&0x7f) {
        return None;
    }
    NON_FINITE.iter().find(|number| number.placeholder.trim_end().trim_matches('"').as_bytes() == content)
}

/// Replaces them, outside strings.
pub(super) fn mend(text: &mut [u8]) {
    if NON_FINITE[..2].iter().all(|number| memmem::find(text, number.literal.as_bytes()).is_none()) {
        return;
    }
    let (mut at, mut is_in_string) = (0, false);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\\' if text.get(at + 1) != Some(&b'\n') => at += 1,
            b'"' => is_in_string = !is_in_string,
            b'\n' | b'\r' => is_in_string = false,
            b'N' | b'I' | b'-' if !is_in_string => {
                if let Some(number) = NON_FINITE.iter().find(|number| text[at..].starts_with(number.literal.as_bytes()))
                {
                    text[at..at + number.literal.len()].copy_from_slice(number.placeholder.as_bytes());
                    at += number.literal.len() - 1;
                }
            }
            _ => {}
        }
        at += 1;
    }
}
