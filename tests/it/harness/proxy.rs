//! Stands between the binary and a server, to inject faults from outside. It reads the protocol, so it needs `tls: disable`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, RwLock, Weak};
use std::thread;

const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    /// Close the connection instead.
    Cut,
    /// Let the server do all of it, then close the connection instead of answering.
    LoseAnswer,
}

/// A request to run SQL, which may be several statements.
#[derive(Clone)]
pub struct Statement {
    /// Numbers the connections through one proxy.
    pub connection: usize,
    /// The SQL, or the values for a prepared statement, after one byte for the command. A hook may change it.
    pub payload: Vec<u8>,
    prepared: Option<String>,
}

impl Statement {
    pub fn sql(&self) -> Cow<'_, str> {
        self.prepared.as_deref().map_or_else(|| String::from_utf8_lossy(&self.payload[1..]), Cow::from)
    }

    /// Whether one of its statements begins with these words.
    pub fn has(&self, start: &str) -> bool {
        self.sql().split(';').any(|statement| statement.trim_start().starts_with(start))
    }

    /// A DELETE that removes rows, unlike one that probes for the privilege.
    pub fn is_delete(&self) -> bool {
        let sql = self.sql();
        self.has("DELETE") && !["WHERE 0", "WHERE FALSE", "WHERE 1 = 0", "LIMIT 0"].iter().any(|p| sql.contains(p))
    }

    pub fn is_commit(&self) -> bool {
        self.has("COMMIT")
    }

    /// Whether it holds this value, as it is or in hex.
    pub fn carries(&self, value: &str) -> bool {
        spellings(value).iter().any(|form| self.payload.windows(form.len()).any(|part| part == form.as_bytes()))
    }

    /// Replaces a value with another of the same length, as it is or in hex.
    pub fn replace(&mut self, value: &str, other: &str) {
        for (old, new) in spellings(value).iter().zip(spellings(other)) {
            if let Some(at) = self.payload.windows(old.len()).position(|part| part == old.as_bytes()) {
                self.payload[at..at + old.len()].copy_from_slice(new.as_bytes());
            }
        }
    }
}

fn spellings(value: &str) -> [String; 3] {
    [value.to_owned(), hex::encode(value), hex::encode_upper(value)]
}

type OnStatement = Arc<dyn Fn(&mut Statement) -> Verdict + Send + Sync>;
type OnAnswer = Arc<dyn Fn(&Statement, &mut Vec<u8>) -> Verdict + Send + Sync>;

/// A hook runs on its connection's thread: by blocking, it holds or delays that connection alone.
#[derive(Clone)]
pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    port: u16,
    server_port: RwLock<u16>,
    on_statement: RwLock<Option<OnStatement>>,
    on_answer: RwLock<Option<OnAnswer>>,
    links: Mutex<Vec<Weak<Link>>>,
}

impl Proxy {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new(Shared {
            port,
            server_port: server_port.into(),
            on_statement: None.into(),
            on_answer: None.into(),
            links: vec![].into(),
        });
        let weak = Arc::downgrade(&shared);
        thread::spawn(move || {
            for (number, client) in listener.incoming().flatten().enumerate() {
                let Some(shared) = weak.upgrade() else { return };
                let server_port = *shared.server_port.read().unwrap();
                let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)) else { continue };
                let _ = (client.set_nodelay(true), server.set_nodelay(true));
                let link = Arc::new(Link { number, client, server, shared: weak.clone(), state: Mutex::default() });
                shared.links.lock().unwrap().push(Arc::downgrade(&link));
                for pump in [Link::pump_requests, Link::pump_answers] {
                    let link = link.clone();
                    thread::spawn(move || {
                        let _ = pump(&link);
                        link.cut();
                    });
                }
            }
        });
        Self { port, shared }
    }

    /// A failover: another server answers at this address, and the connections to the last one are gone.
    pub fn lead_to(&self, server_port: u16) {
        *self.shared.server_port.write().unwrap() = server_port;
        self.cut_all();
    }

    /// Sees each statement before the server does. It takes the place of the last such hook, or trap.
    pub fn on_statement(&self, hook: impl Fn(&mut Statement) -> Verdict + Send + Sync + 'static) {
        *self.shared.on_statement.write().unwrap() = Some(Arc::new(hook));
    }

    /// Sees each piece of an answer, with the statement that it answers, before the client does.
    pub fn on_answer(&self, hook: impl Fn(&Statement, &mut Vec<u8>) -> Verdict + Send + Sync + 'static) {
        *self.shared.on_answer.write().unwrap() = Some(Arc::new(hook));
    }

    /// Keeps every statement from now on.
    pub fn record(&self) -> Arc<Mutex<Vec<Statement>>> {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        self.on_statement(move |statement| {
            log.lock().unwrap().push(statement.clone());
            Verdict::Pass
        });
        seen
    }

    /// Takes the hooks away.
    pub fn heal(&self) {
        *self.shared.on_statement.write().unwrap() = None;
        *self.shared.on_answer.write().unwrap() = None;
    }

    /// Closes every connection that is open now.
    pub fn cut_all(&self) {
        self.shared.cut_all();
    }
}

