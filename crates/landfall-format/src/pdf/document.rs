//! Opens a document, and makes sure that it is whole.
//!
//! The library is made for viewers, and shows what it can of a damaged file. Pages and text that it lost would go
//! unnoticed, so each thing that it would pass over is checked here.

use std::collections::HashMap;

use hayro_interpret::hayro_syntax::{
    DecryptionError, Filter, LoadPdfError, Pdf, PdfData,
    content::{TypedIter, ops::TypedInstruction},
    object::{Array, Dict, MaybeRef, Name, Object, ObjectIdentifier, Stream},
    page::{Page, Resources},
};
use landfall_core::{Error, Limits, Result, Secret};
use memchr::memmem;

use super::owner;

const END_MARK: &[u8] = b"%%EOF";

pub(super) fn open(bytes: Vec<u8>, password: Option<&Secret>) -> Result<Pdf> {
    // Each revision of a document ends with the mark, so no object may follow the last.
    let tail = memmem::rfind(&bytes, END_MARK).map(|mark| bytes[mark + END_MARK.len()..].trim_ascii());
    if tail.is_none_or(|tail| tail.first().is_some_and(u8::is_ascii_digit) || memmem::find(tail, b" obj").is_some()) {
        return Err(Error::file("the PDF is cut short, as it does not end with %%EOF; have it sent again"));
    }
    let data = PdfData::from(bytes);
    let locked = LoadPdfError::Decryption(DecryptionError::PasswordProtected);
    // A document that only restricts printing or copying opens with the empty password.
    let opened = match (Pdf::new(data.clone()), password) {
        (Err(error), Some(password)) if error == locked => Pdf::new_with_password(data.clone(), password.expose())
            .or_else(|error| {
                let user_password = owner::user_password(data.as_ref(), password.expose()).ok_or(error)?;
                Pdf::new_with_password(data, &user_password)
            }),
        (opened, _) => opened,
    };
    let document = opened.map_err(|error| match error {
        _ if error == locked && password.is_some_and(|password| !password.expose().is_ascii()) => Error::file(
            "the password does not open this PDF; check format.password, which must be ASCII except with AES-256",
        ),
        _ if error == locked && password.is_some() => {
            Error::file("the password does not open this PDF; check format.password")
        }
        _ if error == locked => Error::file("this PDF is encrypted; set format.password"),
        LoadPdfError::Decryption(_) => {
            Error::file("this PDF's kind of encryption cannot be read; have it saved with a password, or none")
        }
        LoadPdfError::Invalid => damaged("it has no list of pages"),
    })?;
    let catalog = document.xref().get::<Dict<'_>>(document.xref().root_id());
    let count = catalog.and_then(|catalog| catalog.get::<Dict<'_>>("Pages")?.get::<usize>("Count"));
    match (count, document.pages().len()) {
        (Some(count), found) if found >= count => Ok(document),
        (Some(count), found) => Err(damaged(&format!("only {found} of its {count} pages are there"))),
        (None, _) => Err(damaged("it does not say how many pages it has")),
    }
}

fn damaged(problem: &str) -> Error {
    Error::file(format!("the PDF is damaged or cut short: {problem}; have it sent again"))
}

/// Unpacks the drawing commands of pages, within the limits.
pub(super) struct Contents {
    bytes_left: u64,
    nesting_max: usize,
    /// This gives the size of each form, including the forms that it uses. A form is a drawing that pages and other
    /// forms may use many times.
    form_bytes: HashMap<ObjectIdentifier, u64>,
}

impl Contents {
    pub(super) fn new(file_bytes: u64, limits: &Limits) -> Self {
        let bytes_left = file_bytes.saturating_mul(limits.expansion).max(Limits::EXPANSION_FREE_BYTES);
        Self { bytes_left, nesting_max: limits.nesting, form_bytes: HashMap::new() }
    }

    pub(super) fn of(&mut self, page: &Page<'_>) -> Result<Vec<u8>> {
        let streams: Vec<Option<Stream<'_>>> = match page.raw().get::<Array<'_>>("Contents") {
            Some(array) => array.raw_iter().map(|item| page.xref().get(item.as_obj_ref()?.into())).collect(),
            None if matches!(page.raw().get_raw::<Object<'_>>("Contents"), Some(MaybeRef::Ref(_))) => {
                vec![page.raw().get("Contents")]
            }
            None => Vec::new(),
        };
        let mut content = Vec::new();
        for stream in streams {
            let bytes = unpack(&stream.ok_or_else(|| damaged("a page's content is missing"))?)?;
            self.spend(bytes.len() as u64)?;
            content.extend(bytes);
            content.push(b'\n');
        }
        let form_bytes = self.forms_in(&content, page.resources(), 0)?;
        self.spend(form_bytes).map(|()| content)
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        let problem =
            "the PDF's pages expand to too many times the file's size; if that is intended, raise limits.expansion";
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| Error::file(problem))?;
        Ok(())
    }

    /// Returns the bytes of all the forms that `content` draws.
    fn forms_in(&mut self, content: &[u8], resources: &Resources<'_>, depth: usize) -> Result<u64> {
        if depth > self.nesting_max {
            let advice = "if that is intended, raise limits.nesting";
            return Err(Error::file(format!(
                "the PDF's drawings are nested more than {} deep; {advice}",
                self.nesting_max
            )));
        }
        let mut instructions = TypedIter::new(content);
        let mut total = 0u64;
        while let Some(instruction) = instructions.next() {
            let TypedInstruction::XObject(name) = instruction else { continue };
            let is_form =
                |stream: &Stream<'_>| stream.dict().get::<Name<'_>>("Subtype").is_some_and(|it| it.as_str() == "Form");
            let Some(form) = resources.get_x_object(name.0).filter(is_form) else { continue };
            if !self.form_bytes.contains_key(&form.obj_id()) {
                let content = unpack(&form)?;
                let own = form.dict().get::<Dict<'_>>("Resources").map(Resources::new);
                let inner = self.forms_in(&content, own.as_ref().unwrap_or(resources), depth + 1)?;
                self.form_bytes.insert(form.obj_id(), inner.saturating_add(content.len() as u64));
            }
            total = total.saturating_add(self.form_bytes[&form.obj_id()]);
        }
        Ok(total)
    }
}

