//! From a host's name to a signed-in SSH connection.

use std::{
    io::ErrorKind,
    net::Shutdown,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use futures::future::BoxFuture;
use landfall_core::{Error, Result};
use russh::{
    ChannelId, MethodKind, Preferred, cipher,
    client::{self, AuthResult, GexParams, Handle, KeyboardInteractiveAuthResponse},
    kex,
    keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate},
};
use tokio::{net::TcpStream, time::timeout};

use super::{
    host_key::{Expected, same_kind},
    options::Server,
};

/// AES-GCM is first because processors run it in hardware, several times as fast as the others.
const CIPHERS: &[cipher::Name] = &[
    cipher::AES_128_GCM,
    cipher::AES_256_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_128_CTR,
    cipher::AES_192_CTR,
    cipher::AES_256_CTR,
];
/// The library's default lacks the NIST curves, which are all that some FIPS servers offer. None of these uses SHA-1.
const KEY_EXCHANGES: &[kex::Name] = &[
    kex::MLKEM768X25519_SHA256,
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_GEX_SHA256,
    kex::DH_G18_SHA512,
    kex::DH_G17_SHA512,
    kex::DH_G16_SHA512,
    kex::DH_G15_SHA512,
    kex::DH_G14_SHA256,
    kex::EXTENSION_SUPPORT_AS_CLIENT,
    kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
];
const GROUP_BITS_MIN: usize = 2048;
const GROUP_BITS_MAX: usize = 8192;
/// The window is wider than the reads in flight, so that the server never waits for it.
const WINDOW_BYTES: u32 = 32 << 20;
/// russh takes no larger value.
const PACKET_BYTES: u32 = 65_535;
const MAX_PROMPT_ROUNDS: usize = 4;

pub struct Ssh {
    pub handle: Handle<Listener>,
    socket: Socket,
    heard: Arc<Heard>,
}

/// Cuts the connection when dropped, which also ends the tasks that wait on a silent server.
struct Socket(std::net::TcpStream);

impl Socket {
    fn cut(&self) {
        // It fails only if the connection has ended already.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.cut();
    }
}

#[derive(Default)]
struct Heard {
    refused_key: OnceLock<PublicKey>,
    packets: AtomicU64,
}

pub struct Listener {
    expected: Arc<Expected>,
    heard: Arc<Heard>,
}

impl client::Handler for Listener {
    type Error = russh::Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = offered else { return Ok(false) };
        let is_trusted = self.expected.accepts(key);
        if !is_trusted {
            self.heard.refused_key.get_or_init(|| key.clone());
        }
        Ok(is_trusted)
    }

    async fn data(&mut self, _: ChannelId, _: &[u8], _: &mut client::Session) -> Result<(), Self::Error> {
        self.heard.packets.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

/// What a session needs of its connection. Behind this, the compiler need not prove russh's types `Send` for each
/// future that holds a session, which takes it most of a minute.
pub trait Link: Send + Sync {
    fn is_closed(&self) -> bool;

    /// This count grows for as long as answers arrive.
    fn packets_heard(&self) -> u64;

    fn cut(&self);
}

impl Link for Ssh {
    fn is_closed(&self) -> bool {
        self.handle.is_closed()
    }

    fn packets_heard(&self) -> u64 {
        self.heard.packets.load(Ordering::Relaxed)
    }

    fn cut(&self) {
        self.socket.cut();
    }
}

impl Ssh {
    /// The future is boxed for the same reason as a [`Link`].
    pub fn connect(server: &Server) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let mut ssh = Self::verified(server).await?;
            timeout(server.timeout, ssh.sign_in(server)).await.map_err(|_| silent(server))??;
            Ok(ssh)
        })
    }

    async fn verified(server: &Server) -> Result<Self> {
        let trust = server.trust.clone();
        let host = server.host.clone();
        let port = server.port;
        let expected = tokio::task::spawn_blocking(move || trust.expected(&host, port));
        let expected = Arc::new(expected.await.map_err(Error::transient)??);
        let mut algorithms = expected.algorithms();
        let mut refusal = None;
        loop {
            let (stream, socket) = dial(server).await?;
            let heard = Arc::new(Heard::default());
            let listener = Listener { expected: expected.clone(), heard: heard.clone() };
            let handshake = client::connect_stream(config(server, algorithms.clone())?, stream, listener);
            let error = match timeout(server.timeout, handshake).await.map_err(|_| silent(server))? {
                Ok(handle) => return Ok(Self { handle, socket, heard }),
                Err(error) => error,
            };
            let Some(key) = heard.refused_key.get() else {
                let has_no_other_key = matches!(error, russh::Error::NoCommonAlgo { .. });
                return Err(match refusal {
                    Some(refusal) if has_no_other_key => refusal,
                    _ => broken(error),
                });
            };
            let first_refusal = refusal.unwrap_or_else(|| expected.refusal(key));
            let untried = algorithms.len();
            algorithms.retain(|algorithm| !same_kind(algorithm, &key.algorithm()));
            if !expected.may_be_of_any_kind() || algorithms.is_empty() || algorithms.len() == untried {
                return Err(first_refusal);
            }
            refusal = Some(first_refusal);
        }
    }

    /// Tries the key and then the password, which also serves a server that wants both.
    async fn sign_in(&mut self, server: &Server) -> Result<()> {
        let handle = &mut self.handle;
        let user = server.user.as_str();
        let mut outcome = handle.authenticate_none(user).await.map_err(broken)?;
        let mut tried = Vec::new();
        if let Some(key) = &server.private_key
            && offers(&outcome, MethodKind::PublicKey)
        {
            let mut hash = None;
            if key.algorithm().is_rsa() {
                hash = handle.best_supported_rsa_hash().await.map_err(broken)?.unwrap_or(Some(HashAlg::Sha256));
            }
            let signer = PrivateKeyWithHashAlg::new(key.clone(), hash);
            outcome = handle.authenticate_publickey(user, signer).await.map_err(broken)?;
            if !matches!(outcome, AuthResult::Failure { partial_success: true, .. }) {
                let print = key.fingerprint(HashAlg::Sha256);
                tried.push(format!("the key was refused; check the user, and that the server has the public half of `private_key` ({print})"));
            }
        }
        if let Some(password) = &server.password {
            let is_wanted = offers(&outcome, MethodKind::Password) || offers(&outcome, MethodKind::KeyboardInteractive);
            if offers(&outcome, MethodKind::Password) {
                outcome = handle.authenticate_password(user, password.expose()).await.map_err(broken)?;
            }
            if offers(&outcome, MethodKind::KeyboardInteractive)
                && answer_prompts(handle, user, password.expose()).await?
            {
                return Ok(());
            }
            if is_wanted && !matches!(outcome, AuthResult::Failure { partial_success: true, .. }) {
                tried.push("the password was refused; check the user and `password`".to_owned());
            }
        }
        match outcome {
            AuthResult::Success => Ok(()),
            AuthResult::Failure { remaining_methods, .. } if remaining_methods.is_empty() && handle.is_closed() => {
                Err(broken(russh::Error::Disconnect))
            }
            AuthResult::Failure { remaining_methods, .. } if tried.is_empty() => {
                let methods = remaining_methods.iter().map(<&str>::from).collect::<Vec<_>>().join(" or ");
                Err(Error::setup(format!(
                    "the server wants sign-in by {methods}; set `private_key` or `password` to suit"
                )))
            }
            AuthResult::Failure { .. } => Err(Error::setup(tried.join("; "))),
        }
    }
}