impl Shared {
    fn cut_all(&self) {
        self.links.lock().unwrap().drain(..).filter_map(|link| link.upgrade()).for_each(|link| link.cut());
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.cut_all();
        // Wakes the thread that accepts, which then ends.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

struct Link {
    number: usize,
    client: TcpStream,
    server: TcpStream,
    shared: Weak<Shared>,
    state: Mutex<LinkState>,
}

#[derive(Default)]
struct LinkState {
    preparing: Option<String>,
    prepared: HashMap<Vec<u8>, String>,
    running: Option<Arc<Statement>>,
    muted: bool,
}

impl Link {
    fn pump_requests(&self) -> io::Result<()> {
        loop {
            let mut header = [0; 4];
            (&self.client).read_exact(&mut header)?;
            let mut payload = vec![0; u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize];
            (&self.client).read_exact(&mut payload)?;
            let mut verdict = Verdict::Pass;
            // Only a command's first packet has the sequence number 0.
            if header[3] == 0 {
                (verdict, payload) = self.judge(payload);
            }
            if verdict == Verdict::Cut {
                return Ok(());
            }
            header[..3].copy_from_slice(&payload.len().to_le_bytes()[..3]);
            (&self.server).write_all(&[&header, &payload[..]].concat())?;
            if verdict == Verdict::LoseAnswer {
                // The server does what it was sent, finds the end of its input, and closes the connection.
                self.server.shutdown(Shutdown::Write)?;
                io::copy(&mut &self.client, &mut io::sink())?;
                return Ok(());
            }
        }
    }

    fn judge(&self, payload: Vec<u8>) -> (Verdict, Vec<u8>) {
        let mut state = self.state.lock().unwrap();
        state.running = None;
        let prepared = match payload[..] {
            [QUERY, ..] => None,
            [EXECUTE, ..] => state.prepared.get(&payload[1..5]).cloned(),
            [PREPARE, ref sql @ ..] => {
                state.preparing = Some(String::from_utf8_lossy(sql).into_owned());
                return (Verdict::Pass, payload);
            }
            _ => return (Verdict::Pass, payload),
        };
        drop(state);
        let mut statement = Statement { connection: self.number, payload, prepared };
        let hook = self.shared.upgrade().and_then(|shared| shared.on_statement.read().unwrap().clone());
        let verdict = hook.map_or(Verdict::Pass, |hook| hook(&mut statement));
        let mut state = self.state.lock().unwrap();
        state.muted = verdict == Verdict::LoseAnswer;
        state.running = Some(Arc::new(statement.clone()));
        (verdict, statement.payload)
    }

    fn pump_answers(&self) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = (&self.server).read(&mut buffer)?;
            if length == 0 {
                return Ok(());
            }
            let mut piece = buffer[..length].to_vec();
            let mut state = self.state.lock().unwrap();
            if let (Some(sql), Some([0, id @ ..])) = (state.preparing.take(), piece.get(4..9)) {
                state.prepared.insert(id.to_vec(), sql);
            }
            let (running, muted) = (state.running.clone(), state.muted);
            drop(state);
            let hook = self.shared.upgrade().and_then(|shared| shared.on_answer.read().unwrap().clone());
            if running.zip(hook).is_some_and(|(statement, hook)| hook(&statement, &mut piece) != Verdict::Pass) {
                return Ok(());
            }
            if !muted {
                (&self.client).write_all(&piece)?;
            }
        }
    }

    fn cut(&self) {
        let _ = (self.client.shutdown(Shutdown::Both), self.server.shutdown(Shutdown::Both));
    }
}
