//! The text of a page that a reader would see.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

const UNSEEN: [&str; 10] =
    ["script", "style", "template", "noscript", "svg", "iframe", "object", "canvas", "noframes", "datalist"];
/// These may stand inside a word.
const INLINE: [&str; 11] = ["b", "i", "em", "strong", "u", "span", "mark", "small", "font", "abbr", "wbr"];
/// These have no end tag.
const VOID: [&str; 13] =
    ["area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"];
/// These need none.
const ENDED_BY_THE_NEXT: [&str; 7] = ["p", "li", "option", "td", "tr", "dd", "dt"];

fn is_among(names: &[&str], name: &[u8]) -> bool {
    names.iter().any(|own| own.as_bytes() == name)
}

fn hides_its_content(tag: &StartTag<()>) -> bool {
    let style =
        tag.attributes.get(&b"style"[..]).map(|own| String::from_utf8_lossy(own).to_lowercase().replace(' ', ""));
    // A body that is hidden is waiting for its script.
    let is_hidden = !is_among(&["html", "body"], &tag.name)
        && (tag.attributes.contains_key(&b"hidden"[..])
            || style.is_some_and(|style| style.contains("display:none") || style.contains("visibility:hidden")));
    (is_hidden || is_among(&UNSEEN, &tag.name)) && !tag.self_closing && !is_among(&VOID, &tag.name)
}

pub(super) fn visible_text(html: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    // The element that hides what is being read, and how many of its name are open.
    let (mut text, mut hiding, mut open) = (Vec::new(), Vec::new(), 0);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        let name = match &token {
            Token::StartTag(tag) => {
                if open > 0 && *tag.name == hiding {
                    open = if is_among(&ENDED_BY_THE_NEXT, &hiding) { 0 } else { open + 1 };
                }
                if open == 0 && hides_its_content(tag) {
                    (hiding, open) = (tag.name.to_vec(), 1);
                }
                &tag.name
            }
            Token::EndTag(tag) => {
                open -= usize::from(open > 0 && *tag.name == hiding);
                &tag.name
            }
            Token::String(words) if open == 0 => {
                text.extend_from_slice(words);
                continue;
            }
            _ => continue,
        };
        text.extend((!is_among(&INLINE, name)).then_some(b' '));
    }
    String::from_utf8_lossy(&text).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_a_reader_sees_is_text() {
        let html = "<title>Caf&eacute;</title><style>p{color:red}</style><script>if(a<b)go('<p>no')</script><!-- no -->\
                    <div hidden><div>no</div>no</div><p style='Display: None'>no<p>o<b>n</b>e<br>two<img hidden alt=no>three";
        assert_eq!(super::visible_text(html).split_whitespace().collect::<Vec<_>>(), ["Café", "one", "two", "three"]);
    }
}
