//! A DBFS service on loopback and in memory, written from the REST 2.0 reference.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

pub const TOKEN: &str = "stand-in-token";
const MEGABYTE: usize = 1 << 20;

/// An HTTP status and an error code.
pub type Refusal = (u16, &'static str);
const MISSING: Refusal = (404, "RESOURCE_DOES_NOT_EXIST");
const TAKEN: Refusal = (400, "RESOURCE_ALREADY_EXISTS");
const INVALID: Refusal = (400, "INVALID_PARAMETER_VALUE");

#[derive(Clone, Copy)]
pub enum Fault {
    Refuse(Refusal),
    /// The call takes effect, and then answers 503.
    LoseAnswer,
}

/// Serves until it is dropped.
pub struct StandIn {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stand_in = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        stand_in.state.lock().unwrap().nodes.insert("/".to_owned(), Node::Folder);
        let state = stand_in.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().is_stopped) {
                let state = state.clone();
                thread::spawn(move || serve(&stream, &state));
            }
        });
        stand_in
    }

    /// Returns the keys of a connection to it.
    pub fn keys(&self) -> Value {
        json!({"host": format!("http://{}", self.address), "token": TOKEN})
    }

    pub(crate) fn connection(&self) -> crate::connection::Connection {
        crate::connection::Connection::with_keys(&self.keys()).unwrap()
    }

    /// Spoils the next requests for `call`, one fault each.
    pub fn inject(&self, call: &str, faults: &[Fault]) {
        self.state.lock().unwrap().faults.entry(call.to_owned()).or_default().extend(faults);
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.state.lock().unwrap().is_stopped = true;
        // It wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let head: Vec<String> =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some((method, target)) = head.first().and_then(|line| line.rsplit_once(' ')?.0.split_once(' ')) else {
            return Ok(());
        };
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let (route, query) = target.split_once('?').unwrap_or((target, ""));
        let mut arguments = serde_json::from_slice(&body).unwrap_or(json!({}));
        for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
            arguments[&*key] = value.parse::<i64>().map_or(json!(value), Value::from);
        }
        let outcome = match route.strip_prefix("/api/2.0/dbfs/") {
            _ if header("authorization") != Some(&format!("Bearer {TOKEN}")) => Err((401, "UNAUTHENTICATED")),
            Some(call) => state.lock().unwrap().answer(method, call, &arguments),
            None => Err((404, "ENDPOINT_NOT_FOUND")),
        };
        let (status, answer) = match outcome {
            Ok(answer) => (200, answer.to_string()),
            Err((status, code)) => (status, json!({"error_code": code, "message": "refused"}).to_string()),
        };
        let pause = if status == 429 { "retry-after: 0\r\n" } else { "" };
        let response = format!("HTTP/1.1 {status} -\r\n{pause}content-length: {}\r\n\r\n{answer}", answer.len());
        stream.write_all(response.as_bytes())?;
    }
}

enum Node {
    Folder,
    File { bytes: Vec<u8>, modified_ms: i64 },
}

#[derive(Default)]
struct State {
    nodes: BTreeMap<String, Node>,
    streams: HashMap<i64, (String, Vec<u8>)>,
    last_handle: i64,
    last_modified_ms: i64,
    faults: HashMap<String, VecDeque<Fault>>,
    is_stopped: bool,
}

impl State {
    fn answer(&mut self, method: &str, call: &str, arguments: &Value) -> Result<Value, Refusal> {
        match self.faults.get_mut(call).and_then(VecDeque::pop_front) {
            Some(Fault::Refuse(refusal)) => Err(refusal),
            Some(Fault::LoseAnswer) => self.act(method, call, arguments).and(Err((503, "TEMPORARILY_UNAVAILABLE"))),
            None => self.act(method, call, arguments),
        }
    }

