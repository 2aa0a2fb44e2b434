//! A server unlike OpenSSH: it prompts for the password, has no extensions and no `fstat`, reads short, and allows one
//! connection with three open files.

use std::{sync::Arc, time::Duration};

use russh::{
    Channel, ChannelId, MethodKind,
    keys::{HashAlg, PrivateKey, ssh_key::private::Ed25519Keypair},
    server::{self, Auth, ChannelOpenHandle, Msg, Response, Session},
};
use russh_sftp::protocol::{Attrs, Data, FileAttributes, Handle, OpenFlags, Status, StatusCode};
use tokio::net::TcpListener;

use super::*;
use crate::{Locator, Wanted, file_server::unchanging};

const FILE_BYTES: usize = 100_000;
const HANDLES_MAX: usize = 3;

struct Prompter(Option<Channel<Msg>>);

impl server::Handler for Prompter {
    type Error = russh::Error;

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        _: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, Self::Error> {
        let prompts = vec![("Password: ".into(), false)].into();
        Ok(match response.and_then(|mut answers| answers.next()) {
            None => Auth::Partial { name: "".into(), instructions: "".into(), prompts },
            Some(answer) if answer == "right" => Auth::Accept,
            Some(_) => Auth::reject(),
        })
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.0 = Some(channel);
        reply.accept().await;
        Ok(())
    }

    async fn subsystem_request(
        &mut self,
        channel: ChannelId,
        _: &str,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        russh_sftp::server::run(
            self.0.take().unwrap().into_stream(),
            OneFile { bytes: pattern(FILE_BYTES), handles: 0 },
        )
        .await;
        session.channel_success(channel)
    }
}

struct OneFile {
    bytes: Vec<u8>,
    handles: usize,
}

impl russh_sftp::server::Handler for OneFile {
    type Error = StatusCode;

    fn unimplemented(&self) -> StatusCode {
        StatusCode::OpUnsupported
    }

    async fn open(&mut self, id: u32, handle: String, _: OpenFlags, _: FileAttributes) -> Result<Handle, StatusCode> {
        if self.handles == HANDLES_MAX {
            return Err(StatusCode::Failure);
        }
        self.handles += 1;
        Ok(Handle { id, handle })
    }

    async fn close(&mut self, id: u32, _: String) -> Result<Status, StatusCode> {
        self.handles -= 1;
        Ok(Status { id, status_code: StatusCode::Ok, error_message: String::new(), language_tag: String::new() })
    }

    /// A name that is a number is listed with that size.
    async fn stat(&mut self, id: u32, path: String) -> Result<Attrs, StatusCode> {
        let size = path[1..].parse().unwrap_or(self.bytes.len() as u64);
        Ok(Attrs { id, attrs: FileAttributes { size: Some(size), ..FileAttributes::empty() } })
    }

    async fn read(&mut self, id: u32, _: String, offset: u64, length: u32) -> Result<Data, StatusCode> {
        Ok(Data { id, data: self.bytes[offset as usize..].iter().take(length.min(10_000) as usize).copied().collect() })
    }
}

/// Starts the server, and returns its URL and a connection's keys.
async fn serve(password: &str) -> (String, Value) {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&[7; 32]));
    let keys = json!({"password": password, "host_key": key.fingerprint(HashAlg::Sha256).to_string()});
    let config = server::Config {
        keys: vec![key],
        methods: [MethodKind::KeyboardInteractive][..].into(),
        auth_rejection_time: Duration::ZERO,
        ..server::Config::default()
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("sftp://user@{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (stream, _) = listener.accept().await?;
        drop(listener);
        server::run_stream(Arc::new(config), stream, Prompter(None)).await?.await
    });
    (url, keys)
}

async fn download(password: &str) -> object_store::Result<bytes::Bytes> {
    let (url, keys) = serve(password).await;
    store_at(&url, keys).unwrap().get(&"file".into()).await?.bytes().await
}

#[tokio::test]
async fn password_answers_a_prompt_and_short_reads_are_made_up() {
    assert!(download("right").await.unwrap() == pattern(FILE_BYTES));
    assert_fails(download("wrong").await, ErrorClass::Setup, "the password was refused");
}

#[tokio::test]
async fn every_file_is_fetched_ahead_though_only_a_few_can_be_open() {
    let (url, keys) = serve("right").await;
    let connection = ("test".to_owned(), landfall_core::options::from_value(&keys).unwrap());
    let place = Locator::new("/".as_ref(), vec![connection]).unwrap().folder(&url, Some("test")).unwrap();
    let version = place.stat("file").await.unwrap().unwrap();
    let wanted = (0..80).map(|_| Some(Wanted { version: version.clone(), sidecars: Vec::new(), sharing: None }));
    let mut prefetch = place.prefetch(wanted, 80 * FILE_BYTES);
    let count = move || (0..80).filter_map(|_| prefetch.advance().wait()?.open("file")).count();
    assert_eq!(tokio::task::spawn_blocking(count).await.unwrap(), 80);
}

#[tokio::test]
async fn bytes_beyond_the_listed_size_are_an_error() {
    let (url, keys) = serve("right").await;
    let store = store_at(&url, keys).unwrap();
    for size in ["0", "99999"] {
        let read = async { store.get_opts(&size.into(), unchanging()).await?.bytes().await };
        assert_fails(read.await, ErrorClass::Transient, &format!("more than the {size} bytes"));
    }
}