fn unpack(stream: &Stream<'_>) -> Result<Vec<u8>> {
    let filters = stream.filters();
    // The library unpacks a stream whole. One layer of compression grows about a thousandfold at most, but two
    // have no bound.
    if filters
        .iter()
        .filter(|filter| !matches!(filter, Filter::Ascii85Decode | Filter::AsciiHexDecode | Filter::Crypt))
        .count()
        > 1
    {
        return Err(Error::file(
            "a page of the PDF is compressed twice over, which limits.expansion cannot bound; have it saved again",
        ));
    }
    let bytes = stream.decoded_data().map_err(|_| damaged("a page's content cannot be unpacked"))?.into_owned();
    if filters.as_slice() == [Filter::FlateDecode]
        && !stream.dict().contains_key("DecodeParms")
        && !ends_with_checksum(&stream.raw_data(), &bytes)
    {
        return Err(damaged("a page's content does not match its checksum"));
    }
    Ok(bytes)
}

/// Looks for the Adler-32 of `bytes`, after which some writers leave a line end. Others flush and write none.
fn ends_with_checksum(packed: &[u8], bytes: &[u8]) -> bool {
    const MODULUS: u32 = 65521;
    const FLUSH_MARK: [u8; 4] = [0, 0, 0xFF, 0xFF];
    let (low, high) = bytes.iter().fold((1, 0), |(low, high), &byte| {
        let low = (low + u32::from(byte)) % MODULUS;
        (low, (high + low) % MODULUS)
    });
    let is_end = |end: &[u8]| end == (high << 16 | low).to_be_bytes() || end == FLUSH_MARK;
    packed.trim_ascii().is_empty() || packed.windows(4).rev().take(32).any(is_end)
}