    fn act(&mut self, method: &str, call: &str, arguments: &Value) -> Result<Value, Refusal> {
        let path = |key: &str| arguments[key].as_str().filter(|path| path.starts_with('/')).ok_or(INVALID);
        let handle = arguments["handle"].as_i64().ok_or(INVALID);
        match (method, call) {
            ("GET", "get-status") => return self.info(path("path")?),
            ("GET", "list") => return self.list(path("path")?),
            ("GET", "read") => return self.read(path("path")?, arguments),
            ("POST", "put") => {
                self.store(path("path")?, block(&arguments["contents"])?, arguments["overwrite"] == true)?
            }
            ("POST", "create") => {
                self.store(path("path")?, Vec::new(), arguments["overwrite"] == true)?;
                self.last_handle += 1;
                self.streams.insert(self.last_handle, (path("path")?.to_owned(), Vec::new()));
                return Ok(json!({"handle": self.last_handle}));
            }
            ("POST", "add-block") => {
                self.streams.get_mut(&handle?).ok_or(MISSING)?.1.extend(block(&arguments["data"])?)
            }
            ("POST", "close") => {
                let (path, bytes) = self.streams.remove(&handle?).ok_or(MISSING)?;
                self.store(&path, bytes, true)?;
            }
            ("POST", "mkdirs") => self.mkdirs(path("path")?)?,
            ("POST", "move") => self.rename(path("source_path")?, path("destination_path")?)?,
            ("POST", "delete") => {
                let doomed = self.tree(path("path")?);
                if doomed.len() > 1 && arguments["recursive"] != true {
                    return Err((400, "IO_ERROR"));
                }
                self.nodes.retain(|path, _| !doomed.contains(path));
            }
            _ => return Err((404, "ENDPOINT_NOT_FOUND")),
        }
        Ok(json!({}))
    }

    fn info(&self, path: &str) -> Result<Value, Refusal> {
        Ok(match self.nodes.get(path).ok_or(MISSING)? {
            Node::Folder => json!({"path": path, "is_dir": true, "file_size": 0, "modification_time": 0}),
            Node::File { bytes, modified_ms } => {
                json!({"path": path, "is_dir": false, "file_size": bytes.len(), "modification_time": modified_ms})
            }
        })
    }

    fn list(&self, path: &str) -> Result<Value, Refusal> {
        let files: Vec<Value> = match self.nodes.get(path).ok_or(MISSING)? {
            Node::File { .. } => vec![self.info(path)?],
            Node::Folder => {
                self.nodes.keys().filter(|key| parent(key) == Some(path)).flat_map(|key| self.info(key)).collect()
            }
        };
        Ok(if files.is_empty() { json!({}) } else { json!({"files": files}) })
    }

    fn read(&self, path: &str, arguments: &Value) -> Result<Value, Refusal> {
        let number = |key: &str, default| arguments[key].as_i64().map_or(Ok(default), usize::try_from).or(Err(INVALID));
        let offset = number("offset", 0)?;
        let length = number("length", MEGABYTE / 2)?;
        let Node::File { bytes, .. } = self.nodes.get(path).ok_or(MISSING)? else { return Err(INVALID) };
        if length > MEGABYTE {
            return Err((400, "MAX_READ_SIZE_EXCEEDED"));
        }
        let piece = &bytes[offset.min(bytes.len())..(offset + length).min(bytes.len())];
        Ok(json!({"bytes_read": piece.len(), "data": BASE64_STANDARD.encode(piece)}))
    }

    fn store(&mut self, path: &str, bytes: Vec<u8>, overwrite: bool) -> Result<(), Refusal> {
        if self.nodes.get(path).is_some_and(|node| !overwrite || matches!(node, Node::Folder)) {
            return Err(TAKEN);
        }
        self.mkdirs(parent(path).ok_or(INVALID)?)?;
        self.last_modified_ms = chrono::Utc::now().timestamp_millis().max(self.last_modified_ms + 1);
        self.nodes.insert(path.to_owned(), Node::File { bytes, modified_ms: self.last_modified_ms });
        Ok(())
    }

    fn mkdirs(&mut self, path: &str) -> Result<(), Refusal> {
        parent(path).map_or(Ok(()), |parent| self.mkdirs(parent))?;
        match self.nodes.entry(path.to_owned()).or_insert(Node::Folder) {
            Node::Folder => Ok(()),
            Node::File { .. } => Err(TAKEN),
        }
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<(), Refusal> {
        // The reference does not promise that a move makes folders.
        self.info(from).and(self.info(parent(to).ok_or(INVALID)?))?;
        if self.nodes.contains_key(to) {
            return Err(TAKEN);
        }
        for path in self.tree(from) {
            let node = self.nodes.remove(&path).ok_or(MISSING)?;
            self.nodes.insert(path.replacen(from, to, 1), node);
        }
        Ok(())
    }

    /// `root` and all below it.
    fn tree(&self, root: &str) -> Vec<String> {
        let is_within =
            |path: &&String| path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        self.nodes.keys().filter(is_within).cloned().collect()
    }
}

fn parent(path: &str) -> Option<&str> {
    std::path::Path::new(path).parent()?.to_str()
}

fn block(encoded: &Value) -> Result<Vec<u8>, Refusal> {
    let bytes = BASE64_STANDARD.decode(encoded.as_str().ok_or(INVALID)?).or(Err(INVALID))?;
    if bytes.len() > MEGABYTE { Err((400, "MAX_BLOCK_SIZE_EXCEEDED")) } else { Ok(bytes) }
}
