//! Reads the two forms of OpenPGP that are text: base64 armour, and readable text with a signature after it.

use std::{
    io::{self, BufReader, Cursor, Read},
    sync::Arc,
};

use landfall_core::{Error, Result};
use pgp::{
    armor::{Dearmor, DearmorOptions},
    composed::CleartextSignedMessage,
};

use super::{NAME, trailing_data};
use crate::{
    content::Content,
    wrapper::{
        Unwrapper,
        budget::Budget,
        layer::{Wrapped, damaged, is_filler, is_only_filler},
    },
};

/// Returns the binary message in the armour that begins at `start`.
pub(super) fn remove(mut content: Content, start: usize, budget: &Arc<Budget>) -> Result<Content> {
    content.read_exact(&mut vec![0; start]).map_err(Error::from_read)?;
    let wrapped = Wrapped::new(content);
    // In a message that is not encrypted, the checksum may be all that shows damage.
    let options = DearmorOptions::new().enable_crc24_check();
    let armour = Dearmor::with_options(BufReader::new(wrapped.clone()), options);
    wrapped.read_through(NAME, Armour(Some(armour)), budget)
}

struct Armour(Option<Dearmor<BufReader<Wrapped>>>);

impl Read for Armour {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.as_mut().map_or(Ok(0), |armour| armour.read(buffer))?;
        if let Some(armour) = self.0.take_if(|_| count == 0)
            && !is_only_filler(armour.into_parts().3)?
        {
            return Err(trailing_data().into());
        }
        Ok(count)
    }
}

/// Returns the text of the signed message that begins at `start`. The library holds it in memory, so it counts as one
/// record.
pub(super) fn signed_text(content: Content, start: usize, unwrapper: &mut Unwrapper) -> Result<Content> {
    let mut bytes = Vec::new();
    let size_max = unwrapper.context.limits.record_size;
    if content.take(size_max.0 + 1).read_to_end(&mut bytes).map_err(Error::from_read)? > size_max.bytes() {
        let advice = "have it signed with --sign in place of --clear-sign, or raise limits.record_size";
        return Err(Error::file(format!("it is a clear-signed text of over {size_max}; {advice}")));
    }
    let end = bytes.iter().rposition(|byte| !is_filler(*byte)).map_or(bytes.len(), |last| last + 1);
    let (message, _) = CleartextSignedMessage::from_armor(&bytes[start..end]).map_err(|error| damaged(NAME, error))?;
    if unwrapper.lacks_signature() {
        unwrapper.wrappers.keyring.verify_text(message.signatures(), message.signed_text().as_bytes())?;
        unwrapper.is_signed = true;
    }
    // The form that is signed has lost the blanks at the ends of lines, and with them any empty values between tabs.
    let lines = message.text().split_inclusive('\n').map(|line| line.strip_prefix("- ").unwrap_or(line));
    Content::new(Box::new(Cursor::new(lines.collect::<String>())))
}