fn offers(outcome: &AuthResult, method: MethodKind) -> bool {
    matches!(outcome, AuthResult::Failure { remaining_methods, .. } if remaining_methods.contains(&method))
}

async fn answer_prompts(handle: &mut Handle<Listener>, user: &str, password: &str) -> Result<bool> {
    let mut reply = handle.authenticate_keyboard_interactive_start(user, None).await.map_err(broken)?;
    for _ in 0..MAX_PROMPT_ROUNDS {
        let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = reply else { break };
        // A prompt that shows what is typed is not asking for a password.
        let answers = prompts.iter().map(|prompt| if prompt.echo { "" } else { password }.to_owned()).collect();
        reply = handle.authenticate_keyboard_interactive_respond(answers).await.map_err(broken)?;
    }
    Ok(matches!(reply, KeyboardInteractiveAuthResponse::Success))
}

fn config(server: &Server, host_keys: Vec<Algorithm>) -> Result<Arc<client::Config>> {
    Ok(Arc::new(client::Config {
        window_size: WINDOW_BYTES,
        maximum_packet_size: PACKET_BYTES,
        keepalive_interval: Some(server.timeout),
        preferred: Preferred {
            kex: KEY_EXCHANGES.into(),
            key: host_keys.into(),
            cipher: CIPHERS.into(),
            ..Preferred::DEFAULT
        },
        gex: GexParams::new(GROUP_BITS_MIN, GROUP_BITS_MAX, GROUP_BITS_MAX).map_err(Error::setup)?,
        ..client::Config::default()
    }))
}

async fn dial(server: &Server) -> Result<(TcpStream, Socket)> {
    let Server { host, port, .. } = server;
    let unknown = |why: &dyn std::fmt::Display| {
        Error::transient(format!("the host name {host} is unknown ({why}); check its spelling and this machine's DNS"))
    };
    let lookup = timeout(server.timeout, tokio::net::lookup_host((host.as_str(), *port))).await;
    let addresses: Vec<_> = lookup.map_err(|error| unknown(&error))?.map_err(|error| unknown(&error))?.collect();
    let mut failure = unknown(&"it has no address");
    for address in &addresses {
        // Each address has its share of the time, so that a dead one does not hide the next.
        failure = match timeout(server.timeout / addresses.len() as u32, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return with_socket(stream).map_err(Error::transient),
            Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => Error::transient(format!(
                "port {port} refused the connection; check the port, and that the server is running"
            )),
            Ok(Err(error)) => Error::transient(format!("cannot reach {address}: {error}; check the network")),
            Err(_) => silent(server),
        };
    }
    Err(failure)
}

fn with_socket(stream: TcpStream) -> std::io::Result<(TcpStream, Socket)> {
    stream.set_nodelay(true)?;
    let stream = stream.into_std()?;
    let socket = Socket(stream.try_clone()?);
    Ok((TcpStream::from_std(stream)?, socket))
}

pub fn silent(server: &Server) -> Error {
    Error::transient(format!(
        "port {} did not answer within {:?}; check the port, and that firewalls let this machine in, or raise `timeout`",
        server.port, server.timeout
    ))
}

pub fn broken(error: russh::Error) -> Error {
    match error {
        russh::Error::NoCommonAlgo { kind, theirs, .. } => Error::setup(format!(
            "the server offers no {kind:?} algorithm that is safe to use, only {}; ask its owner to update it",
            theirs.join(", ")
        )),
        russh::Error::KexInit => Error::transient(format!(
            "the key exchange failed; ask the server's owner whether its groups have at least {GROUP_BITS_MIN} bits"
        )),
        other => Error::transient(format!(
            "the server ended the connection ({other}); check that this port speaks SSH, not FTP, and admits this machine"
        )),
    }
}
