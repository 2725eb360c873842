//! A proxy on loopback that holds back all that a client sends, as distance would.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::Instant;

pub struct Delay {
    pub port: u16,
    task: JoinHandle<()>,
}

impl Delay {
    pub async fn to(server_port: u16, delay: Duration) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let task = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server_port, delay));
            }
        });
        Ok(Self { port, task })
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(mut client: TcpStream, server_port: u16, delay: Duration) -> Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (from_server, mut to_server)) = (client.split(), server.split());
    let (sender, mut receiver) = mpsc::unbounded_channel::<(Instant, Vec<u8>)>();
    let receive = async move {
        let mut buffer = vec![0; 1 << 18];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            sender.send((Instant::now() + delay, buffer[..length].to_vec()))?;
        }
        anyhow::Ok(())
    };
    let forward = async {
        while let Some((due, bytes)) = receiver.recv().await {
            if !delay.is_zero() {
                tokio::time::sleep_until(due).await;
            }
            to_server.write_all(&bytes).await?;
        }
        anyhow::Ok(to_server.shutdown().await?)
    };
    let answer = async {
        tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(1 << 18, from_server), &mut to_client).await?;
        anyhow::Ok(to_client.shutdown().await?)
    };
    tokio::try_join!(receive, forward, answer).map(drop)
}
