//! Holds the OpenPGP keys of a source: those that decrypt its files, and those that must have signed them.

use std::{fmt, sync::OnceLock};

use landfall_core::{
    Error, Result, Secret,
    options::{ConfigResult, SecretList, SecretText, TextList, invalid},
};
use pgp::{
    composed::{
        Deserializable, Esk, Message, SignedPublicKey, SignedPublicSubKey, SignedSecretKey, VerificationResult,
    },
    crypto::{hash::HashAlgorithm, public_key::PublicKeyAlgorithm},
    packet::{PublicKeyEncryptedSessionKey, Signature, SignatureType},
    types::{KeyDetails, Password, VerifyingKey},
};
use schemars::JsonSchema;
use serde::Deserialize;

/// The keys of `decrypt` that are for OpenPGP.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct KeyringSettings {
    private_key: Option<SecretList>,
    passphrase: Option<SecretText>,
    signed_by: Option<TextList>,
}

pub(crate) struct Keyring {
    private_keys: Vec<SignedSecretKey>,
    pub(super) passphrase: Option<Secret>,
    /// Unlocking is slow by design, so it is done once, and only if a file needs it.
    unlocked: OnceLock<Vec<SignedSecretKey>>,
    signers: Vec<SignedPublicKey>,
}

impl Keyring {
    pub(in crate::wrapper) fn resolve(settings: KeyringSettings) -> ConfigResult<Self> {
        let unfit = |key, kind, export| {
            let advice = format!("give the text from `gpg --armor {export}`, or in a config file \"${{file:PATH}}\"");
            invalid(key, format!("this is not an OpenPGP {kind} key; {advice}"))
        };
        let private_keys = parse(settings.private_key.as_ref().map(|texts| texts.0.iter().map(Secret::expose)))
            .ok_or_else(|| unfit("private_key", "private", "--export-secret-keys"))?;
        let mut signers: Vec<SignedPublicKey> =
            parse(settings.signed_by.as_ref().map(|texts| texts.0.iter().map(String::as_str)))
                .ok_or_else(|| unfit("signed_by", "public", "--export"))?;
        for SignedPublicKey { primary_key, public_subkeys, details } in &mut signers {
            if !details.revocation_signatures.is_empty() {
                let id = key_id(&*primary_key);
                return Err(invalid("signed_by", format!("the key {id} is revoked; get the sender's new one")));
            }
            public_subkeys.retain(|subkey| !is_revoked(subkey) && subkey.verify_bindings(&*primary_key).is_ok());
        }
        let passphrase = settings.passphrase.map(|SecretText(passphrase)| passphrase);
        Ok(Self { private_keys, passphrase, unlocked: OnceLock::new(), signers })
    }

    /// Tells whether the passphrase unlocks every private key.
    pub(crate) fn check(&self) -> Result<()> {
        self.unlocked().iter().try_for_each(|key| self.require_unlocked(key))
    }

    fn unlocked(&self) -> &[SignedSecretKey] {
        self.unlocked.get_or_init(|| {
            let mut keys = self.private_keys.clone();
            let Some(passphrase) = &self.passphrase else { return keys };
            let passphrase = Password::from(passphrase.expose());
            // What stays locked may only be a stub, such as a primary key that is kept offline.
            for key in &mut keys {
                key.primary_key.remove_password(&passphrase).ok();
                for subkey in &mut key.secret_subkeys {
                    subkey.key.remove_password(&passphrase).ok();
                }
            }
            keys
        })
    }

    fn require_unlocked(&self, key: &SignedSecretKey) -> Result<()> {
        let mut secrets = key.secret_subkeys.iter().map(|subkey| subkey.key.secret_params());
        if !key.primary_key.secret_params().is_encrypted() || secrets.any(|secret| !secret.is_encrypted()) {
            return Ok(());
        }
        let id = key_id(&key.primary_key);
        Err(Error::file(match self.passphrase {
            Some(_) => format!("decrypt.passphrase is wrong: it does not unlock the private key {id}"),
            None => format!("the private key {id} is locked; set decrypt.passphrase"),
        }))
    }

    pub(super) fn is_among(&self, recipients: &[Esk]) -> bool {
        self.private_keys.iter().any(|key| is_for(key, recipients))
    }

    /// Tells whether a message is encrypted for an ElGamal key. The library reads such keys, but does not decrypt with
    /// them.
    pub(super) fn would_need_elgamal(&self, recipients: &[Esk]) -> bool {
        let subkeys = self.private_keys.iter().flat_map(|key| &key.secret_subkeys);
        let mut elgamal = subkeys.filter(|subkey| subkey.key.algorithm() == PublicKeyAlgorithm::ElgamalEncrypt);
        elgamal.any(|subkey| public_key_sessions(recipients).any(|session| session.match_identity(&subkey.key)))
    }

    /// Returns the unlocked keys that a message is encrypted for. There is at least one.
    pub(super) fn keys_for(&self, recipients: &[Esk]) -> Result<Vec<&SignedSecretKey>> {
        if !self.is_among(recipients) {
            let names = public_key_sessions(recipients).filter_map(|session| match session.id() {
                Ok(id) => Some(hex(id)),
                Err(_) => session.fingerprint().ok().flatten().map(hex),
            });
            let advice = if self.private_keys.is_empty() { "set" } else { "that is not the key in" };
            let names = listed(names.collect());
            return Err(Error::file(format!(
                "it is encrypted for the OpenPGP key {names}; {advice} decrypt.private_key"
            )));
        }
        let keys = self.unlocked().iter().filter(|key| is_for(key, recipients));
        keys.map(|key| self.require_unlocked(key).map(|()| key)).collect()
    }

