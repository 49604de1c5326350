//! The port, TLS, and the thread that serves them.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    thread::JoinHandle,
};

use axum::body::Body;
use hyper::{Request, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    sync::oneshot,
};
use tokio_rustls::TlsAcceptor;

use crate::{Options, routes, state::State};

#[derive(Debug)]
pub(crate) struct Port {
    address: SocketAddr,
    tls: Option<(Arc<ServerConfig>, String)>,
    /// Bound on both loopback addresses and never listening, so that a call which misses the
    /// gateway is refused and cannot reach another test's server.
    _reserved: (TcpSocket, Option<TcpSocket>),
}

/// Dropping it closes the listener and every connection.
#[derive(Debug)]
pub(crate) struct Server {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Port {
    pub(crate) fn reserve(options: &Options) -> Self {
        let (v4, v6) = (IpAddr::from(Ipv4Addr::LOCALHOST), IpAddr::from(Ipv6Addr::LOCALHOST));
        let (own, other) = if options.ipv6 { (v6, v4) } else { (v4, v6) };
        loop {
            let socket = bind((own, 0).into(), false).expect("a free port on loopback");
            let address = socket.local_addr().expect("a bound socket has an address");
            drop(socket);
            let Ok(socket) = bind(address, true) else { continue };
            match bind((other, address.port()).into(), false) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                // A machine may have no IPv6.
                twin => return Self { address, tls: options.tls.then(tls), _reserved: (socket, twin.ok()) },
            }
        }
    }

    pub(crate) fn number(&self) -> u16 {
        self.address.port()
    }

    pub(crate) fn certificate(&self) -> &str {
        &self.tls.as_ref().expect("the gateway serves HTTPS").1
    }

    pub(crate) fn serve(&self, state: Arc<Mutex<State>>) -> Server {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let listener = {
            let _inside = runtime.enter();
            bind(self.address, true).and_then(|socket| socket.listen(1024)).expect("the reserved port")
        };
        let tls = self.tls.as_ref().map(|(config, _)| TlsAcceptor::from(config.clone()));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            runtime.spawn(accept(listener, tls, state));
            let _ = runtime.block_on(stopped);
        });
        Server { stop: Some(stop), thread: Some(thread) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.take();
        self.thread.take().map(JoinHandle::join);
    }
}

fn bind(address: SocketAddr, shared: bool) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseport(shared)?;
    socket.bind(address)?;
    Ok(socket)
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, state: Arc<Mutex<State>>) {
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, life, state) = (tls.clone(), state.lock().life, state.clone());
        let _ = stream.set_nodelay(true);
        tokio::spawn(async move {
            match tls {
                Some(tls) => converse(tls.accept(stream).await.ok()?, state, life).await,
                None => converse(stream, state, life).await,
            }
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, state: Arc<Mutex<State>>, life: u64) -> Option<()> {
    let service = service_fn(|request: Request<_>| routes::answer(state.clone(), life, request.map(Body::new)));
    http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.ok()
}

fn tls() -> (Arc<ServerConfig>, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).expect("a certificate");
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[expect(deprecated, reason = "it is the provider that the client uses")]
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key.into()))
        .expect("a TLS config");
    (Arc::new(config), made.cert.pem())
}
