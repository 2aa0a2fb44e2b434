//! A TCP proxy on loopback that cuts, stalls, slows or replaces what a server sends.

use std::{
    collections::VecDeque,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

#[derive(Clone, Copy)]
pub enum Fault {
    Cut,
    Stall,
    Pause(Duration),
    /// This is sent in place of the server's answer.
    Answer(&'static str),
}

#[derive(Default)]
pub struct Traffic {
    /// Each fault strikes once, when that many more bytes have been answered.
    pub faults: VecDeque<(usize, Fault)>,
    pub is_silent: bool,
    pub asked: Vec<u8>,
    pub answered_bytes: usize,
}

pub struct Proxy {
    pub address: SocketAddr,
    traffic: Arc<Mutex<Traffic>>,
    _listener: JoinSet<()>,
}

impl Proxy {
    pub async fn start(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut proxy =
            Self { address: listener.local_addr().unwrap(), traffic: Arc::default(), _listener: JoinSet::new() };
        let traffic = proxy.traffic.clone();
        proxy._listener.spawn(async move {
            let mut relays = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                relays.spawn(relay(client, server, traffic.clone()));
            }
        });
        proxy
    }

    pub fn traffic(&self) -> std::sync::MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap()
    }
}

impl Traffic {
    fn pass(&mut self, count: usize) -> Option<Fault> {
        if self.is_silent {
            return Some(Fault::Stall);
        }
        self.answered_bytes += count;
        let (left, _) = self.faults.front_mut()?;
        *left = left.saturating_sub(count);
        self.faults.pop_front_if(|(left, _)| *left == 0).map(|(_, fault)| fault)
    }
}

async fn relay(mut client: TcpStream, server: SocketAddr, traffic: Arc<Mutex<Traffic>>) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let mut request = vec![0; 1 << 16];
    let mut answer = vec![0; 1 << 16];
    loop {
        tokio::select! {
            count = client.read(&mut request) => {
                let count @ 1.. = count? else { return Ok(()) };
                traffic.lock().unwrap().asked.extend(&request[..count]);
                server.write_all(&request[..count]).await?;
            }
            count = server.read(&mut answer) => {
                let count @ 1.. = count? else { return Ok(()) };
                let fault = traffic.lock().unwrap().pass(count);
                match fault {
                    Some(Fault::Cut) => return Ok(()),
                    Some(Fault::Stall) => std::future::pending().await,
                    Some(Fault::Pause(length)) => tokio::time::sleep(length).await,
                    Some(Fault::Answer(text)) => return client.write_all(text.as_bytes()).await,
                    None => {}
                }
                client.write_all(&answer[..count]).await?;
            }
        }
    }
}