    pub(in crate::wrapper) fn has_signers(&self) -> bool {
        !self.signers.is_empty()
    }

    /// `message` has been read to its end.
    pub(super) fn verify_message(&self, message: &Message<'_>) -> Result<()> {
        let results = message.verify_nested(&self.signing_keys()).unwrap_or_default();
        let valid = results.iter().filter_map(|result| match result {
            VerificationResult::Valid(signature) => Some(signature),
            VerificationResult::Invalid => None,
        });
        let packets = match message {
            Message::Signed { reader, .. } => reader.signatures().ok().flatten().unwrap_or_default(),
            _ => &[],
        };
        self.judge(packets.iter().map(|packet| packet.signature()).collect(), valid.collect())
    }

    pub(super) fn verify_text(&self, signatures: &[Signature], text: &[u8]) -> Result<()> {
        let is_by = |signature: &Signature, signer: &SignedPublicKey| {
            signature.verify(signer, text).is_ok()
                || signer.public_subkeys.iter().any(|subkey| signature.verify(subkey, text).is_ok())
        };
        let is_valid = |signature: &&Signature| {
            matches!(signature.typ(), Some(SignatureType::Text | SignatureType::Binary))
                && self.signers.iter().any(|signer| is_by(signature, signer))
        };
        self.judge(signatures.iter().collect(), signatures.iter().filter(is_valid).collect())
    }

    fn signing_keys(&self) -> Vec<&dyn VerifyingKey> {
        let subkeys = self.signers.iter().flat_map(|signer| &signer.public_subkeys);
        let primary_keys = self.signers.iter().map(|signer| signer as &dyn VerifyingKey);
        primary_keys.chain(subkeys.map(|subkey| subkey as &dyn VerifyingKey)).collect()
    }

    fn judge(&self, all: Vec<&Signature>, valid: Vec<&Signature>) -> Result<()> {
        if valid.iter().any(|signature| signature.hash_alg() != Some(HashAlgorithm::Md5)) {
            return Ok(());
        }
        let issuers = all.iter().flat_map(|signature| {
            let fingerprints = signature.issuer_fingerprint().into_iter().map(hex);
            signature.issuer_key_id().into_iter().map(hex).chain(fingerprints).next()
        });
        let issuers: Vec<_> = issuers.collect();
        let keys = self.signing_keys();
        let is_issuer =
            |key: &&dyn VerifyingKey| issuers.contains(&key_id(*key)) || issuers.contains(&hex(key.fingerprint()));
        Err(Error::file(if !valid.is_empty() {
            "its signature uses MD5, which can be forged; have it signed with SHA-256".to_owned()
        } else if keys.iter().any(is_issuer) {
            "its signature does not match its content, which was changed after signing; have it sent again".to_owned()
        } else {
            format!("its signature is by the key {}, which is not in decrypt.signed_by", listed(issuers))
        }))
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keyring(…)")
    }
}

/// Parses every key in every block of armour. The library's errors can quote their input, so none is passed on.
fn parse<'a, K: Deserializable>(texts: Option<impl Iterator<Item = &'a str>>) -> Option<Vec<K>> {
    const BEGIN: &str = "-----BEGIN PGP ";
    let Some(texts) = texts else { return Some(Vec::new()) };
    let mut keys = Vec::new();
    for text in texts {
        // A key that is pasted into a config is often indented.
        let text: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
        text.find(BEGIN)?;
        for (start, _) in text.match_indices(BEGIN) {
            let (block, _) = K::from_string_many(&text[start..]).ok()?;
            keys.extend(block.collect::<Result<Vec<_>, _>>().ok()?);
        }
    }
    Some(keys).filter(|keys| !keys.is_empty())
}

fn is_revoked(subkey: &SignedPublicSubKey) -> bool {
    subkey.signatures.iter().any(|signature| signature.typ() == Some(SignatureType::SubkeyRevocation))
}

fn public_key_sessions(recipients: &[Esk]) -> impl Iterator<Item = &PublicKeyEncryptedSessionKey> {
    recipients.iter().filter_map(|esk| match esk {
        Esk::PublicKeyEncryptedSessionKey(session) => Some(session),
        Esk::SymKeyEncryptedSessionKey(_) => None,
    })
}

fn is_for(key: &SignedSecretKey, recipients: &[Esk]) -> bool {
    public_key_sessions(recipients).any(|session| {
        session.match_identity(&key.primary_key)
            || key.secret_subkeys.iter().any(|subkey| session.match_identity(&subkey.key))
    })
}

fn key_id(key: &(impl KeyDetails + ?Sized)) -> String {
    hex(key.legacy_key_id())
}

/// Spells a key's id as `gpg` shows it.
fn hex(id: impl AsRef<[u8]>) -> String {
    id.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().concat()
}

fn listed(mut names: Vec<String>) -> String {
    names.truncate(5);
    if names.is_empty() { "(not named)".to_owned() } else { names.join(" and ") }
}
