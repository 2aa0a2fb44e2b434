//! Decrypts OpenPGP messages as a stream, and checks their integrity and their signature at the end.
//!
//! So a format sees bytes that are not yet vouched for. None of its rows lands unless the read then ends well.

mod armour;
mod framing;
mod keyring;

use std::{
    io::{self, BufReader, Read},
    sync::Arc,
};

use landfall_core::{Error, Result};
use pgp::{
    composed::{DecryptionOptions, Edata, Esk, Message, TheRing},
    types::{Password, Seipdv1ReadMode},
};

pub(super) use self::{
    framing::Framing,
    keyring::{Keyring, KeyringSettings},
};
use super::{
    Unwrapper, Wrappers,
    layer::{Wrapped, damaged, explain},
};
use crate::{content::Content, sniff};

const NAME: &str = "OpenPGP";
/// Encryption and compression can be nested without end. A real message has one of each.
const LAYERS_MAX: usize = 8;

/// Returns what the message holds. If it is signed, `unwrapper` learns that its signature will be checked.
pub(super) fn open(framing: Framing, content: Content, unwrapper: &mut Unwrapper) -> Result<Content> {
    let starts_with_signature = matches!(content.head(), [0x88..=0x8B | 0xC2, ..]);
    let wrapped = Wrapped::new(match framing {
        Framing::Binary => content,
        Framing::Armoured { start } => armour::remove(content, start, &unwrapper.budget)?,
        Framing::Cleartext { start } => return armour::signed_text(content, start, unwrapper),
    });
    let mut opener = Opener { wrappers: &unwrapper.wrappers, doubtful_key: None };
    let message = Message::from_bytes(BufReader::new(wrapped.clone())).map_err(|error| match starts_with_signature {
        true => sniff::looks_like("a detached OpenPGP signature"),
        false => damaged(NAME, error),
    });
    let message = wrapped.overrule(message.and_then(|message| opener.open(message)))?;
    let doubtful_key = opener.doubtful_key;
    let must_verify = unwrapper.lacks_signature() && message.is_signed();
    unwrapper.is_signed |= must_verify;
    let verifier = must_verify.then(|| Arc::clone(&unwrapper.wrappers));
    let plaintext = Plaintext { message, wrapped: wrapped.clone(), verifier, doubtful_key };
    wrapped.read_through(NAME, plaintext, &unwrapper.budget)
}

struct Opener<'a> {
    wrappers: &'a Wrappers,
    /// The password of this key of the config was used. A wrong one shows only as garbled data.
    doubtful_key: Option<&'static str>,
}

impl Opener<'_> {
    /// Goes down to the message's literal data.
    fn open(&mut self, mut message: Message<'static>) -> Result<Message<'static>> {
        for _ in 0..LAYERS_MAX {
            message = match within_signatures(&message) {
                Message::Literal { .. } => return Ok(message),
                Message::Encrypted { esk, edata, .. } => {
                    if matches!(edata, Edata::SymEncryptedData { .. }) && !self.wrappers.keyring.has_signers() {
                        return Err(Error::file(
                            "it is encrypted without integrity protection, so damage would go unseen; have the sender \
                             turn that on (MDC), or sign it and set decrypt.signed_by",
                        ));
                    }
                    let recipients = esk.clone();
                    self.decrypt(message, &recipients)?
                }
                _ => message.decompress().map_err(|error| garbled(self.doubtful_key, damaged(NAME, error)))?,
            };
        }
        Err(damaged(NAME, "it has too many layers"))
    }

    fn decrypt(&mut self, message: Message<'static>, recipients: &[Esk]) -> Result<Message<'static>> {
        let Wrappers { keyring, password, .. } = self.wrappers;
        let decrypt_options = DecryptionOptions::new()
            .enable_gnupg_aead()
            .enable_legacy()
            .set_seipdv1_read_mode(Seipdv1ReadMode::Streaming);
        let mut ring = TheRing { decrypt_options, ..TheRing::default() };
        let has_password = recipients.iter().any(|esk| matches!(esk, Esk::SymKeyEncryptedSessionKey(_)));
        let shared_password;
        if keyring.is_among(recipients) || !has_password {
            ring.secret_keys = keyring.keys_for(recipients)?;
        } else {
            let mut given = [("password", password), ("passphrase", &keyring.passphrase)].into_iter();
            let Some((key, secret)) = given.find_map(|(key, secret)| Some((key, secret.as_ref()?))) else {
                return Err(Error::file("it is encrypted with a password; set decrypt.password"));
            };
            shared_password = Password::from(secret.expose());
            self.doubtful_key = Some(key);
            ring.message_password.push(&shared_password);
        }
        message.decrypt_the_ring(ring, true).map(|(message, _)| message).map_err(|error| match error {
            pgp::errors::Error::MissingKey if keyring.would_need_elgamal(recipients) => Error::file(
                "it is encrypted for an ElGamal key, which cannot be used; give the sender an RSA or Curve25519 key",
            ),
            pgp::errors::Error::MissingKey => {
                garbled(self.doubtful_key, Error::file("decrypt.private_key cannot decrypt it; check the key"))
            }
            other => garbled(self.doubtful_key, damaged(NAME, other)),
        })
    }
}

fn within_signatures<'a, 'b>(message: &'a Message<'b>) -> &'a Message<'b> {
    match message {
        Message::Signed { reader, .. } => reader.get_ref().map_or(message, within_signatures),
        _ => message,
    }
}

fn garbled(doubtful_key: Option<&str>, otherwise: Error) -> Error {
    let doubt = |key| Error::file(format!("decrypt.{key} is wrong, or the {NAME} data is damaged or cut short"));
    doubtful_key.map_or(otherwise, doubt)
}

/// Returns the error for more than white space after a message, which would otherwise be lost.
fn trailing_data() -> Error {
    Error::file(format!("more data follows the {NAME} message; have each message sent as a file of its own"))
}

struct Plaintext {
    message: Message<'static>,
    wrapped: Wrapped,
    /// The verifier has the keys that must have signed the message.
    verifier: Option<Arc<Wrappers>>,
    doubtful_key: Option<&'static str>,
}

impl Read for Plaintext {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.message.read(buffer).map_err(|error| garbled(self.doubtful_key, explain(NAME, error)))?;
        if count == 0 {
            if self.wrapped.read(&mut [0])? > 0 {
                return Err(trailing_data().into());
            }
            if let Some(wrappers) = &self.verifier {
                wrappers.keyring.verify_message(&self.message)?;
            }
        }
        Ok(count)
    }
}
