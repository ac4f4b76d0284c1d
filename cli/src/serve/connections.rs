//! Accepts connections until a signal comes, and then finishes what has begun.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_io_timeout::TimeoutStream;

use super::routes::Routes;

/// For a client that sends no request, or takes no byte of its answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// Kubernetes and Slurm kill a process 30 seconds after their SIGTERM.
const LONGEST_FAREWELL: Duration = Duration::from_secs(25);
const LARGEST_HEAD: usize = 64 << 10;

pub struct Listening {
    runtime: Runtime,
    listener: TcpListener,
    signals: Signals,
}

impl Listening {
    pub fn new(listener: std::net::TcpListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let runtime = Builder::new_multi_thread().enable_all().build()?;
        let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
        Ok(Self { runtime, listener, signals: Signals::new([SIGTERM, SIGINT])? })
    }

    pub fn serve(self, routes: Routes) {
        let Self { runtime, listener, mut signals } = self;
        let (routes, open) = (Arc::new(routes), Arc::new(GracefulShutdown::new()));
        let watched = open.clone();
        let accepting = runtime.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((socket, _)) => {
                        _ = tokio::spawn(converse(socket, routes.clone(), watched.watcher()))
                    }
                    // Out of descriptors, until some connection ends.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        });
        signals.forever().next();
        accepting.abort();
        runtime.block_on(async {
            _ = accepting.await;
            if let Some(open) = Arc::into_inner(open) {
                _ = tokio::time::timeout(LONGEST_FAREWELL, open.shutdown()).await;
            }
        });
        runtime.shutdown_background();
    }
}

async fn converse(socket: TcpStream, routes: Arc<Routes>, watcher: Watcher) {
    _ = socket.set_nodelay(true);
    let mut socket = TimeoutStream::new(socket);
    socket.set_write_timeout(Some(PATIENCE));
    let service = service_fn(move |request| {
        let routes = routes.clone();
        async move { Ok::<_, Infallible>(routes.answer(request).await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_HEAD);
    _ = watcher.watch(http.serve_connection(TokioIo::new(Box::pin(socket)), service)).await;
}
