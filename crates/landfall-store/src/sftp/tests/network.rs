use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use futures::future::{join_all, try_join_all};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Notify,
};

use super::*;

/// Stands between a store and the server.
#[derive(Default)]
struct Proxy {
    connections: AtomicUsize,
    /// Past this many connections, it hangs up at once. Zero is no limit.
    max_connections: AtomicUsize,
    /// The next connection goes silent once it has passed on this many of the server's bytes. Zero is never.
    stall_after_bytes: AtomicUsize,
    hang_up: Notify,
}

impl Proxy {
    async fn start(keys: Value) -> (Arc<Self>, SftpStore) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("sftp://{}@{}/", variable("USER"), listener.local_addr().unwrap());
        let proxy = Arc::new(Self::default());
        let shared = proxy.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let count = shared.connections.fetch_add(1, SeqCst);
                let limit = shared.max_connections.load(SeqCst);
                if limit == 0 || count < limit {
                    tokio::spawn(shared.clone().relay(client));
                }
            }
        });
        (proxy, store_at(&url, keys).unwrap())
    }

    async fn relay(self: Arc<Self>, mut client: TcpStream) {
        let mut server = TcpStream::connect(format!("127.0.0.1:{}", variable("PORT"))).await.unwrap();
        let (mut from_client, mut to_client) = client.split();
        let (from_server, mut to_server) = server.split();
        let allowed = Some(self.stall_after_bytes.swap(0, SeqCst) as u64).filter(|bytes| *bytes > 0);
        let answers = async {
            let _ = tokio::io::copy(&mut from_server.take(allowed.unwrap_or(u64::MAX)), &mut to_client).await;
            if allowed.is_some() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            _ = tokio::io::copy(&mut from_client, &mut to_server) => {}
            () = answers => {}
            () = self.hang_up.notified() => {}
        }
    }
}

async fn first_request(address: &str) -> object_store::Result<object_store::ObjectMeta> {
    let keys = json!({"password": "x", "host_key": format!("SHA256:{}", "A".repeat(43)), "timeout": "1s"});
    store_at(&format!("sftp://user@{address}/"), keys).unwrap().head(&"file".into()).await
}

#[tokio::test]
async fn unknown_name_and_refused_silent_and_foreign_ports_are_told_apart() {
    // A label this long fits in no DNS query, so none is sent.
    assert_fails(first_request(&format!("{}.invalid", "x".repeat(70))).await, ErrorClass::Transient, "is unknown");

    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    assert_fails(first_request(&address).await, ErrorClass::Transient, "refused the connection");

    let listener = socket.listen(8).unwrap();
    let greet = async { listener.accept().await.unwrap().0.write_all(b"220 FTP ready\r\n").await.unwrap() };
    assert_fails(tokio::join!(first_request(&address), greet).0, ErrorClass::Transient, "speaks SSH, not FTP");
    assert_fails(first_request(&address).await, ErrorClass::Transient, "did not answer within 1s");
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn server_that_stalls_in_mid_transfer_fails_the_read_and_the_next_one_works() {
    let mut keys = good_keys();
    let folder = Folder::new();
    let bytes = pattern(8 << 20);
    keys["timeout"] = json!("5s");
    let path = folder.write("large", &bytes);
    let (proxy, store) = Proxy::start(keys).await;
    proxy.stall_after_bytes.store(1 << 20, SeqCst);
    assert_fails(store.get(&path).await.unwrap().bytes().await, ErrorClass::Transient, "stopped answering");
    assert!(store.get(&path).await.unwrap().bytes().await.unwrap() == bytes);
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn idle_connection_is_reused_and_a_closed_one_replaced() {
    let folder = Folder::new();
    let (proxy, store) = Proxy::start(good_keys()).await;
    let path = folder.write("file", "abc");
    for round in 1..=3 {
        for _ in 0..3 {
            assert_eq!(store.head(&path).await.unwrap().size, 3);
        }
        assert_eq!(proxy.connections.load(SeqCst), round);
        proxy.hang_up.notify_waiters();
    }
    let begun = store.get(&path).await.unwrap();
    proxy.hang_up.notify_waiters();
    assert_fails(begun.bytes().await, ErrorClass::Transient, "the connection was lost");
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn pool_stays_small_and_makes_do_with_one_connection() {
    let folder = Folder::new();
    let small = folder.write("small", "abc");
    let large = folder.write("large", pattern(1 << 20));
    for (limit, most_attempts) in [(0, 4), (1, 2)] {
        let (proxy, store) = Proxy::start(good_keys()).await;
        proxy.max_connections.store(limit, SeqCst);
        let mut open = try_join_all((0..64).map(|_| store.get(&small))).await.unwrap();
        assert_eq!(proxy.connections.load(SeqCst), 1);
        for _ in 0..10 {
            open.push(store.get(&large).await.unwrap());
        }
        assert_eq!(proxy.connections.load(SeqCst), most_attempts);
    }
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn requests_that_wait_together_try_a_wrong_password_once() {
    let (proxy, store) = Proxy::start(json!({"password": "wrong", "host_key": variable("HOST_KEY")})).await;
    let path = Path::from("file");
    for outcome in join_all((0..10).map(|_| store.head(&path))).await {
        assert_fails(outcome, ErrorClass::Setup, "the password was refused");
    }
    assert_eq!(proxy.connections.load(SeqCst), 1);
}
