//! `link FOLDER LATENCY_MS CONNECTION_MB_S TOTAL_MB_S` serves files on loopback as a distant store would.
//! It prints its address, and answers `/sent` with the bytes of files that it has sent.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

const SLICE: u64 = 128 << 10;

struct Link {
    folder: String,
    latency: Duration,
    /// In bytes a second.
    connection_rate: f64,
    total_rate: f64,
    /// When the whole link has carried all that it was given.
    free_at: Mutex<Instant>,
    sent: AtomicU64,
}

impl Link {
    fn converse(&self, mut socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
        while let Some(request) = lines.next() {
            let headers: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let path = request.split(' ').nth(1).unwrap_or_default();
            thread::sleep(self.latency);
            let Ok(mut file) = File::open(format!("{}{path}", self.folder)) else {
                let (status, sent) = (
                    if path == "/sent" { "200 OK" } else { "404 Not Found" },
                    self.sent.load(Relaxed),
                );
                socket.write_all(
                    format!("HTTP/1.1 {status}\r\nContent-Length: 20\r\n\r\n{sent:20}").as_bytes(),
                )?;
                continue;
            };
            let size = file.metadata()?.len();
            let range = headers.iter().find_map(|header| range(&header.to_ascii_lowercase()));
            let (start, end) = range.map_or((0, size), |(first, last)| (first, size.min(last + 1)));
            let status = match range {
                Some(_) => format!(
                    "206 Partial Content\r\nContent-Range: bytes {start}-{}/{size}",
                    end - 1
                ),
                None => "200 OK".into(),
            };
            let head = format!(
                "HTTP/1.1 {status}\r\nETag: \"1\"\r\nContent-Length: {}\r\n\r\n",
                end - start
            );
            socket.write_all(head.as_bytes())?;
            if request.starts_with("GET") {
                file.seek(SeekFrom::Start(start))?;
                self.send(&file, end - start, socket)?;
            }
        }
        Ok(())
    }

    /// Each slice leaves when both the connection and the link could have carried it.
    fn send(&self, file: &File, length: u64, mut socket: &TcpStream) -> io::Result<()> {
        let began = Instant::now();
        for done in (0..length).step_by(SLICE as usize) {
            let slice = SLICE.min(length - done);
            let own_time =
                began + Duration::from_secs_f64((done + slice) as f64 / self.connection_rate);
            let link_time = {
                let mut free_at = self.free_at.lock().unwrap();
                *free_at = Instant::now().max(*free_at)
                    + Duration::from_secs_f64(slice as f64 / self.total_rate);
                *free_at
            };
            thread::sleep(own_time.max(link_time).saturating_duration_since(Instant::now()));
            self.sent.fetch_add(io::copy(&mut file.take(slice), &mut socket)?, Relaxed);
        }
        Ok(())
    }
}

fn range(header: &str) -> Option<(u64, u64)> {
    let (first, last) = header.strip_prefix("range: bytes=")?.split_once('-')?;
    Some((first.parse().ok()?, last.parse().ok()?))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, latency, connection_rate, total_rate] = &arguments[..] else {
        return Err("give FOLDER LATENCY_MS CONNECTION_MB_S TOTAL_MB_S".into());
    };
    let link = Link {
        folder: folder.clone(),
        latency: Duration::from_millis(latency.parse()?),
        connection_rate: connection_rate.parse::<f64>()? * 1e6,
        total_rate: total_rate.parse::<f64>()? * 1e6,
        free_at: Mutex::new(Instant::now()),
        sent: AtomicU64::new(0),
    };
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("http://{}", listener.local_addr()?);
    thread::scope(|scope| {
        for socket in listener.incoming().flatten() {
            let link = &link;
            scope.spawn(move || link.converse(&socket));
        }
    });
    Ok(())
}
