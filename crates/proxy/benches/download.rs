//! Times curl over TLS through the proxy, against the same download made directly.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use dryrun_proxy::{Grant, Proxy};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

const ROUNDS: usize = 7;
const MIB: usize = 1 << 20;

fn main() {
    // The proxy takes the server's certificate from the environment.
    let Some(url) = env::var("BENCH_SERVER").ok() else { return serve_and_start_again() };
    let folder = tempfile::tempdir().unwrap();
    let proxy = Proxy::new(&[], folder.path()).unwrap();
    for (path, text) in proxy.files().into_iter().filter(|it| it.0.starts_with(folder.path())) {
        fs::write(path, text).unwrap();
    }
    let proxy = proxy.serve(TcpListener::bind("0.0.0.0:0").unwrap(), |_| None).unwrap();
    let (_, variables) = proxy.admit(Grant::new("", true), true);

    println!("| download | direct | through the proxy |\n|---|---|---|");
    for (name, path) in [
        ("256 MiB at 1 Gbit/s", "268435456/1000".to_owned()),
        ("1 GiB at 5 Gbit/s", "1073741824/5000".into()),
        ("1 GiB, with no limit", "1073741824/1000000".into()),
        ("1,000 files of 10 KB, with no limit", "10000/1000000?[1-1000]".into()),
    ] {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (times, variables) in times.iter_mut().zip([&[][..], &variables]) {
                times.push(download(
                    &format!("{url}/{path}"),
                    variables,
                    &folder.path().join("file"),
                ));
            }
        }
        let [direct, proxied] = times.map(|mut it| *it.select_nth_unstable(ROUNDS / 2).1);
        println!("| {name} | {direct:.2?} | {:.2}x |", proxied.div_duration_f64(direct));
    }
}

fn download(url: &str, variables: &[(String, String)], file: &Path) -> Duration {
    let _ = fs::remove_file(file);
    let mut curl = Command::new("curl");
    curl.args(["-sSf", url])
        .stdout(fs::File::create(file).unwrap())
        .envs(variables.iter().cloned());
    let start = Instant::now();
    assert!(curl.status().unwrap().success());
    start.elapsed()
}

fn serve_and_start_again() {
    let rcgen::CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let trusted = tempfile::NamedTempFile::new().unwrap();
    fs::write(&trusted, cert.pem()).unwrap();
    #[allow(deprecated, reason = "ring is the only provider here")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![cert.into()], signing_key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://localhost:{}", listener.local_addr().unwrap().port());
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            socket.set_nodelay(true).unwrap();
            let stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            thread::spawn(move || serve(BufReader::new(stream)));
        }
    });
    let mut again = Command::new(env::current_exe().unwrap());
    again
        .env("BENCH_SERVER", url)
        .env("SSL_CERT_FILE", trusted.path())
        .env("CURL_CA_BUNDLE", trusted.path());
    assert!(again.status().unwrap().success());
}

/// Answers `/BYTES/MEGABITS_A_SECOND`.
fn serve(mut stream: BufReader<impl std::io::Read + Write>) -> Option<()> {
    let block = vec![b'x'; MIB];
    loop {
        let head = Vec::from_iter(
            (&mut stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()),
        );
        let mut numbers = head.first()?.split(['/', ' ', '?']).flat_map(str::parse::<usize>);
        let (size, rate, start) = (numbers.next()?, numbers.next()?, Instant::now());
        let out = stream.get_mut();
        out.write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n").as_bytes())
            .ok()?;
        for sent in (0..size).step_by(MIB) {
            thread::sleep(
                Duration::from_micros((sent * 8 / rate) as u64).saturating_sub(start.elapsed()),
            );
            out.write_all(&block[..MIB.min(size - sent)]).ok()?;
        }
        out.flush().ok()?;
    }
}
