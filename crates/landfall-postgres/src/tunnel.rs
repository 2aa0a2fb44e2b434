//! A Unix socket that leads to the server over TLS.
//!
//! It lies in a folder that only this user can enter, since whoever connects to it presents our client certificate.
//! Nothing that sqlx sends is passed on before the server has been verified. A failure goes back to sqlx as a server's
//! error would, so a pool reports it too.

use std::{fs::Permissions, io, os::unix::fs::PermissionsExt, path::Path, sync::Arc, time::Duration};

use rustls::pki_types::ServerName;
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, UnixListener, UnixStream},
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::task::AbortOnDropHandle;

use crate::{tls::Tls, tls_error};

/// This message asks a server for TLS. It holds its own length and the request's code.
const SSL_REQUEST: [u32; 2] = [8, 80_877_103];
const BUFFER_BYTES: usize = 64 << 10;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// These codes are in the SQLSTATE class for connections, in a range that PostgreSQL does not use.
const NETWORK_FAILED: &str = "08L01";
const TLS_FAILED: &str = "08L02";

/// A local socket that leads to the server over TLS. Dropping it removes the socket, and open connections go on.
pub(crate) struct Tunnel {
    folder: TempDir,
    _listener: AbortOnDropHandle<()>,
}

struct Server {
    /// The server's certificate must have this name.
    name: String,
    address: String,
    port: u16,
    tls: Tls,
}

impl Tunnel {
    pub fn open(name: &str, address: &str, port: u16, tls: Tls) -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix(".landfall-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let listener = UnixListener::bind(folder.path().join(format!(".s.PGSQL.{port}")))?;
        let server = Arc::new(Server { name: name.to_owned(), address: address.to_owned(), port, tls });
        let listening = tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((client, _)) => drop(tokio::spawn(serve(client, server.clone()))),
                    // The process has run out of descriptors, and the client waits until it has one again.
                    Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
                }
            }
        });
        Ok(Self { folder, _listener: AbortOnDropHandle::new(listening) })
    }

    /// Returns the socket's folder, which a URL names as its host.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}

/// Turns a tunnel's failure back into the error that it was.
pub(crate) fn restore_error(error: sqlx::Error) -> sqlx::Error {
    let Some(reported) = error.as_database_error() else { return error };
    match reported.code().as_deref() {
        Some(NETWORK_FAILED) => io::Error::other(reported.message()).into(),
        Some(TLS_FAILED) => tls_error(reported.message()),
        _ => error,
    }
}

/// Relays one connection. It ends when either side does, and the other then finds its connection closed.
async fn serve(mut client: UnixStream, server: Arc<Server>) -> io::Result<()> {
    let (mut from_client, mut to_client) = client.split();
    // The client says nothing more before it is answered, so the end of its input means that it has given up.
    let mut startup = Vec::new();
    let connected = tokio::select! {
        connected = server.connect() => connected,
        ended = from_client.read_to_end(&mut startup) => return ended.map(drop),
    };
    match connected {
        Ok(stream) => {
            let (from_server, to_server) = tokio::io::split(stream);
            tokio::select! {
                ended = relay(startup.as_slice().chain(from_client), to_server) => ended,
                ended = relay(from_server, to_client) => ended,
            }
        }
        Err(failure) => {
            to_client.write_all(&error_response(&failure)).await?;
            // Closing first could fail the client's write, and it would never read the reason.
            from_client.read_to_end(&mut startup).await.map(drop)
        }
    }
}

async fn relay(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    // `tokio::io::copy` moves 8 KiB at a time, and `copy_buf` leaves the end of a message in TLS's buffer.
    let mut buffer = vec![0; BUFFER_BYTES];
    while let count @ 1.. = from.read(&mut buffer).await? {
        to.write_all(&buffer[..count]).await?;
        to.flush().await?;
    }
    to.shutdown().await
}

impl Server {
    async fn connect(self: Arc<Self>) -> sqlx::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(self.name.clone()).map_err(tls_error)?;
        let server = self.clone();
        let config = tokio::task::spawn_blocking(move || server.tls.client_config()).await.map_err(io::Error::from)?;
        let config = config.map_err(tls_error)?;
        let mut stream = TcpStream::connect((self.address.as_str(), self.port)).await?;
        stream.set_nodelay(true)?;
        stream.write_all(SSL_REQUEST.map(u32::to_be_bytes).as_flattened()).await?;
        // Exactly one byte is read, so that nothing which came before the handshake can pass for the server's.
        match stream.read_u8().await? {
            b'S' => {}
            b'N' => return Err(tls_error("the server does not support TLS")),
            _ => return Err(io::Error::other("the server refused the connection").into()),
        }
        let handshake = TlsConnector::from(Arc::new(config)).connect(name, stream).await;
        handshake
            .map_err(|error| if error.kind() == io::ErrorKind::InvalidData { tls_error(error) } else { error.into() })
    }
}

fn error_response(failure: &sqlx::Error) -> Vec<u8> {
    let (code, message) = match failure {
        sqlx::Error::Tls(cause) => (TLS_FAILED, cause.to_string()),
        sqlx::Error::Io(cause) => (NETWORK_FAILED, cause.to_string()),
        other => (NETWORK_FAILED, other.to_string()),
    };
    let fields = format!("SFATAL\0VFATAL\0C{code}\0M{}\0\0", message.replace('\0', ""));
    let length = (size_of::<u32>() + fields.len()) as u32;
    [b"E", &length.to_be_bytes()[..], fields.as_bytes()].concat()
}
