//! Finds where records end by searching for their name, which is far cheaper than stopping at each tag within them.
//!
//! Every pass over a document cuts its records on one thread, so this bounds how fast the document can be read.

use memchr::{memchr2_iter, memmem::Finder};

use super::markup::{self, Token, ends_name};

pub(super) struct Cutter {
    /// This searches for `<name`.
    opener: Finder<'static>,
    /// This searches for `</name`.
    closer: Finder<'static>,
}

impl Cutter {
    /// Makes a cutter for elements with the name of the one that `text` begins with.
    pub(super) fn new(text: &[u8]) -> Self {
        let finder = |mark: &[u8]| Finder::new(&[mark, markup::tag_name(text)].concat()).into_owned();
        Self { opener: finder(b"<"), closer: finder(b"</") }
    }

    /// Gives what [`markup::element_length`] does, for an element of any name.
    pub(super) fn element_length(&self, text: &[u8]) -> Option<usize> {
        self.plain_length(text).or_else(|| markup::element_length(text))
    }

    /// Returns the length of the plain elements of its name that `text` begins with, and of the white space before
    /// each.
    pub(super) fn run_length(&self, text: &[u8]) -> usize {
        let mut rest = text;
        while let Some(length) = self.plain_length(rest.trim_ascii_start()) {
            rest = &rest.trim_ascii_start()[length..];
        }
        text.len() - rest.len()
    }

    /// Returns the length of a whole element of its name, unless that holds a namesake or markup that could hide a tag.
    pub(super) fn plain_length(&self, text: &[u8]) -> Option<usize> {
        if !ends_name(*text.strip_prefix(self.opener.needle())?.first()?) {
            return None;
        }
        let (token, tag_length) = markup::token(text, false)?;
        if token != Token::Start {
            return (token == Token::Empty).then_some(tag_length);
        }
        let rest = &text[tag_length..];
        let end = find_tag(&self.closer, rest)?;
        // The `<` of the end tag is included, so that a name right before it is followed by something.
        let content = &rest[..=end];
        let hides_tags = memchr2_iter(b'!', b'?', content).any(|at| content[..at].ends_with(b"<"));
        if hides_tags || find_tag(&self.opener, content).is_some() {
            return None;
        }
        Some(tag_length + end + markup::token(&rest[end..], false)?.1)
    }
}

/// Returns the offset of the first match that is not only the start of a longer name.
fn find_tag(finder: &Finder<'_>, text: &[u8]) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + finder.find(&text[from..])?;
        from = at + finder.needle().len();
        if ends_name(*text.get(from)?) {
            return Some(at);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;
    use crate::testing::seeded;

    const PIECES: &[&str] = &[
        "<r>",
        "</r>",
        "</r>",
        "</r >",
        "<r/>",
        "<r a='>'>",
        "<rr>",
        "</rr>",
        "<!--",
        "-->",
        "<![CDATA[",
        "]]>",
        "<?p",
        "?>",
        "<r",
        "</r",
        "<a b='",
        "!",
        "x",
        "\n",
    ];

    proptest! {
        #![proptest_config(seeded(3000))]

        #[test]
        fn a_search_ends_an_element_where_its_tags_do(pieces in vec(select(PIECES), 0..10)) {
            let text = format!("<r>{}", pieces.concat());
            let text = text.as_bytes();
            prop_assert_eq!(Cutter::new(text).element_length(text), markup::element_length(text));
        }
    }

    #[test]
    fn a_run_ends_before_anything_but_a_whole_plain_record() {
        let run = "\n<r><rr>1!</rr></r> <r a='1'/>\r\n<r>2</r >";
        for next in ["", "<rr/><r/>", "text<r/>", "<r>cut", "<r><r/></r>", "<r><!--</r>--></r>", "</all><r/>"] {
            assert_eq!(Cutter::new(b"<r>").run_length(format!("{run}\n{next}").as_bytes()), run.len(), "{next}");
        }
    }
}
